// Double buffering with cp.async, one group for each pair of tiles. Needs sm_80.
#include "harness.cuh"

constexpr int TILE = 16;

// Starts to copy one float, or a zero if it doesn't exist.
__device__ void copy_async(float *to, const float *from, bool exists) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(
                     unsigned(__cvta_generic_to_shared(to))),
                 "l"(from), "r"(exists ? 4 : 0)
                 : "memory");
}

__global__ void sgemm_async(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[2][TILE][TILE], Bs[2][TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
    float sum = 0;
    const auto stage = [&](int t) {
        const int k0 = t * TILE;
        copy_async(&As[t % 2][ty][tx], &A[row * K + k0 + tx], row < M && k0 + tx < K);
        copy_async(&Bs[t % 2][ty][tx], &B[(k0 + ty) * N + col], k0 + ty < K && col < N);
        asm volatile("cp.async.commit_group;" ::: "memory");
    };
    stage(0);
    for (int t = 0; t < tiles(K, TILE); t++) {
        stage(t + 1);
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += As[t % 2][ty][k] * Bs[t % 2][k][tx];
        __syncthreads();
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    if (row < M && col < N)
        C[row * N + col] = sum;
}

static void launch(Gemm<float, float> g) {
    sgemm_async<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), dim3(TILE, TILE)>>>(g.A, g.B, g.C, g.M,
                                                                                g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
