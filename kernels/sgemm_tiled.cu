// Square tiles of A and B go through shared memory, padded with zeros at the edges.
#include "harness.cuh"

constexpr int TILE = 16;

__global__ void sgemm_tiled(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[TILE][TILE], Bs[TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int k0 = 0; k0 < K; k0 += TILE) {
        As[ty][tx] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0;
        Bs[ty][tx] = k0 + ty < K && col < N ? B[(k0 + ty) * N + col] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += As[ty][k] * Bs[k][tx];
        __syncthreads();
    }
    if (row < M && col < N)
        C[row * N + col] = sum;
}

static void launch(Gemm<float, float> g) {
    sgemm_tiled<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), dim3(TILE, TILE)>>>(g.A, g.B, g.C, g.M,
                                                                                g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
