// Causal attention, fused: one warp takes a query through the keys, 32 at a time, with an online
// softmax.
#include "harness.cuh"

constexpr int HEAD = 32;
constexpr float SCALE = 0.03125F;

__device__ float warp_max(float value) {
    for (int reach = 16; reach > 0; reach /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0U, value, reach));
    return value;
}

__device__ float warp_sum(float value) {
    for (int reach = 16; reach > 0; reach /= 2)
        value += __shfl_xor_sync(~0U, value, reach);
    return value;
}

__global__ void attention(const float *Q, const float *K, const float *V, float *out, int N) {
    TT_TRACE(out, N, HEAD);
    TT_INPUT(Q, N, HEAD);
    TT_INPUT(K, N, HEAD);
    TT_INPUT(V, N, HEAD);
    __shared__ float weights[32];
    const int query = blockIdx.x, lane = threadIdx.x;
    float peak = -INFINITY, total = 0, sum = 0;
    for (int start = 0; start <= query; start += 32) {
        float score = -INFINITY;
        if (start + lane <= query) {
            score = 0;
            for (int d = 0; d < HEAD; d++)
                score += Q[query * HEAD + d] * K[(start + lane) * HEAD + d];
        }
        const float next_peak = fmaxf(peak, warp_max(score * SCALE));
        const float fade = expf(peak - next_peak);
        weights[lane] = expf(score * SCALE - next_peak);
        total = total * fade + warp_sum(weights[lane]);
        sum *= fade;
        __syncwarp();
        for (int key = start; key <= min(query, start + 31); key++)
            sum += weights[key - start] * V[key * HEAD + lane];
        __syncwarp();
        peak = next_peak;
    }
    out[query * HEAD + lane] = sum / total;
}

int main(int count, char **words) {
    const Settings settings{count, words};
    const int N = settings.number("n", 48);
    const size_t size = size_t(N) * HEAD;
    Buffer<float> Q(settings, size), K(settings, size), V(settings, size), out(settings, size);
    attention<<<N, 32>>>(Q.device, K.device, V.device, out.device, N);
    return out.check([&](size_t i) {
        double total = 0, sum = 0;
        for (size_t key = 0; key <= i / HEAD; key++) {
            double score = 0;
            for (size_t d = 0; d < HEAD; d++)
                score += Q[i / HEAD * HEAD + d] * K[key * HEAD + d];
            total += exp(score * SCALE);
            sum += exp(score * SCALE) * V[key * HEAD + i % HEAD];
        }
        return sum / total;
    });
}
