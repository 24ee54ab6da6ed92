// An embedding lookup in which one token, far from block 0, is outside the vocabulary.
#include <stdio.h>
#include <stdlib.h>
#include <tigertail.h>

constexpr int VOCABULARY = 100, TOKENS = 1024, THREADS = 128;

__device__ __noinline__ float look_up(const float *table, int token) {
    TT_ASSERT(token < VOCABULARY, "token %d is outside the vocabulary", token);
    return token < VOCABULARY ? table[token] : 0;
}

__global__ void embed(const int *tokens, const float *table, float *out, int shift) {
    TT_TRACE(out, TOKENS);
    TT_INPUT(tokens, TOKENS);
    __shared__ float values[THREADS];
    const int i = blockIdx.x * THREADS + threadIdx.x, token = tokens[i] + shift;
    TT_VALUE("token", token);
    values[threadIdx.x] = look_up(table, token);
    __syncthreads(); // a thread that assert() had stopped would never come here
    out[i] = values[threadIdx.x] + values[THREADS - 1 - threadIdx.x];
}

int main(int count, char **words) {
    int *tokens;
    float *table, *out;
    cudaMallocManaged(&tokens, TOKENS * sizeof *tokens);
    cudaMallocManaged(&table, VOCABULARY * sizeof *table);
    cudaMallocManaged(&out, TOKENS * sizeof *out);
    for (int i = 0; i < TOKENS; i++) {
        tokens[i] = i == 700 ? VOCABULARY - 1 : i % 50;
        table[i % VOCABULARY] = 1;
    }
    embed<<<TOKENS / THREADS, THREADS>>>(tokens, table, out, 0);
    embed<<<TOKENS / THREADS, THREADS>>>(tokens, table, out,
                                         count > 1 ? int(strtol(words[1], nullptr, 10)) : 1);
    printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
