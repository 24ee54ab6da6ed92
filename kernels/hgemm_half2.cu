// Halves are loaded in pairs: a thread makes two neighbours in C, and takes two steps of K at once.
#include "harness.cuh"

#include <cuda_fp16.h>

__global__ void hgemm_half2(const __half *A, const __half *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (row >= M || col >= N)
        return;
    float2 sums = {0, 0};
    for (int k = 0; k < K; k += 2) {
        const __half2 a = *reinterpret_cast<const __half2 *>(&A[row * K + k]);
        const float2 first = __half22float2(*reinterpret_cast<const __half2 *>(&B[k * N + col]));
        const float2 second =
            __half22float2(*reinterpret_cast<const __half2 *>(&B[(k + 1) * N + col]));
        sums.x += __low2float(a) * first.x + __high2float(a) * second.x;
        sums.y += __low2float(a) * first.y + __high2float(a) * second.y;
    }
    *reinterpret_cast<float2 *>(&C[row * N + col]) = sums;
}

static void launch(Gemm<__half, float> g) {
    hgemm_half2<<<dim3(tiles(g.N, 32), tiles(g.M, 16)), dim3(16, 16)>>>(g.A, g.B, g.C, g.M, g.N,
                                                                        g.K);
}

int main(int count, char **words) {
    return run_gemm<__half, float>(count, words, launch, MULTIPLES_OF_4);
}
