// Scores are exponentiated without subtracting the row maximum, so large ones become infinite and
// the quotient is NaN.
#include <cmath>
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int M = 16, N = 32;

__device__ float warpMax(float v) {
    for (int m = 16; m > 0; m /= 2)
        v = fmaxf(v, __shfl_xor_sync(~0u, v, m));
    return v;
}

// One warp per row, one lane per column.
__global__ void softmax(const float *in, float *out) {
    TT_TRACE(out, M, N);
    TT_INPUT(in, M, N);
    const int p = blockIdx.x * N + threadIdx.x;
    const float score = in[p];
#ifdef FIXED
    const float e = expf(score - warpMax(score));
#else
    const float e = expf(score); // FAULT
#endif
    float total = e;
    for (int m = 16; m > 0; m /= 2)
        total += __shfl_xor_sync(~0u, total, m);
    out[p] = e / total;
}

static float gen() {
    static unsigned s = 199;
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
    std::vector<float> in(M * N), got(M * N);
    for (int p = 0; p < M * N; ++p)
        in[p] = gen() + (p / N < 12 ? 0.25f : 3.f) * (p % N); // late rows get a steep bias
    std::vector<double> want(M * N);
    for (int i = 0; i < M; ++i) {
        double total = 0;
        for (int j = 0; j < N; ++j)
            total += std::exp((double)in[i * N + j]);
        for (int j = 0; j < N; ++j)
            want[i * N + j] = std::exp((double)in[i * N + j]) / total;
    }
    float *dIn = upload(in), *dOut = upload(got);
    softmax<<<M, N>>>(dIn, dOut);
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
