// A batch of products, scaled by alpha and beta. Its arguments come in a struct.
#include "harness.cuh"

constexpr int TILE = 16;

__global__ void sgemm_batched(Gemm<float, float> g) {
    const float *A = g.A, *B = g.B;
    float *C = g.C;
    const int M = g.M, N = g.N, K = g.K;
    TT_TRACE(C, g.batch, M, N);
    TT_INPUT(A, g.batch, M, K);
    TT_INPUT(B, g.batch, K, N);
    A += size_t(blockIdx.z) * M * K;
    B += size_t(blockIdx.z) * K * N;
    C += size_t(blockIdx.z) * M * N;
    __shared__ float As[TILE][TILE], Bs[TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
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
        C[row * N + col] = g.alpha * sum + g.beta * C[row * N + col];
}

static void launch(Gemm<float, float> g) {
    sgemm_batched<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE), g.batch), dim3(TILE, TILE)>>>(g);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch, SCALES_AND_BATCHES);
}
