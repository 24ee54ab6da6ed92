// 1014 rows are rounded up to 1024 threads, and the ten spare threads follow offsets that are not
// theirs.
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int ROWS = 1014, PADDED = 1024, COLS = 8;

__global__ void row_sums(const float *table, const long long *offsets, float *out, int rows) {
    TT_TRACE(out, rows);
    TT_INPUT(table, rows, COLS);
    TT_INPUT(offsets, rows);
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
    if (row >= rows)
        return;
#endif
    float sum = 0;
    for (int c = 0; c < COLS; c++)
        sum += table[offsets[row] + c]; // FAULT
    out[row] = sum;
}

int main() {
    std::vector<float> table(ROWS * COLS), out(ROWS, -1.0f);
    std::vector<long long> offsets(PADDED, 1LL << 42);
    for (int i = 0; i < ROWS * COLS; i++)
        table[i] = i % 11;
    for (int r = 0; r < ROWS; r++)
        offsets[r] = r * COLS;

    float *d_table, *d_out;
    long long *d_offsets;
    cudaMalloc(&d_table, table.size() * sizeof(float));
    cudaMalloc(&d_out, PADDED * sizeof(float));
    cudaMalloc(&d_offsets, PADDED * sizeof(long long));
    cudaMemcpy(d_table, table.data(), table.size() * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(d_offsets, offsets.data(), PADDED * sizeof(long long), cudaMemcpyHostToDevice);
    row_sums<<<PADDED / 256, 256>>>(d_table, d_offsets, d_out, ROWS);
    cudaError_t status =
        cudaMemcpy(out.data(), d_out, ROWS * sizeof(float), cudaMemcpyDeviceToHost);
    if (status != cudaSuccess)
        printf("error: %s\n", cudaGetErrorString(status));

    int wrong = 0, first = 0;
    for (int r = 0; r < ROWS; r++) {
        float want = 0;
        for (int c = 0; c < COLS; c++)
            want += table[r * COLS + c];
        if (out[r] != want && !wrong++)
            first = r;
    }
    printf("mismatches: %d\n", wrong);
    if (wrong)
        printf("first: %d got %g\n", first, out[first]);
}
