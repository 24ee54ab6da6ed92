// The extension of torch_extension.py.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>
#if __has_include(<tigertail.h>)
#include <tigertail.h>
#else
#define TT_TRACE(...)
#define TT_INPUT(...)
#endif

__global__ void product_kernel(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    const int row = blockIdx.x, col = threadIdx.x;
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += A[row * K + k] * B[k * K + col];
    C[row * N + col] = sum;
}

static at::Tensor product(const at::Tensor &a, const at::Tensor &b) {
    const int M = int(a.size(0)), N = int(b.size(1)), K = int(a.size(1));
    at::Tensor c = at::empty({M, N}, a.options());
    product_kernel<<<M, N>>>(a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(), M, N,
                             K);
    return c;
}

TORCH_LIBRARY(sample, library) {
    library.def("product", product);
}
