// Several blocks share each tile of C. Each sums some tiles of K, and adds its part atomically.
#include "harness.cuh"

constexpr int TILE = 16, SPLITS = 3;

__global__ void sgemm_split_k(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[TILE][TILE], Bs[TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int k0 = blockIdx.z * TILE; k0 < K; k0 += SPLITS * TILE) {
        As[ty][tx] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0;
        Bs[ty][tx] = k0 + ty < K && col < N ? B[(k0 + ty) * N + col] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += As[ty][k] * Bs[k][tx];
        __syncthreads();
    }
    if (row < M && col < N)
        atomicAdd(&C[row * N + col], sum);
}

static void launch(Gemm<float, float> g) {
    require(cudaMemset(g.C, 0, sizeof(float) * g.M * g.N));
    sgemm_split_k<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE), SPLITS), dim3(TILE, TILE)>>>(
        g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
