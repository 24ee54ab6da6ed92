// Double buffering with cp.async, where an mbarrier tells when each buffer is full. Needs sm_90.
#include "harness.cuh"

constexpr int TILE = 16;

// Starts to copy one float, or a zero if it doesn't exist.
__device__ void copy_async(float *to, const float *from, bool exists) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(
                     unsigned(__cvta_generic_to_shared(to))),
                 "l"(from), "r"(exists ? 4 : 0)
                 : "memory");
}

__device__ bool has_passed(unsigned barrier, int phase) {
    unsigned passed;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(passed)
        : "r"(barrier), "r"(phase % 2)
        : "memory");
    return passed;
}

__global__ void sgemm_mbarrier(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[2][TILE][TILE], Bs[2][TILE][TILE];
    __shared__ unsigned long long is_full[2];
    const unsigned barriers = __cvta_generic_to_shared(is_full);
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty;
    const int col = blockIdx.x * TILE + tx;
    float sum = 0;
    const auto stage = [&](int t) {
        const int k0 = t * TILE;
        copy_async(&As[t % 2][ty][tx], &A[row * K + k0 + tx], row < M && k0 + tx < K);
        copy_async(&Bs[t % 2][ty][tx], &B[(k0 + ty) * N + col], k0 + ty < K && col < N);
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barriers + t % 2 * 8)
                     : "memory");
    };
    if (ty == 0 && tx < 2)
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + tx * 8), "r"(TILE * TILE)
                     : "memory");
    __syncthreads();
    stage(0);
    for (int t = 0; t < tiles(K, TILE); t++) {
        if (t + 1 < tiles(K, TILE))
            stage(t + 1);
        while (!has_passed(barriers + t % 2 * 8, t / 2))
            continue;
        for (int k = 0; k < TILE; k++)
            sum += As[t % 2][ty][k] * Bs[t % 2][k][tx];
        __syncthreads();
    }
    if (row < M && col < N)
        C[row * N + col] = sum;
}

static void launch(Gemm<float, float> g) {
    sgemm_mbarrier<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), dim3(TILE, TILE)>>>(g.A, g.B, g.C,
                                                                                   g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
