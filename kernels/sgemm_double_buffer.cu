// The next tiles are staged while the present ones are used, so one barrier a step is enough.
#include "harness.cuh"

constexpr int TILE = 16;

__global__ void sgemm_double_buffer(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[2][TILE][TILE], Bs[2][TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
    float sum = 0;
    const auto stage = [&](int t) {
        const int k0 = t * TILE;
        As[t % 2][ty][tx] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0;
        Bs[t % 2][ty][tx] = k0 + ty < K && col < N ? B[(k0 + ty) * N + col] : 0;
    };
    stage(0);
    for (int t = 0; t < tiles(K, TILE); t++) {
        __syncthreads();
        if (t + 1 < tiles(K, TILE))
            stage(t + 1);
        for (int k = 0; k < TILE; k++)
            sum += As[t % 2][ty][k] * Bs[t % 2][k][tx];
    }
    if (row < M && col < N)
        C[row * N + col] = sum;
}

static void launch(Gemm<float, float> g) {
    sgemm_double_buffer<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), dim3(TILE, TILE)>>>(
        g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
