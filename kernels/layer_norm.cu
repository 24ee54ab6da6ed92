// Each row is normalised by one warp, then scaled and shifted.
#include "harness.cuh"

constexpr float EPSILON = 1e-5F;

__device__ float warp_sum(float value) {
    for (int reach = 16; reach > 0; reach /= 2)
        value += __shfl_xor_sync(~0U, value, reach);
    return value;
}

__global__ void layer_norm(const float *in, const float *gain, const float *bias, float *out, int M,
                           int N) {
    TT_TRACE(out, M, N);
    TT_INPUT(in, M, N);
    TT_INPUT(gain, N);
    TT_INPUT(bias, N);
    const float *row = in + blockIdx.x * N;
    float sum = 0, squares = 0;
    for (int col = threadIdx.x; col < N; col += 32)
        sum += row[col];
    const float mean = warp_sum(sum) / float(N);
    for (int col = threadIdx.x; col < N; col += 32)
        squares += (row[col] - mean) * (row[col] - mean);
    const float scale = rsqrtf(warp_sum(squares) / float(N) + EPSILON);
    for (int col = threadIdx.x; col < N; col += 32)
        out[blockIdx.x * N + col] = (row[col] - mean) * scale * gain[col] + bias[col];
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 6), N = settings.number("n", 70);
    Buffer<float> in(settings, size_t(M) * N), out(settings, size_t(M) * N), gain(settings, N),
        bias(settings, N);
    layer_norm<<<M, 32>>>(in.device, gain.device, bias.device, out.device, M, N);
    return out.check([&](size_t i) {
        double mean = 0, variance = 0;
        for (int col = 0; col < N; col++)
            mean += in[i / N * N + col] / N;
        for (int col = 0; col < N; col++)
            variance += pow(in[i / N * N + col] - mean, 2) / N;
        return (in[i] - mean) / sqrt(variance + EPSILON) * gain[i % N] + bias[i % N];
    });
}
