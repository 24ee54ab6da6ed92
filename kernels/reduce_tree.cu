// The sum of each row, by a tree in shared memory.
#include "harness.cuh"

constexpr int THREADS = 128;

__global__ void reduce_tree(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M);
    TT_INPUT(in, M, N);
    float sum = 0;
    for (int col = threadIdx.x; col < N; col += THREADS)
        sum += in[blockIdx.x * N + col];
    __shared__ float parts[THREADS];
    parts[threadIdx.x] = sum;
    for (int reach = THREADS / 2; reach > 0; reach /= 2) {
        __syncthreads();
        if (threadIdx.x < reach)
            parts[threadIdx.x] += parts[threadIdx.x + reach];
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = parts[0];
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 6), N = settings.number("n", 300);
    Buffer<float> in(settings, size_t(M) * N), out(settings, M);
    reduce_tree<<<M, THREADS>>>(in.device, out.device, M, N);
    return out.check([&](size_t row) {
        double sum = 0;
        for (int col = 0; col < N; col++)
            sum += in[row * N + col];
        return sum;
    });
}
