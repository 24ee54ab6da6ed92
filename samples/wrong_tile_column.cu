// A matrix product in which 192 of 65,536 results are wrong. -DFIXED mends it.
#include <stdio.h>
#include <tigertail.h>

constexpr int N = 256, TILE = 64;

// Each block makes a 64x64 tile of C, and each thread one column of that.
__global__ void matmul(const float *A, const float *B, float *C) {
    TT_TRACE(C, N, N);
    TT_INPUT(A, N, N);
    TT_INPUT(B, N, N);
    __shared__ float tile[TILE][TILE];
    const int top = blockIdx.y * TILE, col = blockIdx.x * TILE + threadIdx.x;
    float sums[TILE] = {};
    for (int k0 = 0; k0 < N; k0 += TILE) {
        for (int r = 0; r < TILE; r++) {
#ifdef FIXED
            tile[r][threadIdx.x] = A[(top + r) * N + k0 + threadIdx.x];
#else
            tile[r][threadIdx.x] = A[(top + r) * N + k0 + col];
#endif
        }
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            const float b = B[(k0 + k) * N + col];
            for (int r = 0; r < TILE; r++)
                sums[r] += tile[r][k] * b;
        }
        __syncthreads();
    }
    for (int r = 0; r < TILE; r++)
        C[(top + r) * N + col] = sums[r];
}

int main() {
    static float a[N * N], b[N * N], c[N * N], wanted[N];
    for (int i = 0; i < N * N; i++) {
        a[i] = 1;
        b[i] = float(i % 7 + 1);
        wanted[i % N] += b[i];
    }
    float *A, *B, *C;
    cudaMalloc(&A, 2 * sizeof a); // with room to spare, as from a pool
    cudaMalloc(&B, sizeof b);
    cudaMalloc(&C, sizeof c);
    cudaMemset(A, 0, 2 * sizeof a);
    cudaMemcpy(A, a, sizeof a, cudaMemcpyHostToDevice);
    cudaMemcpy(B, b, sizeof b, cudaMemcpyHostToDevice);
    matmul<<<dim3(N / TILE, N / TILE), TILE>>>(A, B, C);
    cudaMemcpy(c, C, sizeof c, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < N * N; i++)
        if (c[i] != wanted[i % N] && !wrong++)
            printf("first wrong: C[%d,%d] is %g, not %g\n", i / N, i % N, c[i], wanted[i % N]);
    printf("mismatches: %d\n", wrong);
}
