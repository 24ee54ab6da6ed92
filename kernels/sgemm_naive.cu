// One thread for each element of C, reading straight from global memory.
#include "harness.cuh"

__global__ void sgemm_naive(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M || col >= N)
        return;
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += A[row * K + k] * B[k * N + col];
    C[row * N + col] = sum;
}

static void launch(Gemm<float, float> g) {
    sgemm_naive<<<dim3(tiles(g.N, 16), tiles(g.M, 16)), dim3(16, 16)>>>(g.A, g.B, g.C, g.M, g.N,
                                                                        g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
