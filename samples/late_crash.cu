// The program reports an illegal address after its last kernel, but the crash is two launches
// earlier. It has no macros.
#include <stdio.h>

constexpr int N = 1000;

__global__ void make_links(long long *links, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        links[i] = i == 777 ? -(1LL << 40) : (i + 1) % n; // a marker for "no link"
}

__global__ void gather(const float *values, const long long *links, float *out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = values[links[i]];
}

__global__ void halve(float *out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] /= 2;
}

int main() {
    float *values, *out;
    long long *links;
    cudaMalloc(&values, N * sizeof *values);
    cudaMalloc(&out, N * sizeof *out);
    cudaMalloc(&links, N * sizeof *links);
    cudaMemset(values, 0, N * sizeof *values);
    make_links<<<8, 128>>>(links, N);
    gather<<<8, 128>>>(values, links, out, N);
    halve<<<8, 128>>>(out, N);
    halve<<<8, 128>>>(out, N);
    printf("after halve: %s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
