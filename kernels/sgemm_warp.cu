// Each of four warps owns a quarter of the block's tile, and its lanes interleave within that.
#include "harness.cuh"

constexpr int TILE = 32, DEPTH = 8, WARP_TILE = 16, ROWS = 4, COLS = 2, THREADS = 128;

__global__ void sgemm_warp(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[TILE][DEPTH + 1], Bs[DEPTH][TILE];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int y = warp / 2 * WARP_TILE + lane / 8, x = warp % 2 * WARP_TILE + lane % 8;
    float sums[ROWS][COLS] = {};
    for (int k0 = 0; k0 < K; k0 += DEPTH) {
        for (int slot = threadIdx.x; slot < TILE * DEPTH; slot += THREADS) {
            const int r = slot / DEPTH, ka = slot % DEPTH, kb = slot / TILE, c = slot % TILE;
            As[r][ka] = top + r < M && k0 + ka < K ? A[(top + r) * K + k0 + ka] : 0;
            Bs[kb][c] = k0 + kb < K && left + c < N ? B[(k0 + kb) * N + left + c] : 0;
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < ROWS; i++)
                for (int j = 0; j < COLS; j++)
                    sums[i][j] += As[y + 4 * i][k] * Bs[k][x + 8 * j];
        __syncthreads();
    }
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLS; j++)
            if (top + y + 4 * i < M && left + x + 8 * j < N)
                C[(top + y + 4 * i) * N + left + x + 8 * j] = sums[i][j];
}

static void launch(Gemm<float, float> g) {
    sgemm_warp<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), THREADS>>>(g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
