// Every load and store moves four floats, and A's tile is transposed as it is staged.
#include "harness.cuh"

constexpr int TILE = 32, DEPTH = 8, EACH = 4, THREADS = 64;

__device__ float4 four_at(const float *address, bool exists) {
    return exists ? *reinterpret_cast<const float4 *>(address) : float4{};
}

__global__ void sgemm_float4(const float *A, const float *B, float *C, int M, int N, int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    __shared__ __align__(16) float As[DEPTH][TILE], Bs[DEPTH][TILE];
    const int t = threadIdx.x, top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int r = t / 2, ka = t % 2 * 4, kb = t / 8, y = t / 8 * EACH, x = t % 8 * EACH;
    float sums[EACH][EACH] = {};
    for (int k0 = 0; k0 < K; k0 += DEPTH) {
        const float4 from_a = four_at(&A[(top + r) * K + k0 + ka], top + r < M && k0 + ka < K);
        const float4 from_b = four_at(&B[(k0 + kb) * N + left + x], k0 + kb < K && left + x < N);
        As[ka][r] = from_a.x;
        As[ka + 1][r] = from_a.y;
        As[ka + 2][r] = from_a.z;
        As[ka + 3][r] = from_a.w;
        *reinterpret_cast<float4 *>(&Bs[kb][x]) = from_b;
        __syncthreads();
        for (int k = 0; k < DEPTH; k++) {
            const float4 column = four_at(&As[k][y], true), row = four_at(&Bs[k][x], true);
            const float a[] = {column.x, column.y, column.z, column.w},
                        b[] = {row.x, row.y, row.z, row.w};
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++)
                    sums[i][j] += a[i] * b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < EACH; i++)
        if (top + y + i < M && left + x < N)
            *reinterpret_cast<float4 *>(&C[(top + y + i) * N + left + x]) =
                make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}

static void launch(Gemm<float, float> g) {
    sgemm_float4<<<dim3(tiles(g.N, TILE), tiles(g.M, TILE)), THREADS>>>(g.A, g.B, g.C, g.M, g.N,
                                                                        g.K);
}

int main(int count, char **words) {
    return run_gemm<float, float>(count, words, launch, MULTIPLES_OF_4);
}
