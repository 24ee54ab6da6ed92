// The softmax of each row, by one warp.
#include "harness.cuh"

__device__ float warp_max(float value) {
    for (int reach = 16; reach > 0; reach /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0U, value, reach));
    return value;
}

__device__ float warp_sum(float value) {
    for (int reach = 16; reach > 0; reach /= 2)
        value += __shfl_xor_sync(~0U, value, reach);
    return value;
}

__global__ void softmax(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M, N);
    TT_INPUT(in, M, N);
    const float *row = in + blockIdx.x * N;
    float peak = -INFINITY, total = 0;
    for (int col = threadIdx.x; col < N; col += 32)
        peak = fmaxf(peak, row[col]);
    peak = warp_max(peak);
    for (int col = threadIdx.x; col < N; col += 32)
        total += expf(row[col] - peak);
    total = warp_sum(total);
    for (int col = threadIdx.x; col < N; col += 32)
        out[blockIdx.x * N + col] = expf(row[col] - peak) / total;
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 6), N = settings.number("n", 70);
    Buffer<float> in(settings, size_t(M) * N), out(settings, size_t(M) * N);
    softmax<<<M, 32>>>(in.device, out.device, M, N);
    return out.check([&](size_t i) {
        double total = 0;
        for (int col = 0; col < N; col++)
            total += exp(in[i / N * N + col]);
        return exp(in[i]) / total;
    });
}
