// The launch sizes grid x by columns while the transpose uses it for rows, so part of a non-square
// output is never written.
#include <cmath>
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int R = 40, C = 72, T = 16;

// blockIdx.x walks the input's rows and blockIdx.y its columns.
__global__ void transpose(const float *in, float *out) {
    TT_TRACE(out, C, R);
    TT_INPUT(in, R, C);
    __shared__ float tile[T][T + 1];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int r0 = blockIdx.x * T, c0 = blockIdx.y * T;
    if (r0 + ty < R && c0 + tx < C)
        tile[ty][tx] = in[(r0 + ty) * C + c0 + tx];
    __syncthreads();
    if (c0 + ty < C && r0 + tx < R)
        out[(c0 + ty) * R + r0 + tx] = tile[tx][ty];
}

static float gen() {
    static unsigned s = 185;
    s = s * 1664525u + 1013904223u;
    return ((s >> 24) - 127.5f) / 64;
}
template <class V> static V *upload(const std::vector<V> &h) {
    V *d = nullptr;
    cudaMalloc(&d, h.size() * sizeof(V));
    cudaMemcpy(d, h.data(), h.size() * sizeof(V), cudaMemcpyHostToDevice);
    return d;
}

int main() {
    std::vector<float> in(R * C), got(C * R);
    for (float &v : in)
        v = gen();
    std::vector<double> want(C * R);
    for (int i = 0; i < C; ++i)
        for (int j = 0; j < R; ++j)
            want[i * R + j] = in[j * C + i];
    float *dIn = upload(in), *dOut = upload(got);
    const int rowTiles = (R + T - 1) / T, colTiles = (C + T - 1) / T;
#ifdef FIXED
    transpose<<<dim3(rowTiles, colTiles), dim3(T, T)>>>(dIn, dOut);
#else
    transpose<<<dim3(colTiles, rowTiles), dim3(T, T)>>>(dIn, dOut); // FAULT
#endif
    cudaMemcpy(got.data(), dOut, got.size() * sizeof(got[0]), cudaMemcpyDeviceToHost);
    if (cudaError_t e = cudaGetLastError())
        fprintf(stderr, "cuda error: %s\n", cudaGetErrorString(e));
    int bad = 0, first = 0;
    for (int p = 0; p < (int)got.size(); ++p)
        if (!(std::fabs(got[p] - want[p]) <= 1e-3 * (1 + std::fabs(want[p]))) && bad++ == 0)
            first = p;
    printf("mismatches: %d\n", bad);
    if (bad)
        printf("first: %d,%d got %g want %g\n", first / R, first % R, (double)got[first],
               want[first]);
    return 0;
}
