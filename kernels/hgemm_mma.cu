// One warp makes a 16x16 tile of C with mma.sync, fed by ldmatrix. Needs sm_80.
#include "harness.cuh"

#include <cuda_fp16.h>

constexpr int TILE = 16;

#define LOAD_MATRICES(form, to, row)                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"((to)[0]), "=r"((to)[1]), "=r"((to)[2]), "=r"((to)[3])                      \
                 : "r"(unsigned(__cvta_generic_to_shared(row)))                                    \
                 : "memory")

__device__ void multiply_add(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__global__ void hgemm_mma(const __half *A, const __half *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ __align__(16) __half As[TILE][TILE], Bs[TILE][TILE];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE, lane = threadIdx.x;
    float sums[2][4] = {};
    for (int k0 = 0; k0 < K; k0 += TILE) {
        for (int slot = threadIdx.x; slot < TILE * TILE; slot += 32) {
            const int r = slot / TILE, ka = slot % TILE, kb = slot / TILE, c = slot % TILE;
            As[r][ka] = top + r < M && k0 + ka < K ? A[(top + r) * K + k0 + ka] : __half(0);
            Bs[kb][c] = k0 + kb < K && left + c < N ? B[(k0 + kb) * N + left + c] : __half(0);
        }
        __syncwarp();
        unsigned a[4], b[4];
        LOAD_MATRICES("", a, &As[lane % 16][lane / 16 * 8]);
        LOAD_MATRICES(".trans", b, &Bs[lane % 16][lane / 16 * 8]);
        multiply_add(sums[0], a, b[0], b[1]);
        multiply_add(sums[1], a, b[2], b[3]);
        __syncwarp();
    }
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < 4; i++) {
            const int row = top + lane / 4 + i / 2 * 8,
                      col = left + side * 8 + lane % 4 * 2 + i % 2;
            if (row < M && col < N)
                C[row * N + col] = sums[side][i];
        }
    }
}

static void launch(Gemm<__half, float> g) {
    hgemm_mma<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), 32>>>(g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<__half, float>(count, words, launch);
}
