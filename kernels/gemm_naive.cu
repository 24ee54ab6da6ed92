// The naive product in the other types: type=half, bfloat16, double or int8.
#include "harness.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class In, class Out>
__global__ void gemm_naive(const In *A, const In *B, Out *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M || col >= N)
        return;
    Out sum = 0;
    for (int k = 0; k < K; k++)
        sum += Out(A[row * K + k]) * Out(B[k * N + col]);
    C[row * N + col] = sum;
}

template <class In, class Out> static int run(int count, char **words) {
    return run_gemm<In, Out>(count, words, [](Gemm<In, Out> g) {
        gemm_naive<<<dim3(tiles(g.N, 16), tiles(g.M, 16)), dim3(16, 16)>>>(g.A, g.B, g.C, g.M, g.N,
                                                                           g.K);
    });
}

int main(int count, char **words) {
    const char *type = Settings{count, words}.text("type", "half");
    if (!strcmp(type, "bfloat16"))
        return run<__nv_bfloat16, float>(count, words);
    if (!strcmp(type, "double"))
        return run<double, double>(count, words);
    return strcmp(type, "int8") ? run<__half, float>(count, words)
                                : run<signed char, int>(count, words);
}
