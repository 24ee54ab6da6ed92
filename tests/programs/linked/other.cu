// See main.cu.
#include <tigertail.h>

__device__ float bias = 100;

__device__ float scaled(const float *values, int i) {
    TT_VALUE("index", i);
    return 3 * values[i];
}
