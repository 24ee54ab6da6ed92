// A weighted histogram. Each block counts in shared memory, and then adds its bins to the output.
#include "harness.cuh"

constexpr int BINS = 16, THREADS = 64, BLOCKS = 4;

__global__ void histogram(const int *keys, const float *weights, float *out, int N) {
    TT_TRACE(out, BINS);
    TT_INPUT(keys, N);
    TT_INPUT(weights, N);
    __shared__ float bins[BINS];
    if (threadIdx.x < BINS)
        bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < N; i += BLOCKS * THREADS)
        atomicAdd(&bins[keys[i] & (BINS - 1)], weights[i]);
    __syncthreads();
    if (threadIdx.x < BINS)
        atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int N = settings.number("n", 1000);
    Buffer<int> keys(settings, N);
    Buffer<float> weights(settings, N), out(settings, BINS);
    require(cudaMemset(out.device, 0, BINS * sizeof(float)));
    histogram<<<BLOCKS, THREADS>>>(keys.device, weights.device, out.device, N);
    return out.check([&](size_t bin) {
        double sum = 0;
        for (int i = 0; i < N; i++)
            sum += size_t(keys.host[i] & (BINS - 1)) == bin ? weights[i] : 0;
        return sum;
    });
}
