// A's tile is staged from the thread's column in C, not its column in the tile. A is all ones, so
// only reads past its end show.
#include <cstdio>
#include <cstdlib>
#include <tigertail.h>
#include <vector>

constexpr int TILE = 64;

// One block of 64 threads makes a 64x64 tile of C: A through shared memory, B through registers.
__global__ void strip_matmul(const float *A, const float *B, float *C, int n) {
    TT_TRACE(C, n, n);
    TT_INPUT(A, n, n);
    TT_INPUT(B, n, n);
    __shared__ float a_tile[TILE][TILE];
    float b_strip[TILE];
    float sums[TILE] = {};
    const int top = blockIdx.y * TILE;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;

    for (int k0 = 0; k0 < n; k0 += TILE) {
        for (int r = 0; r < TILE; r++) {
            b_strip[r] = B[(k0 + r) * n + col];
#ifdef FIXED
            a_tile[r][threadIdx.x] = A[(top + r) * n + k0 + threadIdx.x];
#else
            a_tile[r][threadIdx.x] = A[(top + r) * n + k0 + col]; // FAULT
#endif
        }
        __syncthreads();
        for (int r = 0; r < TILE; r++)
            for (int k = 0; k < TILE; k++)
                sums[r] += a_tile[r][k] * b_strip[k];
        __syncthreads();
    }
    for (int r = 0; r < TILE; r++)
        C[(top + r) * n + col] = sums[r];
}

int main(int argc, char **argv) {
    const int n = argc > 1 ? atoi(argv[1]) : 256;
    const size_t count = (size_t)n * n, bytes = count * sizeof(float);
    std::vector<float> a(count, 1.0f), b(count), c(count);
    for (size_t i = 0; i < count; i++)
        b[i] = 1 + (i / n + i % n) % 7;

    float *A, *B, *C;
    cudaMalloc(&A,
               2 * bytes); // as under a pooling allocator: the stray reads stay in mapped memory
    cudaMalloc(&B, bytes);
    cudaMalloc(&C, bytes);
    cudaMemset(A, 0, 2 * bytes);
    cudaMemcpy(A, a.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(B, b.data(), bytes, cudaMemcpyHostToDevice);
    strip_matmul<<<dim3(n / TILE, n / TILE), TILE>>>(A, B, C, n);
    cudaMemcpy(c.data(), C, bytes, cudaMemcpyDeviceToHost);

    std::vector<float> want(n, 0.0f);
    for (size_t i = 0; i < count; i++)
        want[i % n] += b[i];
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < count; i++)
        if (c[i] != want[i % n] && !wrong++)
            first = i;
    printf("mismatches: %zu\n", wrong);
    if (wrong)
        printf("first: %zu,%zu got %g want %g\n", first / n, first % n, c[first], want[first % n]);
}
