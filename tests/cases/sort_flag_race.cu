// Thread 0 clears the loop's flag while others may not have read it yet. Whether the sort then goes
// wrong is luck, and a printf changes the luck.
#include <cstdio>
#include <tigertail.h>
#include <vector>

constexpr int KEYS = 128, BLOCKS = 4;

__device__ void order_pair(int *keys, int left, int *swapped) {
    if (left + 1 < KEYS && keys[left] > keys[left + 1]) {
        int larger = keys[left];
        keys[left] = keys[left + 1];
        keys[left + 1] = larger;
        atomicOr(swapped, 1);
    }
}

__global__ void brick_sort(const int *in, int *out) {
    TT_TRACE(out, BLOCKS, KEYS);
    TT_INPUT(in, BLOCKS, KEYS);
    __shared__ int keys[KEYS];
    __shared__ int swapped;
    const int t = threadIdx.x;
    keys[t] = in[blockIdx.x * KEYS + t];
    bool again;
    do {
        if (t == 0)
            swapped = 0; // FAULT
        __syncthreads();
        order_pair(keys, 2 * t, &swapped);
        __syncthreads();
        order_pair(keys, 2 * t + 1, &swapped);
        __syncthreads();
        again = swapped; // FAULT
#ifdef FIXED
        __syncthreads();
#endif
    } while (again);
    out[blockIdx.x * KEYS + t] = keys[t];
}

int main() {
    std::vector<int> keys(BLOCKS * KEYS);
    for (int i = 0; i < BLOCKS * KEYS; i++)
        keys[i] = KEYS - 1 - i % KEYS;

    const size_t bytes = keys.size() * sizeof(int);
    int *in, *out;
    cudaMalloc(&in, bytes);
    cudaMalloc(&out, bytes);
    cudaMemcpy(in, keys.data(), bytes, cudaMemcpyHostToDevice);
    brick_sort<<<BLOCKS, KEYS>>>(in, out);
    cudaMemcpy(keys.data(), out, bytes, cudaMemcpyDeviceToHost);

    int wrong = 0, first = 0;
    for (int i = 0; i < BLOCKS * KEYS; i++)
        if (keys[i] != i % KEYS && !wrong++)
            first = i;
    printf("mismatches: %d\n", wrong);
    if (wrong)
        printf("first: %d,%d got %d want %d\n", first / KEYS, first % KEYS, keys[first],
               first % KEYS);
}
