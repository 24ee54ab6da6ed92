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
    return run_row_sums(count, words, reduce_cub, THREADS);
}
