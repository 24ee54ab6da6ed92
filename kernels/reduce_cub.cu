// The sum of each row, with CUB's block primitive.
#include "harness.cuh"

#include <cub/block/block_reduce.cuh>

constexpr int THREADS = 128;
using Reduce = cub::BlockReduce<float, THREADS>;

__global__ void reduce_cub(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M);
    TT_INPUT(in, M, N);
    float sum = 0;
    for (int col = threadIdx.x; col < N; col += THREADS)
        sum += in[blockIdx.x * N + col];
    __shared__ Reduce::TempStorage storage;
    sum = Reduce(storage).Sum(sum);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 6), N = settings.number("n", 300);
    Buffer<float> in(settings, size_t(M) * N), out(settings, M);
    reduce_cub<<<M, THREADS>>>(in.device, out.device, M, N);
    return out.check([&](size_t row) {
        double sum = 0;
        for (int col = 0; col < N; col++)
            sum += in[row * N + col];
        return sum;
    });
}
