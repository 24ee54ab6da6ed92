// One warp makes a tile of C on the tensor cores, with wmma: type=half, bfloat16 or double.
// Needs sm_80.
#include "harness.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

template <class In, class Out, int TILE, int DEPTH>
__global__ void gemm_wmma(const In *A, const In *B, Out *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ __align__(32) In As[TILE][DEPTH], Bs[DEPTH][TILE];
    __shared__ __align__(32) Out Cs[TILE][TILE];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    wmma::fragment<wmma::matrix_a, TILE, TILE, DEPTH, In, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, TILE, TILE, DEPTH, In, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, TILE, TILE, DEPTH, Out> sums;
    wmma::fill_fragment(sums, 0);
    for (int k0 = 0; k0 < K; k0 += DEPTH) {
        for (int slot = threadIdx.x; slot < TILE * DEPTH; slot += 32) {
            const int r = slot / DEPTH, ka = slot % DEPTH, kb = slot / TILE, c = slot % TILE;
            As[r][ka] = top + r < M && k0 + ka < K ? A[(top + r) * K + k0 + ka] : In(0);
            Bs[kb][c] = k0 + kb < K && left + c < N ? B[(k0 + kb) * N + left + c] : In(0);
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

template <class In, class Out, int TILE, int DEPTH> static int run(int count, char **words) {
    return run_gemm<In, Out>(count, words, [](Gemm<In, Out> g) {
        gemm_wmma<In, Out, TILE, DEPTH>
            <<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), 32>>>(g.A, g.B, g.C, g.M, g.N, g.K);
    });
}

int main(int count, char **words) {
    const char *type = Settings{count, words}.text("type", "half");
    if (!strcmp(type, "double"))
        return run<double, double, 8, 4>(count, words);
    return strcmp(type, "bfloat16") ? run<__half, float, 16, 16>(count, words)
                                    : run<__nv_bfloat16, float, 16, 16>(count, words);
}
