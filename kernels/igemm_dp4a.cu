// Bytes are multiplied four at a time. A's come packed, and B's are gathered down a column.
#include "harness.cuh"

__global__ void igemm_dp4a(const signed char *A, const signed char *B, int *C, int M, int N,
                           int K) {
    TT_TRACE(C, M, N);
    TT_INPUT(A, M, K);
    TT_INPUT(B, K, N);
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M || col >= N)
        return;
    int sum = 0;
    for (int k = 0; k < K; k += 4) {
        const char4 a = *reinterpret_cast<const char4 *>(&A[row * K + k]);
        const signed char *b = &B[k * N + col];
        sum = __dp4a(a, make_char4(b[0], b[N], b[2 * N], b[3 * N]), sum);
    }
    C[row * N + col] = sum;
}

static void launch(Gemm<signed char, int> g) {
    igemm_dp4a<<<dim3(tiles(g.N, 16), tiles(g.M, 16)), dim3(16, 16)>>>(g.A, g.B, g.C, g.M, g.N,
                                                                       g.K);
}

int main(int count, char **words) {
    return run_gemm<signed char, int>(count, words, launch, MULTIPLES_OF_4);
}
