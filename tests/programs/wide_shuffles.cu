// Warps that pass on values of 64 bits, which a shuffle moves in two halves. The arguments are a
// kernel and a type: double or long. Each block has one warp, and one row of the input.
#include <string.h>
#include <tigertail.h>

constexpr int ROWS = 4, N = 64, WARP = 32;
constexpr unsigned ALL = ~0U;

#define KERNEL(name) template <class T> __global__ void name(const T *in, T *out)
#define DECLARE                                                                                    \
    TT_TRACE(out, ROWS);                                                                           \
    TT_INPUT(in, ROWS, N);                                                                         \
    const T *row = in + size_t(blockIdx.x) * N;                                                    \
    const int lane = int(threadIdx.x)

KERNEL(naive) {
    DECLARE;
    T sum = 0;
    for (int i = 0; i < N; i++)
        sum += row[i];
    if (!lane)
        out[blockIdx.x] = sum;
}

KERNEL(ladder) {
    DECLARE;
    T sum = row[lane] + row[lane + WARP];
    for (int step = WARP / 2; step; step /= 2)
        sum += __shfl_down_sync(ALL, sum, step);
    if (!lane)
        out[blockIdx.x] = sum;
}

KERNEL(scan) {
    DECLARE;
    T sum = row[lane] + row[lane + WARP];
    for (int step = 1; step < WARP; step *= 2) {
        const T before = __shfl_up_sync(ALL, sum, step);
        if (lane >= step)
            sum += before;
    }
    if (lane == WARP - 1)
        out[blockIdx.x] = sum;
}

KERNEL(broadcast) {
    DECLARE;
    const T own = row[lane];
    T sum = 0;
    for (int i = 0; i < WARP; i++)
        sum += __shfl_sync(ALL, own, i) + row[i + WARP];
    if (!lane)
        out[blockIdx.x] = sum;
}

KERNEL(short_ladder) {
    DECLARE;
    T sum = row[lane] + row[lane + WARP];
    for (int step = WARP / 4; step; step /= 2)
        sum += __shfl_down_sync(ALL, sum, step); // FAULT
    if (!lane)
        out[blockIdx.x] = sum;
}

template <class T> static bool launch(const char *name) {
    const struct {
        const char *name;
        void (*kernel)(const T *, T *);
    } entries[] = {{"naive", naive},
                   {"ladder", ladder},
                   {"scan", scan},
                   {"broadcast", broadcast},
                   {"short_ladder", short_ladder}};

    T *in;
    T *out;
    cudaMallocManaged(&in, sizeof *in * ROWS * N);
    cudaMallocManaged(&out, sizeof *out * ROWS);
    for (int i = 0; i < ROWS * N; i++)
        in[i] = T(i * i % 97 + 1) * T(3000000019); // so that both halves matter, and sums carry

    for (const auto &entry : entries)
        if (!strcmp(name, entry.name))
            entry.kernel<<<ROWS, WARP>>>(in, out);
    return cudaDeviceSynchronize() == cudaSuccess;
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    const bool is_double = !strcmp(words[2], "double");
    return !(is_double ? launch<double>(words[1]) : launch<long long>(words[1]));
}
