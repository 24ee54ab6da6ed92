// With other.cu, a program whose kernel calls a function and reads a variable of another file.
#include <stdio.h>
#include <tigertail.h>

extern __device__ float bias;
__device__ float scaled(const float *values, int i);

__global__ void apply(const float *in, float *out) {
    TT_TRACE(out, 8);
    TT_INPUT(in, 8);
    out[threadIdx.x] = scaled(in, int(threadIdx.x)) + bias;
}

int main() {
    float *values;
    cudaMallocManaged(&values, 16 * sizeof *values);
    for (int i = 0; i < 8; i++)
        values[i] = float(i);
    apply<<<1, 8>>>(values, values + 8);
    cudaDeviceSynchronize();
    printf("%g\n", values[11]);
}
