// One warp makes a tile of C on the tensor cores, with wmma, in doubles. Needs sm_80.
#include "harness.cuh"

#include <mma.h>

using namespace nvcuda;
constexpr int TILE = 8, DEPTH = 4;

__global__ void dgemm_wmma(const double *A, const double *B, double *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ __align__(32) double As[TILE][DEPTH], Bs[DEPTH][TILE];
    __shared__ __align__(32) double Cs[TILE][TILE];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    wmma::fragment<wmma::matrix_a, TILE, TILE, DEPTH, double, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, TILE, TILE, DEPTH, double, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, TILE, TILE, DEPTH, double> sums;
    wmma::fill_fragment(sums, 0);
    for (int k0 = 0; k0 < K; k0 += DEPTH) {
        for (int slot = threadIdx.x; slot < TILE * DEPTH; slot += 32) {
            const int r = slot / DEPTH, ka = slot % DEPTH, kb = slot / TILE, c = slot % TILE;
            As[r][ka] = top + r < M && k0 + ka < K ? A[(top + r) * K + k0 + ka] : 0;
            Bs[kb][c] = k0 + kb < K && left + c < N ? B[(k0 + kb) * N + left + c] : 0;
        }
        __syncwarp();
        wmma::load_matrix_sync(a, As[0], DEPTH);
        wmma::load_matrix_sync(b, Bs[0], TILE);
        wmma::mma_sync(sums, a, b, sums);
        __syncwarp();
    }
    wmma::store_matrix_sync(Cs[0], sums, TILE, wmma::mem_row_major);
    __syncwarp();
    for (int slot = threadIdx.x; slot < TILE * TILE; slot += 32)
        if (top + slot / TILE < M && left + slot % TILE < N)
            C[(top + slot / TILE) * N + left + slot % TILE] = Cs[slot / TILE][slot % TILE];
}

static void launch(Gemm<double, double> g) {
    dgemm_wmma<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), 32>>>(g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<double, double>(count, words, launch);
}
