// No barrier separates filling the shared tiles from using them, so a warp can read rows that other
// warps have yet to store.
#include <cmath>
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int M = 64, N = 64, K = 128, T = 32;

__global__ void matmul(const float *A, const float *B, float *out) {
    TT_TRACE(out, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[T][T], Bs[T][T];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * T + ty, col = blockIdx.x * T + tx;
    float acc = 0.f;
    for (int k0 = 0; k0 < K; k0 += T) {
        As[ty][tx] = A[row * K + k0 + tx];
        Bs[ty][tx] = B[(k0 + ty) * N + col];
#ifdef FIXED
        __syncthreads();
#else
#endif
        for (int k = 0; k < T; ++k)
            acc += As[ty][k] * Bs[k][tx]; // FAULT
        __syncthreads();
    }
    out[row * N + col] = acc;
}

static float gen() {
    static unsigned s = 122;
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
    std::vector<float> A(M * K), B(K * N), got(M * N);
    for (float &v : A)
        v = gen();
    for (float &v : B)
        v = gen();
    std::vector<double> want(M * N);
    for (int i = 0; i < M; ++i)
        for (int j = 0; j < N; ++j)
            for (int k = 0; k < K; ++k)
                want[i * N + j] += (double)A[i * K + k] * B[k * N + j];
    float *dA = upload(A), *dB = upload(B), *dOut = upload(got);
    matmul<<<dim3(N / T, M / T), dim3(T, T)>>>(dA, dB, dOut);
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
