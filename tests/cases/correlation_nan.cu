// A silent snapshot has no energy, so normalising it divides 0 by 0, two calls below the kernel.
#include <cmath>
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int LEN = 16, SNAPSHOTS = 70;

__device__ float2 times_conjugate(float2 a, float2 b) {
    return make_float2(a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y);
}

__device__ __noinline__ float2 normalised(float2 v, float norm) {
#ifdef FIXED
    return norm > 0 ? make_float2(v.x / norm, v.y / norm) : v;
#else
    return make_float2(v.x / norm, v.y / norm); // FAULT
#endif
}

__device__ __noinline__ void autocorrelate(const float2 *x, float2 *lags) {
    float energy = 0;
    for (int i = 0; i < LEN; i++)
        energy += times_conjugate(x[i], x[i]).x;
    for (int lag = 0; lag < LEN; lag++) {
        float2 sum = {0, 0};
        for (int i = lag; i < LEN; i++) {
            float2 p = times_conjugate(x[i], x[i - lag]);
            sum.x += p.x;
            sum.y += p.y;
        }
        lags[lag] = normalised(sum, energy);
    }
}

__global__ void correlate(const float2 *signal, const float *window, float2 *out, int count) {
    TT_TRACE(out, count, LEN);
    TT_INPUT(signal, count, LEN);
    TT_INPUT(window, LEN);
    const int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= count)
        return;
    float2 x[LEN], lags[LEN];
    for (int i = 0; i < LEN; i++) {
        float2 v = signal[s * LEN + i];
        x[i] = make_float2(v.x * window[i], v.y * window[i]);
    }
    autocorrelate(x, lags);
    for (int i = 0; i < LEN; i++)
        out[s * LEN + i] = lags[i];
}

int main() {
    std::vector<float2> signal(SNAPSHOTS * LEN), out(signal.size());
    std::vector<float> window(LEN);
    for (int i = 0; i < LEN; i++)
        window[i] = 0.5f + 0.03125f * i;
    for (int i = 0; i < SNAPSHOTS * LEN; i++)
        signal[i] = i / LEN == 37 ? make_float2(0, 0) : make_float2(i % 5 - 2, i % 3 + 1);

    const size_t bytes = signal.size() * sizeof(float2);
    float2 *d_signal, *d_out;
    float *d_window;
    cudaMalloc(&d_signal, bytes);
    cudaMalloc(&d_out, bytes);
    cudaMalloc(&d_window, LEN * sizeof(float));
    cudaMemcpy(d_signal, signal.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_window, window.data(), LEN * sizeof(float), cudaMemcpyHostToDevice);
    correlate<<<(SNAPSHOTS + 31) / 32, 32>>>(d_signal, d_window, d_out, SNAPSHOTS);
    cudaMemcpy(out.data(), d_out, bytes, cudaMemcpyDeviceToHost);

    int wrong = 0, first = 0;
    for (int i = 0; i < SNAPSHOTS * LEN; i++)
        if (!(std::isfinite(out[i].x) && std::isfinite(out[i].y)) && !wrong++)
            first = i;
    printf("mismatches: %d\n", wrong);
    if (wrong)
        printf("first: %d,%d got %g want 0\n", first / LEN, first % LEN, out[first].x);
}
