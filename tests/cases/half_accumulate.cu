// A long column sum is kept in half precision, so small terms are rounded away once the total has
// grown.
#include <cmath>
#include <cstdio>
#include <cuda_fp16.h>
#include <tigertail.h>
#include <vector>

constexpr int GROUPS = 2, LEN = 2048, N = 32;

// For each group and column, sums grad * act down the rows.
__global__ void weightGrad(const __half *grad, const __half *act, float *out) {
    TT_TRACE(out, GROUPS, N);
    TT_INPUT(grad, GROUPS, LEN, N);
    TT_INPUT(act, GROUPS, LEN, N);
    const int base = blockIdx.x * LEN * N + threadIdx.x;
    const __half *g = grad + base, *a = act + base;
#ifdef FIXED
    float acc = 0.f;
    for (int r = 0; r < LEN; ++r)
        acc += __half2float(g[r * N]) * __half2float(a[r * N]);
#else
    __half acc = __float2half(0.f);
    for (int r = 0; r < LEN; ++r)
        acc = __hfma(g[r * N], a[r * N], acc); // FAULT
#endif
    out[blockIdx.x * N + threadIdx.x] = (float)acc;
}

static float gen() {
    static unsigned s = 206;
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
    std::vector<__half> grad(GROUPS * LEN * N), act(GROUPS * LEN * N);
    for (__half &v : grad)
        v = __float2half(std::fabs(gen()));
    for (__half &v : act)
        v = __float2half(std::fabs(gen()));
    std::vector<float> got(GROUPS * N);
    std::vector<double> want(GROUPS * N);
    for (int p = 0; p < GROUPS * LEN * N; ++p)
        want[p / (LEN * N) * N + p % N] += (double)__half2float(grad[p]) * __half2float(act[p]);
    __half *dGrad = upload(grad), *dAct = upload(act);
    float *dOut = upload(got);
    weightGrad<<<GROUPS, N>>>(dGrad, dAct, dOut);
    cudaMemcpy(got.data(), dOut, got.size() * sizeof(got[0]), cudaMemcpyDeviceToHost);
    if (cudaError_t e = cudaGetLastError())
        fprintf(stderr, "cuda error: %s\n", cudaGetErrorString(e));
    int bad = 0, first = 0;
    for (int p = 0; p < (int)got.size(); ++p)
        if (!(std::fabs(got[p] - want[p]) <= 1e-3 * (1 + std::fabs(want[p]))) && bad++ == 0)
            first = p;
    printf("mismatches: %d\n", bad);
    if (bad)
        printf("first: %d,%d got %g want %g\n", first / N, first % N, (double)got[first],
               want[first]);
    return 0;
}
