// The tiles are in dynamic shared memory, and their columns are swizzled against bank conflicts.
#include "harness.cuh"

constexpr int TILE = 16;

__device__ int slot(int row, int col) {
    return row * TILE + (col ^ row);
}

__global__ void sgemm_swizzled(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    extern __shared__ float staged[];
    float *As = staged, *Bs = staged + TILE * TILE;
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int k0 = 0; k0 < K; k0 += TILE) {
        As[slot(ty, tx)] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0;
        Bs[slot(tx, ty)] = k0 + ty < K && col < N ? B[(k0 + ty) * N + col] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += As[slot(ty, k)] * Bs[slot(tx, k)];
        __syncthreads();
    }
    if (row < M && col < N)
        C[row * N + col] = sum;
}

static void launch(Gemm<float, float> g) {
    sgemm_swizzled<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), dim3(TILE, TILE),
                     2 * TILE * TILE * sizeof(float)>>>(g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
