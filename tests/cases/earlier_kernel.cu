// The quantiser takes its maximum over stale padding rows too, and the correct matmul after it
// inherits the ruined values.
#include <cmath>
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int M = 20, PADDED = 32, K = 64, N = 32;

// One thread per column: picks a step size and rounds the column to whole steps.
__global__ void quantise(const float *X, signed char *q, float *step) {
    TT_INPUT(X, M, K);
    const int k = threadIdx.x;
    float peak = 0.f;
#ifdef FIXED
    for (int i = 0; i < M; ++i)
        peak = fmaxf(peak, fabsf(X[i * K + k]));
#else
    for (int i = 0; i < PADDED; ++i)
        peak = fmaxf(peak, fabsf(X[i * K + k])); // FAULT
#endif
    step[k] = peak / 127;
    for (int i = 0; i < M; ++i)
        q[i * K + k] = (signed char)rintf(X[i * K + k] * 127 / peak);
}

__global__ void matmul(const signed char *q, const float *step, const float *W, float *out) {
    TT_TRACE(out, M, N);
    TT_INPUT(q, M, K);
    TT_INPUT(step, K);
    TT_INPUT(W, K, N);
    __shared__ float line[K];
    const int row = blockIdx.x, col = threadIdx.x;
    for (int k = col; k < K; k += N)
        line[k] = q[row * K + k] * step[k];
    __syncthreads();
    float acc = 0.f;
    for (int k = 0; k < K; ++k)
        acc += line[k] * W[k * N + col];
    out[row * N + col] = acc;
}

static float gen() {
    static unsigned s = 234;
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
    std::vector<float> X(PADDED * K), W(K * N), got(M * N);
    for (int p = 0; p < PADDED * K; ++p)
        X[p] = gen() * (p < M * K ? 1 : 200); // padding holds large leftovers
    for (float &v : W)
        v = gen();
    std::vector<double> want(M * N);
    for (int k = 0; k < K; ++k) {
        float peak = 0.f;
        for (int i = 0; i < M; ++i)
            peak = fmaxf(peak, fabsf(X[i * K + k]));
        for (int i = 0; i < M; ++i)
            for (int j = 0; j < N; ++j)
                want[i * N + j] +=
                    (double)rintf(X[i * K + k] * 127 / peak) * (peak / 127) * W[k * N + j];
    }
    signed char *dQ = upload(std::vector<signed char>(M * K));
    float *dX = upload(X), *dStep = upload(std::vector<float>(K)), *dW = upload(W),
          *dOut = upload(got);
    quantise<<<1, K>>>(dX, dQ, dStep);
    matmul<<<M, N>>>(dQ, dStep, dW, dOut);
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
