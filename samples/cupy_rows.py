"""Row sums in a CuPy RawKernel, whose loop runs one step too far."""

import cupy

SOURCE = r"""
#if __has_include(<tigertail.h>)
#include <tigertail.h>
#else
#define TT_TRACE(...)
#define TT_INPUT(...)
#endif
extern "C" __global__ void row_sums(const float *table, float *out, int rows, int cols) {
    TT_TRACE(out, rows);
    TT_INPUT(table, rows, cols);
    float sum = 0;
    for (int col = 0; col <= cols; col++)
        sum += table[threadIdx.x * cols + col];
    out[threadIdx.x] = sum;
}
"""

table = cupy.ones((8, 16), dtype=cupy.float32)
out = cupy.empty(8, dtype=cupy.float32)
cupy.RawKernel(SOURCE, "row_sums")((1,), (8,), (table, out, cupy.int32(8), cupy.int32(16)))
print(out)
