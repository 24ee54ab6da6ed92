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
    return run_row_sums(count, words, reduce_tree, THREADS);
}
