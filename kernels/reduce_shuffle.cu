// The sum of each row, by shuffles within each warp.
#include "harness.cuh"

constexpr int THREADS = 128;

__global__ void reduce_shuffle(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M);
    TT_INPUT(in, M, N);
    float sum = 0;
    for (int col = threadIdx.x; col < N; col += THREADS)
        sum += in[blockIdx.x * N + col];
    __shared__ float parts[THREADS / 32];
    for (int reach = 16; reach > 0; reach /= 2)
        sum += __shfl_down_sync(~0U, sum, reach);
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = parts[0] + parts[1] + parts[2] + parts[3];
}

int main(int count, char **words) {
    return run_row_sums(count, words, reduce_shuffle, THREADS);
}
