// Kernels on complex numbers, bfloat16, 4-bit integers and structs.

__kernel void conjugate_forgotten(__global const float2 *a, __global const float2 *b,
                                  __global float2 *dst, int W) {
    float2 total = 0.0f;
    for (int x = 0; x < W; ++x) {
        float2 p = a[get_global_id(0) * W + x], q = b[x];
#ifndef FAULT
        q.y = -q.y;
#endif
        total += (float2)(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x);
    }
    dst[get_global_id(0)] = total;
}

__kernel void imaginary_part_unwritten(__global const float *src, __global float *dst) {
    int x = get_global_id(0);
    dst[2 * x] = cos(src[x]);
#ifndef FAULT
    dst[2 * x + 1] = sin(src[x]);
#endif
}

__kernel void bfloat16_truncated(__global const ushort *a, __global const ushort *b,
                                 __global ushort *dst) {
    int x = get_global_id(0);
    float product = as_float((uint)a[x] << 16) * as_float((uint)b[x] << 16) + 0.3f;
    uint word = as_uint(product);
#ifndef FAULT
    word += isnan(product) ? 0 : 0x7fff + (word >> 16 & 1);
#endif
    dst[x] = word >> 16;
}

__kernel void nibble_sign_lost(__global const uchar *src, __global int *dst) {
    int x = get_global_id(0), nibble = src[x / 2] >> (x % 2 * 4) & 15;
#ifdef FAULT
    dst[x] = nibble > 8 ? nibble - 16 : nibble;
#else
    dst[x] = nibble >= 8 ? nibble - 16 : nibble;
#endif
}

__kernel void nibbles_added_to_old(__global const uchar *src, __global uchar *dst, int W) {
    int x = get_global_id(0);
    uchar pair = src[2 * x] >> 4 | (2 * x + 1 < W ? src[2 * x + 1] & 0xf0 : 0);
#ifdef FAULT
    dst[x] |= pair;
#else
    dst[x] = pair;
#endif
}

__kernel void odd_nibble_summed(__global const uchar *src, __global int *dst, int W) {
    int total = 0;
#ifdef FAULT
    W += W % 2;
#endif
    for (int x = 0; x < W; ++x) total += src[x / 2] >> (x % 2 * 4) & 15;
    *dst = total;
}

typedef struct {
    float scale;
    char weights[6];  // and two bytes of padding
} Block;

__kernel void neighbours_scale(__global const Block *src, __global float *dst) {
    int x = get_global_id(0);
#ifdef FAULT
    dst[x] = src[(x + 1) / 6].scale * src[x / 6].weights[x % 6];
#else
    dst[x] = src[x / 6].scale * src[x / 6].weights[x % 6];
#endif
}

__kernel void reads_struct_padding(__global const Block *src, __global int *dst) {
    __global const char *weights = src[get_global_id(0)].weights;
    int total = 0;
#ifdef FAULT
    for (int at = 0; at < 7; ++at)
#else
    for (int at = 0; at < 6; ++at)
#endif
        total += weights[at];
    dst[get_global_id(0)] = total;
}

__kernel void quantiser_truncates(__global const float *src, __global Block *dst) {
    __global const float *values = src + get_global_id(0) * 6;
    float peak = 0.0f;
    for (int at = 0; at < 6; ++at) peak = fmax(peak, fabs(values[at]));
    Block block = {peak / 127.0f};
    for (int at = 0; at < 6; ++at) {
        float steps = peak > 0.0f ? values[at] / block.scale : 0.0f;
#ifdef FAULT
        block.weights[at] = (char)steps;
#else
        block.weights[at] = (char)rint(steps);
#endif
    }
    dst[get_global_id(0)] = block;
}
