// The sum of each row, with cooperative groups.
#include "harness.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

constexpr int THREADS = 128;
namespace cg = cooperative_groups;

__global__ void reduce_groups(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M);
    TT_INPUT(in, M, N);
    float sum = 0;
    for (int col = threadIdx.x; col < N; col += THREADS)
        sum += in[blockIdx.x * N + col];
    __shared__ float parts[THREADS / 32];
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    sum = cg::reduce(warp, sum, cg::plus<float>());
    if (warp.thread_rank() == 0)
        parts[warp.meta_group_rank()] = sum;
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = parts[0] + parts[1] + parts[2] + parts[3];
}

int main(int count, char **words) {
    return run_row_sums(count, words, reduce_groups, THREADS);
}
