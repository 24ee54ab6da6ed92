// One warp makes a 16x16 tile of C with mma.sync, from floats rounded to TF32. Needs sm_80.
#include "harness.cuh"

constexpr int TILE = 16, DEPTH = 8;

__device__ unsigned rounded(float value) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}

__device__ void multiply_add(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__global__ void sgemm_tf32(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ float As[TILE][DEPTH], Bs[DEPTH][TILE];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE, lane = threadIdx.x;
    const int line = lane / 4, k = lane % 4;
    float sums[2][4] = {};
    for (int k0 = 0; k0 < K; k0 += DEPTH) {
        for (int slot = threadIdx.x; slot < TILE * DEPTH; slot += 32) {
            const int r = slot / DEPTH, ka = slot % DEPTH, kb = slot / TILE, c = slot % TILE;
            As[r][ka] = top + r < M && k0 + ka < K ? A[(top + r) * K + k0 + ka] : 0;
            Bs[kb][c] = k0 + kb < K && left + c < N ? B[(k0 + kb) * N + left + c] : 0;
        }
        __syncwarp();
        const unsigned a[] = {rounded(As[line][k]), rounded(As[line + 8][k]),
                              rounded(As[line][k + 4]), rounded(As[line + 8][k + 4])};
        for (int side = 0; side < 2; side++)
            multiply_add(sums[side], a, rounded(Bs[k][side * 8 + line]),
                         rounded(Bs[k + 4][side * 8 + line]));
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

static void launch(Gemm<float, float> g) {
    sgemm_tf32<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), 32>>>(g.A, g.B, g.C, g.M, g.N, g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch);
}
