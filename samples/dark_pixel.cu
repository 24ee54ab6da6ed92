// Colours are divided by their brightness, two calls down and by way of a texture. One pixel is
// black.
#include <math.h>
#include <stdio.h>
#include <tigertail.h>

constexpr int PIXELS = 64;

__device__ __noinline__ float share(float part, const float *channels) {
    return part / (channels[0] + channels[1]);
}

__global__ void tint(cudaTextureObject_t image, const float2 *pixels, float2 *out) {
    TT_TRACE(out, PIXELS);
    TT_INPUT(pixels, PIXELS); // names the memory behind the texture
    const float2 pixel = tex1Dfetch<float2>(image, int(threadIdx.x));
    const float channels[] = {pixel.x, pixel.y};
    out[threadIdx.x] = make_float2(share(pixel.x, channels), share(pixel.y, channels));
}

int main() {
    float2 host[PIXELS], *pixels, *out;
    for (int i = 0; i < PIXELS; i++)
        host[i] = i == 41 ? make_float2(0, 0) : make_float2(float(i + 1), 3);
    cudaMalloc(&pixels, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(pixels, host, sizeof host, cudaMemcpyHostToDevice);
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {pixels, cudaCreateChannelDesc<float2>(), sizeof host};
    const cudaTextureDesc reading = {};
    cudaTextureObject_t image;
    cudaCreateTextureObject(&image, &resource, &reading, nullptr);
    tint<<<1, PIXELS>>>(image, pixels, out);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    float total = 0;
    for (const float2 &value : host)
        total += value.x + value.y;
    printf("total: %g\n", fabsf(total));
}
