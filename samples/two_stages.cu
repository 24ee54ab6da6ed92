// A mean of 1,000 values in two launches, with a copy between them. The second launch is right,
// and the first reads one block too far. -DFIXED mends it.
#include <stdio.h>
#include <stdlib.h>
#include <tigertail.h>
#include <unistd.h>

constexpr int N = 1000, THREADS = 128, BLOCKS = 8;

__global__ void sum_parts(const float *values, float *parts, int n) {
    TT_INPUT(values, n);
    const int i = blockIdx.x * THREADS + threadIdx.x;
#ifdef FIXED
    if (i >= n)
        return;
#endif
    atomicAdd(&parts[blockIdx.x], values[i]);
}

__global__ void finish(const float *parts, float *mean) {
    TT_TRACE(mean, 1);
    TT_INPUT(parts, BLOCKS);
    float sum = 0;
    for (int i = 0; i < BLOCKS; i++)
        sum += parts[i];
    *mean = sum / N;
}

// With any argument, its inputs differ from run to run.
int main(int count, char **) {
    static float host[BLOCKS * THREADS];
    for (int i = 0; i < BLOCKS * THREADS; i++)
        host[i] = i >= N ? 1000 : count > 1 ? float(getpid() % 1000) : 2;
    float *values, *parts, *copy, *mean;
    cudaMalloc(&values, sizeof host);
    cudaMalloc(&parts, BLOCKS * sizeof *parts);
    cudaMalloc(&copy, BLOCKS * sizeof *copy);
    cudaMalloc(&mean, sizeof *mean);
    cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemset(parts, 0, BLOCKS * sizeof *parts);
    sum_parts<<<BLOCKS, THREADS>>>(values, parts, N);
    cudaMemcpy(copy, parts, BLOCKS * sizeof *parts, cudaMemcpyDeviceToDevice);
    finish<<<1, 1>>>(copy, mean);
    cudaMemcpy(host, mean, sizeof *mean, cudaMemcpyDeviceToHost);
    printf("mean: %g\n", host[0]);
}
