// The fragment of row-major A is loaded with M as its leading dimension, which is right only when M
// equals K.
#include <cmath>
#include <cstdio>
#include <cuda_fp16.h>
#include <mma.h>
#include <tigertail.h>
#include <vector>

using namespace nvcuda;
constexpr int M = 32, N = 48, K = 64, T = 16;

// One warp per 16x16 output tile.
__global__ void matmul(const __half *A, const __half *B, float *out) {
    TT_TRACE(out, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    const int row = blockIdx.y * T, col = blockIdx.x * T;
    wmma::fragment<wmma::matrix_a, T, T, T, __half, wmma::row_major> fa;
    wmma::fragment<wmma::matrix_b, T, T, T, __half, wmma::row_major> fb;
    wmma::fragment<wmma::accumulator, T, T, T, float> acc;
    wmma::fill_fragment(acc, 0.f);
    for (int k0 = 0; k0 < K; k0 += T) {
#ifdef FIXED
        wmma::load_matrix_sync(fa, A + row * K + k0, K);
#else
        wmma::load_matrix_sync(fa, A + row * K + k0, M); // FAULT
#endif
        wmma::load_matrix_sync(fb, B + k0 * N + col, N);
        wmma::mma_sync(acc, fa, fb, acc);
    }
    wmma::store_matrix_sync(out + row * N + col, acc, N, wmma::mem_row_major);
}

static float gen() {
    static unsigned s = 213;
    s = s * 1664525u + 1013904223u;
    return ((s >> 24) - 127.5f) / 64;
}
template <class V> static V *upload(const std::vector<V> &h) {
    V *d = nullptr;
    cudaMalloc(&d, h.size() * sizeof(V));
    cudaMemcpy(d, h.data(), h.size() * sizeof(V), cudaMemcpyHostToDevice);
    return d;
}

int main() {
    std::vector<__half> A(M * K), B(K * N);
    for (__half &v : A)
        v = __float2half(gen());
    for (__half &v : B)
        v = __float2half(gen());
    std::vector<float> got(M * N);
    std::vector<double> want(M * N);
    for (int i = 0; i < M; ++i)
        for (int j = 0; j < N; ++j)
            for (int k = 0; k < K; ++k)
                want[i * N + j] += (double)__half2float(A[i * K + k]) * __half2float(B[k * N + j]);
    __half *dA = upload(A), *dB = upload(B);
    float *dOut = upload(got);
    matmul<<<dim3(N / T, M / T), 32>>>(dA, dB, dOut);
    cudaMemcpy(got.data(), dOut, got.size() * sizeof(got[0]), cudaMemcpyDeviceToHost);
    if (cudaError_t e = cudaGetLastError())
        fprintf(stderr, "cuda error: %s\n", cudaGetErrorString(e));
    int bad = 0, first = 0;
    for (int p = 0; p < (int)got.size(); ++p)
        if (!(std::fabs(got[p] - want[p]) <= 1e-3 * (1 + std::fabs(want[p]))) && bad++ == 0)
            first = p;
    printf("mismatches: %d\n", bad);
    if (bad)
        printf("first: %d,%d got %g want %g\n", first / N, first % N, (double)got[first],
               want[first]);
    return 0;
}
