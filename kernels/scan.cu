// The running sums along each row, by doubling steps between two buffers.
#include "harness.cuh"

constexpr int THREADS = 128;

__global__ void scan(const float *in, float *out, int M, int N) {
    TT_TRACE(out, M, N);
    TT_INPUT(in, M, N);
    __shared__ float sums[2][THREADS];
    const int t = threadIdx.x;
    float carried = 0;
    for (int start = 0; start < N; start += THREADS) {
        int now = 0;
        sums[now][t] = start + t < N ? in[blockIdx.x * N + start + t] : 0;
        __syncthreads();
        for (int reach = 1; reach < THREADS; reach *= 2, now ^= 1) {
            sums[now ^ 1][t] = t >= reach ? sums[now][t] + sums[now][t - reach] : sums[now][t];
            __syncthreads();
        }
        if (start + t < N)
            out[blockIdx.x * N + start + t] = carried + sums[now][t];
        carried += sums[now][THREADS - 1];
        __syncthreads();
    }
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int M = settings.number("m", 3), N = settings.number("n", 300);
    Buffer<float> in(settings, size_t(M) * N), out(settings, size_t(M) * N);
    scan<<<M, THREADS>>>(in.device, out.device, M, N);
    return out.check([&](size_t i) {
        double sum = 0;
        for (size_t j = i / N * N; j <= i; j++)
            sum += in[j];
        return sum;
    });
}
