// A transpose through a padded tile, so that both reads and writes are coalesced.
#include "harness.cuh"

constexpr int TILE = 16;

__global__ void transpose(const float *in, float *out, int M, int N) {
    TT_TRACE(out, N, M);
    TT_INPUT(in, M, N);
    __shared__ float tile[TILE][TILE + 1];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    if (top + ty < M && left + tx < N)
        tile[ty][tx] = in[(top + ty) * N + left + tx];
    __syncthreads();
    if (left + ty < N && top + tx < M)
        out[(left + ty) * M + top + tx] = tile[tx][ty];
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 40), N = settings.number("n", 72);
    Buffer<float> in(settings, size_t(M) * N), out(settings, size_t(M) * N);
    transpose<<<dim3(tiles(N, TILE), tiles(M, TILE)), dim3(TILE, TILE)>>>(in.device, out.device, M,
                                                                          N);
    return out.check([&](size_t i) { return in[i % M * N + i / M]; });
}
