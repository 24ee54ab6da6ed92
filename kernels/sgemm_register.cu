// A block makes a 128x128 tile of C, and each thread keeps 8x8 of it in registers.
#include "harness.cuh"

#ifndef AFTER_STEP // where the benchmark puts a printf, to compare with
#define AFTER_STEP(row, col, k, sum)
#endif

constexpr int TILE = 128, DEPTH = 8, EACH = 8, SIDE = TILE / EACH, THREADS = SIDE * SIDE;

__global__ void __launch_bounds__(THREADS)
    sgemm_register(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[DEPTH][TILE], Bs[DEPTH][TILE];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int y = threadIdx.x / SIDE * EACH, x = threadIdx.x % SIDE * EACH;
    float sums[EACH][EACH] = {};
    for (int k0 = 0; k0 < K; k0 += DEPTH) {
        for (int n = 0; n < TILE * DEPTH / THREADS; n++) {
            const int slot = n * THREADS + threadIdx.x;
            const int r = slot / DEPTH, ka = slot % DEPTH, kb = slot / TILE, c = slot % TILE;
            As[ka][r] = top + r < M && k0 + ka < K ? A[(top + r) * K + k0 + ka] : 0;
            Bs[kb][c] = k0 + kb < K && left + c < N ? B[(k0 + kb) * N + left + c] : 0;
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++) {
            float a[EACH], b[EACH];
            for (int i = 0; i < EACH; i++) {
                a[i] = As[k][y + i];
                b[i] = Bs[k][x + i];
            }
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++) {
                    sums[i][j] += a[i] * b[j];
                    AFTER_STEP(top + y + i, left + x + j, k0 + k, sums[i][j]);
                }
        }
        __syncthreads();
    }
    for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++)
            if (top + y + i < M && left + x + j < N)
                C[(top + y + i) * N + left + x + j] = sums[i][j];
}

static void launch(Gemm<float, float> g) {
    sgemm_register<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), THREADS>>>(g.A, g.B, g.C, g.M, g.N,
                                                                          g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
