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
    const Settings settings{count, words};
    const int M = settings.number("m", 6), N = settings.number("n", 300);
    Buffer<float> in(settings, size_t(M) * N), out(settings, M);
    reduce_groups<<<M, THREADS>>>(in.device, out.device, M, N);
    return out.check([&](size_t row) {
        double sum = 0;
        for (int col = 0; col < N; col++)
            sum += in[row * N + col];
        return sum;
    });
}
