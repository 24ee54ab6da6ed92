// What `make bench` runs: `gemm N` is the register-tiled product at N cubed, and `launches N` makes
// N small launches. With WITH_PRINTF, the product prints one element's partial sums, as a user
// would.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_PRINTF
#define AFTER_STEP(row, col, k, sum)                                                               \
    if ((row) == 300 && (col) == 200)                                                              \
    printf("%d %g\n", k, sum)
#endif
#define main kernels_main
#include "../../kernels/sgemm_register.cu"
#undef main

__global__ void fill(float *values, size_t count) {
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count;
         i += size_t(gridDim.x) * blockDim.x)
        values[i] = float(i * 2654435761U % 1024) / 512 - 1;
}

static double seconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return double(now.tv_sec) + double(now.tv_nsec) * 1e-9;
}

int main(int count, char **words) {
    const int n = count > 2 ? int(strtol(words[2], nullptr, 10)) : 0;
    const bool is_gemm = count > 2 && !strcmp(words[1], "gemm");
    const size_t size = is_gemm ? size_t(n) * n : 1024;
    float *matrices[3];
    for (float *&matrix : matrices) {
        require(cudaMalloc(&matrix, size * sizeof(float)));
        fill<<<1024, 256>>>(matrix, size);
    }
    cudaFuncAttributes attributes; // loads the kernel, which is then no part of the time
    require(cudaFuncGetAttributes(&attributes, sgemm_register));
    require(cudaDeviceSynchronize());
    const double started = seconds();
    if (is_gemm)
        launch({matrices[0], matrices[1], matrices[2], n, n, n, 1, 1, 0});
    for (int i = 0; !is_gemm && i < n; i++)
        fill<<<4, 256>>>(matrices[0], size);
    require(cudaDeviceSynchronize());
    fprintf(stderr, "timed: %f\n", seconds() - started);
}
