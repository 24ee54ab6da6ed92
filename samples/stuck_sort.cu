// An odd-even sort that sometimes hangs, and works once a printf is added. Thread 0 clears the
// loop's flag while other warps have yet to read it, so those leave early, and then wait for ever
// for a result that the rest never finish. -DFIXED mends it.
#include <stdio.h>

constexpr int KEYS = 128;

__device__ void order_pair(int *keys, int left, int *has_swapped) {
    if (left + 1 < KEYS && keys[left] > keys[left + 1]) {
        const int larger = keys[left];
        keys[left] = keys[left + 1];
        keys[left + 1] = larger;
        atomicExch(has_swapped, 1);
    }
}

__global__ void sort(int patience) {
    __shared__ int keys[KEYS], has_swapped, finished;
    const int t = threadIdx.x;
    keys[t] = KEYS - t;
    if (t == 0)
        finished = 0;
    bool goes_on;
    do {
        if (t == 0)
            has_swapped = 0;
        __syncthreads();
        order_pair(keys, 2 * t, &has_swapped);
        __syncthreads();
        order_pair(keys, 2 * t + 1, &has_swapped);
        __syncthreads();
        goes_on = has_swapped;
#ifdef FIXED
        __syncthreads();
#endif
    } while (goes_on);
    atomicAdd(&finished, 1);
    for (const long long start = clock64();
         atomicAdd(&finished, 0) < KEYS && clock64() - start < patience * 1000000000LL;)
        continue;
}

int main() {
    sort<<<1, KEYS>>>(8); // it gives up after some seconds, so that no GPU is left spinning
    printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
