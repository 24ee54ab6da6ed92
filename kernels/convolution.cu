// A 2D convolution with zeros beyond the edges. A tile and its halo go through shared memory, and
// the weights are in constant memory.
#include "harness.cuh"

constexpr int TILE = 16, RADIUS = 2, WIDTH = 2 * RADIUS + 1, STAGED = TILE + 2 * RADIUS;

__constant__ float weights[WIDTH * WIDTH];

__global__ void convolution(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M, N);
    TT_INPUT(in, M, N);
    __shared__ float tile[STAGED][STAGED];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for (int slot = ty * TILE + tx; slot < STAGED * STAGED; slot += TILE * TILE) {
        const int y = top + slot / STAGED - RADIUS, x = left + slot % STAGED - RADIUS;
        tile[slot / STAGED][slot % STAGED] = y >= 0 && y < M && x >= 0 && x < N ? in[y * N + x] : 0;
    }
    __syncthreads();
    float sum = 0;
    for (int dy = 0; dy < WIDTH; dy++)
        for (int dx = 0; dx < WIDTH; dx++)
            sum += weights[dy * WIDTH + dx] * tile[ty + dy][tx + dx];
    if (top + ty < M && left + tx < N)
        out[(top + ty) * N + left + tx] = sum;
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 40), N = settings.number("n", 36);
    Buffer<float> in(settings, size_t(M) * N), out(settings, size_t(M) * N),
        w(settings, sizeof weights / sizeof(float));
    require(cudaMemcpyToSymbol(weights, w.host, sizeof weights));
    convolution<<<dim3(tiles(N, TILE), tiles(M, TILE)), dim3(TILE, TILE)>>>(in.device, out.device,
                                                                            M, N);
    return out.check([&](size_t i) {
        double sum = 0;
        for (int tap = 0; tap < WIDTH * WIDTH; tap++) {
            const int y = int(i) / N + tap / WIDTH - RADIUS, x = int(i) % N + tap % WIDTH - RADIUS;
            sum += y >= 0 && y < M && x >= 0 && x < N ? w[tap] * in[size_t(y) * N + x] : 0;
        }
        return sum;
    });
}
