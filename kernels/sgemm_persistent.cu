// A few blocks stay, and take tiles of C from a counter until none are left.
#include "harness.cuh"

constexpr int TILE = 16, BLOCKS = 3;

__global__ void sgemm_persistent(const float *A, const float *B, float *C, int M, int N, int K,
                                 int *next_tile) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[TILE][TILE], Bs[TILE][TILE];
    __shared__ int tile;
    const int tx = threadIdx.x, ty = threadIdx.y;
    for (;;) {
        if (tx == 0 && ty == 0)
            tile = atomicAdd(next_tile, 1);
        __syncthreads();
        if (tile >= tiles(M, TILE) * tiles(N, TILE))
            return;
        const int row = tile / tiles(N, TILE) * TILE + ty;
        const int col = tile % tiles(N, TILE) * TILE + tx;
        float sum = 0;
        for (int k0 = 0; k0 < K; k0 += TILE) {
            As[ty][tx] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0;
            Bs[ty][tx] = k0 + ty < K && col < N ? B[(k0 + ty) * N + col] : 0;
            __syncthreads();
            for (int k = 0; k < TILE; k++)
                sum += As[ty][k] * Bs[k][tx];
            __syncthreads();
        }
        if (row < M && col < N)
            C[row * N + col] = sum;
    }
}

static void launch(Gemm<float, float> g) {
    int *next_tile;
    require(cudaMalloc(&next_tile, sizeof(int)));
    require(cudaMemset(next_tile, 0, sizeof(int)));
    sgemm_persistent<<<BLOCKS, dim3(TILE, TILE)>>>(g.A, g.B, g.C, g.M, g.N, g.K, next_tile);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
