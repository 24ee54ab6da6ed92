// Kernels whose faults show only in their values, and right ones that look like them. The argument
// picks one. A mark stands on the line that the first finding must blame. The optimiser leaves
// no instruction on a line that only sets a starting value, so there the mark is on the next code.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tigertail.h>

// The rows of `in` are: between -2 and 2; all negative; near 1000; and near -200.
constexpr int ROWS = 4, N = 384;
enum { MIXED, NEGATIVE, FAR, LOW };

#define KERNEL(name) __global__ void name(const float *in, const int *counts, float *out, int n)
#define DECLARE(which)                                                                             \
    TT_TRACE(out, N);                                                                              \
    TT_INPUT(in, ROWS, N);                                                                         \
    TT_INPUT(counts, N);                                                                           \
    const float *row = in + (which)*N;                                                             \
    const int t = int(threadIdx.x)

__device__ float warp_sum(float v) {
    for (int step = 16; step; step /= 2)
        v += __shfl_xor_sync(~0U, v, step);
    return v;
}

__device__ float strided_sum(const float *row, int n) {
    float sum = 0;
    for (int i = int(threadIdx.x); i < n; i += int(blockDim.x))
        sum += row[i];
    return sum;
}

// Values that are dropped.

KERNEL(odd_tree) {
    DECLARE(MIXED);
    __shared__ float parts[96];
    parts[t] = strided_sum(row, n);
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half; half /= 2) { // FAULT
        if (t < half)
            parts[t] += parts[t + half];
        __syncthreads();
    }
    if (!t)
        out[0] = parts[0];
}

KERNEL(unread_warp) {
    DECLARE(MIXED);
    __shared__ float parts[8];
    const int warps = n / 160; // FAULT
    const float sum = warp_sum(strided_sum(row, n));
    if (t % 32 == 0)
        parts[t / 32] = sum;
    __syncthreads();
    float total = 0;
    for (int i = 0; i < warps; i++) // FAULT
        total += parts[i];
    out[t] = row[t] / total;
}

KERNEL(few_groups) {
    DECLARE(MIXED);
    __shared__ float parts[32];
    const unsigned groups = blockDim.x / 64; // FAULT
    float sum = warp_sum(strided_sum(row, n));
    if (t % 32 == 0)
        parts[t / 32] = sum;
    __syncthreads();
    sum = 0;
    if (t % 32 <= groups)
        sum = parts[t % 32];
    out[t] = warp_sum(sum);
}

KERNEL(lanes_left_out) {
    DECLARE(MIXED);
    float sum = strided_sum(row, n);
    for (int step = 8; step; step /= 2)
        sum += __shfl_down_sync(~0U, sum, step); // FAULT
    if (!t)
        out[0] = sum;
}

KERNEL(doubles_as_words) {
    TT_TRACE(out, N);
    const double *wide = reinterpret_cast<const double *>(in);
    TT_INPUT(wide, 64);
    __shared__ __align__(16) double tile[64];
    const unsigned t = threadIdx.x;
    reinterpret_cast<uint4 *>(tile)[t] = reinterpret_cast<const uint4 *>(wide)[t];
    __syncthreads();
    for (unsigned half = blockDim.x; half > 1; half /= 2) { // FAULT
        if (t < half)
            tile[t] += tile[t + half];
        __syncthreads();
    }
    out[t] = float(tile[0]);
}

KERNEL(tree_stops_early) {
    DECLARE(MIXED);
    __shared__ float parts[64];
    parts[t] = fmaxf(row[t], row[t + 64]);
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 1; half /= 2) { // FAULT
        if (t < half)
            parts[t] = fmaxf(parts[t], parts[t + half]);
        __syncthreads();
    }
    out[t] = parts[0];
}

KERNEL(tiles_overwrite) {
    DECLARE(MIXED);
    for (int tile = 0; tile < n; tile += 32) {
        const float sum = warp_sum(row[tile + t] * row[tile + t]);
        if (!t)
            out[0] = sum; // FAULT
        __syncthreads();
    }
}

KERNEL(right_two_stages) {
    DECLARE(MIXED);
    __shared__ float parts[32];
    float sum = strided_sum(row, n - 7);
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(~0U, sum, step);
    if (t % 32 == 0)
        parts[t / 32] = sum;
    __syncthreads();
    sum = warp_sum(t < (blockDim.x + 31) / 32 ? parts[t] : 0);
    if (!t)
        out[0] = sum;
}

KERNEL(right_exclusive_scan) {
    DECLARE(MIXED);
    float sum = row[t];
    for (int step = 1; step < 32; step *= 2) {
        const float other = __shfl_up_sync(~0U, sum, step);
        if (t >= step)
            sum += other;
    }
    const float before = __shfl_up_sync(~0U, sum, 1);
    out[31 - t] = t ? before : 0;
}

KERNEL(right_sweeping_scan) {
    DECLARE(MIXED);
    __shared__ float sums[32];
    sums[t] = row[2 * t] + row[2 * t + 1];
    for (int reach = 1; reach < 32; reach *= 2) {
        __syncthreads();
        if ((t + 1) % (2 * reach) == 0)
            sums[t] += sums[t - reach];
    }
    if (t == 31)
        sums[t] = 0;
    for (int reach = 16; reach; reach /= 2) {
        __syncthreads();
        if ((t + 1) % (2 * reach) == 0) {
            const float left = sums[t - reach];
            sums[t - reach] = sums[t];
            sums[t] += left;
        }
    }
    __syncthreads();
    out[31 - t] = sums[t];
}

KERNEL(right_spare_groups) {
    DECLARE(MIXED);
    float sum = row[2 * t] + row[2 * t + 1];
    for (int step = 4; step; step /= 2)
        sum += __shfl_xor_sync(~0U, sum, step);
    if (t < n / 16)
        out[t] = sum;
}

KERNEL(right_masked_sum) {
    DECLARE(MIXED);
    float sum = 0;
    for (int i = t; i < n; i += 32) {
        const float x = row[i];
        sum += i < 50 && counts[i] % 2 ? x * x : 0;
    }
    out[t] = warp_sum(sum);
}

KERNEL(right_spare_rows) {
    DECLARE(threadIdx.x / 8);
    float sum = 0;
    for (int i = t % 8; i < n - 8; i += 8)
        sum += row[i];
    for (int step = 4; step; step /= 2)
        sum += __shfl_xor_sync(~0U, sum, step);
    if (t % 8 == 0 && t / 8 < n / 128)
        out[t / 8] = sum;
}

KERNEL(right_window) {
    DECLARE(MIXED);
    __shared__ float tile[80];
    for (int i = t; i < 80; i += 64)
        tile[i] = row[i];
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < n / 48; i++)
        sum += tile[t + i];
    __syncthreads();
    tile[t] = sum;
    __syncthreads();
    if (t < 40)
        out[t] = tile[t];
}

KERNEL(sum_restarts) {
    DECLARE(MIXED);
    __shared__ float tile[32];
    float sum;
#pragma unroll 1
    for (int start = 0; start < n; start += 32) {
        tile[t] = row[start + t];
        __syncthreads();
        sum = 0;
#pragma unroll 1
        for (int i = 0; i < n / 12; i++)
            sum += tile[i] * tile[i]; // FAULT
        __syncthreads();
    }
    out[t] = sum;
}

// Tests that are off by one.

KERNEL(guard_too_loose) {
    DECLARE(MIXED);
    const int i = N - t;
    if (i <= n) // FAULT
        out[t] = float(counts[i]);
}

KERNEL(loop_too_long) {
    DECLARE(LOW);
    float sum = 0;
    for (int i = t; i <= n; i += int(blockDim.x)) // FAULT
        sum += row[i];
    out[t] = sum;
}

KERNEL(writers_collide) {
    DECLARE(MIXED);
    __shared__ float tile[64];
    tile[t / 2] = row[t];
    out[t] = tile[t];
}

// In the last round no newer group is committed, so the wait doesn't cover the tile that is read.
KERNEL(last_tile_unawaited) {
    DECLARE(MIXED);
    __shared__ float tiles[2][32];
    float sum = 0;
#pragma unroll 1
    for (int tile = -1; tile < n / 64; tile++) {
        if (tile + 1 < n / 64) {
            const unsigned to = unsigned(__cvta_generic_to_shared(&tiles[(tile + 1) % 2][t]));
            asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;"
                         :
                         : "r"(to), "l"(row + (tile + 1) * 32 + t)
                         : "memory");
        }
        asm volatile("cp.async.wait_group 1;" ::: "memory"); // FAULT
        __syncthreads();
        if (tile >= 0)
            sum += tiles[tile % 2][31 - t];
        __syncthreads();
    }
    out[t] = sum;
}

// Corrections.

KERNEL(rescales_by_one) {
    DECLARE(MIXED);
    float peak = -INFINITY, total = 0;
    for (int i = 0; i < n; i++) {
        peak = fmaxf(peak, row[i]);
        const float old = peak;
        total = total * expf(old - peak) + expf(row[i] - peak); // FAULT
    }
    out[t] = expf(row[t] - peak) / total;
}

KERNEL(right_online_softmax) {
    DECLARE(MIXED);
    float peak = row[0], total = 0;
    for (int i = 0; i < n; i++) {
        const float old = peak;
        if (row[i] > peak)
            peak = row[i];
        total = total * expf(old - peak) + expf(row[i] - peak);
    }
    out[t] = expf(row[t] - peak) / total;
}

KERNEL(right_all_pairs) {
    DECLARE(MIXED);
    __shared__ float tile[32];
    tile[t] = row[t];
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 32; i++)
        sum += (tile[i] - tile[t]) * (tile[i] - tile[t]);
    out[t] = sum;
}

// Starting values.

KERNEL(maximum_from_zero) {
    DECLARE(NEGATIVE);
    float peak = 0;
    for (int i = 0; i < n; i++) // FAULT
        peak = fmaxf(peak, row[i]);
    out[t] = peak;
}

KERNEL(argmax_from_flt_min) {
    DECLARE(NEGATIVE);
    float peak = FLT_MIN;
    int best = 0;
    for (int i = 0; i < n; i++) {
        if (row[i] > peak) { // FAULT
            peak = row[i];
            best = i;
        }
    }
    out[t] = float(best);
}

KERNEL(padded_with_zero) {
    DECLARE(NEGATIVE);
    float peak = t < n / 16 ? row[t] : 0; // FAULT
    for (int step = 16; step; step /= 2)
        peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, step));
    out[t] = peak;
}

KERNEL(softmax_from_zero) {
    DECLARE(LOW);
    float peak = 0, total = 0;
    for (int i = 0; i < n; i++) // FAULT
        peak = fmaxf(peak, row[i]);
    for (int i = 0; i < n; i++)
        total += expf(row[i] - peak);
    out[t] = expf(row[t] - peak) / total;
}

KERNEL(sentinel_too_high) {
    DECLARE(LOW);
    float peak = -50, total = 0;
    for (int i = 0; i < n; i++) // FAULT
        peak = fmaxf(peak, row[i]);
    for (int i = 0; i < n; i++)
        total += expf(row[i] - peak);
    out[t] = total > 0 ? expf(row[t] - peak) / total : 0;
}

KERNEL(right_shift_of_zero) {
    DECLARE(NEGATIVE);
    float peak = 0, total = 0;
    for (int i = 0; i < n; i++)
        peak = fmaxf(peak, row[i]);
    for (int i = 0; i < n; i++)
        total += expf(row[i] - peak);
    out[t] = expf(row[t] - peak) / total;
}

KERNEL(right_relu_and_pool) {
    DECLARE(NEGATIVE);
    float before = -INFINITY, after = -INFINITY;
    for (int i = 0; i < n / 32; i++) {
        before = fmaxf(before, fmaxf(row[i], 0));
        after = fmaxf(after, row[i + 32]);
    }
    out[t] = before + fminf(fmaxf(after, 0), 6);
}

KERNEL(right_floor_of_scale) {
    DECLARE(MIXED);
    float peak = 1e-6F;
    for (int i = 0; i < n; i++)
        peak = fmaxf(peak, fabsf(row[i] * 1e-9F));
    out[t] = row[t] / peak;
}

// Rounding.

KERNEL(norm_in_bfloat16) {
    DECLARE(MIXED);
    nv_bfloat16 squares = 0;
    for (int i = 0; i < n; i++)
        squares += nv_bfloat16(row[i] * row[i]); // FAULT
    out[t] = row[t] * rsqrtf(float(squares) / float(n));
}

KERNEL(distance_cancels) {
    DECLARE(FAR);
    float left = 0, right = 0, cross = 0;
    for (int i = 0; i < n / 24; i++) {
        left += row[i] * row[i];
        right += row[i + 16] * row[i + 16];
        cross += row[i] * row[i + 16];
    }
    const float square = left + right - 2 * cross; // FAULT
    out[t] = sqrtf(fmaxf(square, 0));
}

KERNEL(one_less_cosine) {
    DECLARE(MIXED);
    const float angle = row[t] * 1e-3F;
    const float rise = 1 - cosf(angle); // FAULT
    out[t] = rise / (angle * angle);
}

KERNEL(angle_in_half) {
    DECLARE(MIXED);
    const float position = __half2float(__int2half_rn(n * 13 + 1 + t)); // FAULT
    out[t] = row[t] * cosf(position) - row[t + 1] * sinf(position);
}

KERNEL(square_underflows) {
    DECLARE(MIXED);
    float sum = 0;
    for (int i = 0; i < n; i++) {
        const half small = __float2half(row[i] * 5e-5F);
        sum += __half2float(small * small); // FAULT
    }
    out[t] = sqrtf(sum) * 1e4F;
}

KERNEL(exponentials_underflow) {
    DECLARE(LOW);
    const float e = expf(row[t]); // FAULT
    out[t] = e / warp_sum(e);
}

KERNEL(guarded_underflow) {
    DECLARE(LOW);
    float total = 0;
    for (int i = 0; i < n; i++)
        total += expf(row[i]); // FAULT
    out[t] = total > 0 ? expf(row[t]) / total : 0;
}

KERNEL(short_sum_wraps) {
    DECLARE(MIXED);
    short sum = 0;
    for (int i = 0; i < n; i++)
        sum += short(counts[i]); // FAULT
    out[t] = float(sum);
}

KERNEL(squares_wrap) {
    DECLARE(MIXED);
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += counts[i] * counts[i] * 64; // FAULT
    out[t] = float(sum);
}

KERNEL(right_wrapping_products) {
    DECLARE(MIXED);
    unsigned total = 0;
    for (int i = 0; i < n; i++)
        total += unsigned(counts[i]) * unsigned(counts[n - 1 - i]) * 4;
    out[0] = float(static_cast<unsigned short>(total));
}

template <bool MINDS_SIGN> __device__ void raise_to(float *peak, float value) {
    if (MINDS_SIGN && value < 0)
        atomicMin(reinterpret_cast<unsigned *>(peak), __float_as_uint(value));
    else
        atomicMax(reinterpret_cast<int *>(peak), __float_as_int(value)); // FAULT
}

template <bool MINDS_SIGN> KERNEL(maximum_of_bits) {
    DECLARE(NEGATIVE);
    if (t == 0)
        out[0] = row[N - 1];
    __syncthreads();
    raise_to<MINDS_SIGN>(out, row[t] * 2 + 0.5F);
}

KERNEL(right_peak_by_bits) {
    DECLARE(MIXED);
    float peak = 0;
    for (int i = t; i < n; i += 32)
        peak = fmaxf(peak, fabsf(row[i]));
    raise_to<true>(out, peak);
}

KERNEL(right_peak_by_loop) {
    DECLARE(MIXED);
    float peak = 0;
    for (int i = 0; i < n; i++)
        peak = fmaxf(peak, fabsf(row[i]));
    out[0] = peak;
}

KERNEL(product_overflows) {
    DECLARE(FAR);
    out[0] = expf((row[0] + 3e38F) * row[1]); // FAULT
}

KERNEL(next_turn_overwrites) {
    DECLARE(MIXED);
    __shared__ float parts[64];
    float total = 0;
#pragma unroll 1
    for (int first = 0; first < n; first += 64) {
        parts[t] = row[first + t]; // FAULT
        __syncthreads();
        if (t == 0)
            total += parts[40];
    }
    if (t == 0)
        out[0] = total;
}

__global__ void count_large(const int *counts, int *tallies) {
    atomicAdd(&tallies[counts[threadIdx.x] / 128], 1);
}

__global__ void shares_of(const int *tallies, float *out) {
    TT_TRACE(out, 8);
    out[threadIdx.x] = 1 / float(tallies[threadIdx.x] + 1);
}

KERNEL(right_hash) {
    DECLARE(MIXED);
    unsigned state = 1;
    for (int i = 0; i < n; i++)
        state = state * 31 + unsigned(counts[i]);
    out[t] = float(state);
}

KERNEL(right_two_pass_variance) {
    DECLARE(FAR);
    const float mean = warp_sum(strided_sum(row, n)) / float(n);
    float squares = 0;
    for (int i = t; i < n; i += 32)
        squares += (row[i] - mean) * (row[i] - mean);
    out[t] = (row[t] - mean) * rsqrtf(warp_sum(squares) / float(n));
}

KERNEL(right_gelu_tail) {
    DECLARE(NEGATIVE);
    const float x = row[t] * 0.1F - 4.6F;
    out[t] = 0.5F * x * (1 + tanhf(0.79788F * (x + 0.044715F * x * x * x)));
}

KERNEL(right_far_rotation) {
    DECLARE(MIXED);
    const float angle = float(n * 500) * powf(10000, float(t + 3) / -64);
    out[t] = row[t] * cosf(angle) - row[t + 1] * sinf(angle);
}

KERNEL(right_half_operands) {
    DECLARE(MIXED);
    float sum = 0;
    for (int i = 0; i < n - 1; i++)
        sum += float(nv_bfloat16(row[i] * 0.3F)) * float(nv_bfloat16(row[i + 1] * 0.7F));
    out[t] = sum;
}

// Outputs that several launches add to.

KERNEL(adds_atomically) {
    DECLARE(MIXED);
    atomicAdd(out, strided_sum(row, n));
}

KERNEL(adds_in_place) {
    DECLARE(MIXED);
    out[t] += strided_sum(row, n);
}

KERNEL(sets_bias) {
    DECLARE(FAR);
    out[t] = row[t];
}

#define ENTRY(name, threads)                                                                       \
    { #name, name, threads }
const struct {
    const char *name;
    void (*kernel)(const float *, const int *, float *, int);
    int threads;
} entries[] = {
    ENTRY(odd_tree, 96),
    ENTRY(unread_warp, 96),
    ENTRY(few_groups, 96),
    ENTRY(lanes_left_out, 32),
    ENTRY(doubles_as_words, 32),
    ENTRY(tree_stops_early, 64),
    ENTRY(tiles_overwrite, 32),
    ENTRY(sum_restarts, 32),
    ENTRY(guard_too_loose, 32),
    ENTRY(loop_too_long, 32),
    ENTRY(right_two_stages, 96),
    ENTRY(right_exclusive_scan, 32),
    ENTRY(right_sweeping_scan, 32),
    ENTRY(right_spare_groups, 32),
    ENTRY(right_far_rotation, 1),
    ENTRY(right_masked_sum, 32),
    ENTRY(right_spare_rows, 32),
    ENTRY(right_window, 64),
    ENTRY(rescales_by_one, 1),
    ENTRY(right_online_softmax, 1),
    ENTRY(right_all_pairs, 32),
    ENTRY(maximum_from_zero, 1),
    ENTRY(argmax_from_flt_min, 1),
    ENTRY(padded_with_zero, 32),
    ENTRY(softmax_from_zero, 1),
    ENTRY(right_shift_of_zero, 1),
    ENTRY(right_relu_and_pool, 1),
    ENTRY(right_floor_of_scale, 1),
    ENTRY(norm_in_bfloat16, 1),
    ENTRY(distance_cancels, 1),
    ENTRY(one_less_cosine, 1),
    ENTRY(angle_in_half, 1),
    ENTRY(square_underflows, 1),
    ENTRY(exponentials_underflow, 32),
    ENTRY(guarded_underflow, 1),
    ENTRY(sentinel_too_high, 1),
    ENTRY(writers_collide, 64),
    ENTRY(last_tile_unawaited, 32),
    ENTRY(short_sum_wraps, 1),
    ENTRY(squares_wrap, 1),
    ENTRY(right_hash, 1),
    ENTRY(right_wrapping_products, 1),
    ENTRY(right_peak_by_bits, 32),
    ENTRY(right_peak_by_loop, 1),
    ENTRY(product_overflows, 1),
    ENTRY(next_turn_overwrites, 64),
    {"maximum_of_bits", maximum_of_bits<false>, 32},
    {"right_maximum_of_bits", maximum_of_bits<true>, 32},
    ENTRY(right_two_pass_variance, 32),
    ENTRY(right_gelu_tail, 1),
    ENTRY(right_half_operands, 1),
};

static void launch_twice(const char *name, const float *in, const int *counts, float *out) {
    if (!strcmp(name, "never_cleared"))
        for (int batch = 0; batch < 2; batch++)
            adds_atomically<<<1, 32>>>(in, counts, out, N); // FAULT launch
    if (!strcmp(name, "right_chunks"))
        for (int chunk = 0; chunk < 2; chunk++)
            adds_atomically<<<1, 32>>>(in + chunk * N, counts, out, N);
    if (!strcmp(name, "cleared_in_part")) {
        sets_bias<<<1, 32>>>(in, counts, out, N);
        cudaMemset(out, 0, 32); // FAULT memset
        adds_in_place<<<1, 32>>>(in, counts, out, N);
    }
    if (!strcmp(name, "tallies_in_part")) {
        int *tallies;
        cudaMalloc(&tallies, 8 * sizeof(int));
        cudaMemset(tallies, 0, 8 * sizeof(int));
        count_large<<<1, 64>>>(counts, tallies);
        cudaMemset(tallies, 0, 8); // FAULT memset
        count_large<<<1, 64>>>(counts, tallies);
        shares_of<<<1, 8>>>(tallies, out);
    }
    if (!strcmp(name, "copy_of_nothing")) {
        float *first, *second;
        cudaMalloc(&first, sizeof(float) * ROWS * N);
        cudaMalloc(&second, sizeof(float) * ROWS * N);
        cudaMemcpy(second, first, sizeof(float) * ROWS * N, cudaMemcpyDefault); // FAULT copy
        adds_in_place<<<1, 32>>>(second, counts, out, N);
    }
    if (!strcmp(name, "warmed_up")) {
        adds_in_place<<<1, 32>>>(in, counts, out, N);
        adds_in_place<<<1, 32>>>(in, counts, out, N); // FAULT launch
    }
    if (!strcmp(name, "right_cleared")) {
        adds_atomically<<<1, 32>>>(in, counts, out, N);
        cudaMemset(out, 0, sizeof(float) * N);
        adds_atomically<<<1, 32>>>(in, counts, out, N);
    }
    if (!strcmp(name, "right_onto_bias")) {
        sets_bias<<<1, 32>>>(in, counts, out, N);
        adds_atomically<<<1, 32>>>(in, counts, out, N);
    }
    if (!strcmp(name, "right_accumulation"))
        for (int batch = 0; batch < 2; batch++)
            adds_in_place<<<1, 32>>>(in + batch * N, counts, out, N);
}

int main(int count, char **words) {
    static float host[ROWS + 1][N];
    static int host_counts[N];
    unsigned state = 7;
    for (int i = 0; i < N; i++) {
        state = state * 1664525U + 1013904223U;
        const float x = (float(state >> 20) - 2047.5F) / 1024;
        host[MIXED][i] = x;
        host[NEGATIVE][i] = x - 3;
        host[FAR][i] = x + 1000;
        host[LOW][i] = x - 200;
        host_counts[i] = int(state >> 22);
    }

    float *in, *out;
    int *counts;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&counts, sizeof host_counts);
    cudaMalloc(&out, sizeof(float) * N);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemcpy(counts, host_counts, sizeof host_counts, cudaMemcpyHostToDevice);
    cudaMemset(out, 0, sizeof(float) * N);

    const char *name = count > 1 ? words[1] : "";
    launch_twice(name, in, counts, out);
    for (const auto &entry : entries)
        if (!strcmp(name, entry.name))
            entry.kernel<<<1, entry.threads>>>(in, counts, out, N);
    printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
