// Resizing, filters, colour and pooling. FAULT 0 is correct; 1 and 2 each select a bug.

// Half-pixel centres. Coordinates are worked out in integers, so they do not drift.
float bilinear_tap(int out, int size, int count, int *low, int *high) {
    int at = (2 * out + 1) * size - count;
#if FAULT != 1  // Fault 1: a negative coordinate is not clamped, so the edge is extrapolated.
    at = max(at, 0);
#endif
    *low = at / (2 * count);
#if FAULT == 2  // The neighbour is clamped to the output's size.
    *high = min(*low + 1, count - 1);
#else
    *high = min(*low + 1, size - 1);
#endif
    return (float)(at % (2 * count)) / (2 * count);
}

__kernel void resize_bilinear(__global const float *src, __global float *dst, int h, int w,
                              int oh, int ow) {
    int x = get_global_id(0), y = get_global_id(1), x0, x1, y0, y1;
    if (x >= ow || y >= oh) return;
    float fx = bilinear_tap(x, w, ow, &x0, &x1), fy = bilinear_tap(y, h, oh, &y0, &y1);
    float top = (1.0f - fx) * src[y0 * w + x0] + fx * src[y0 * w + x1];
    float bottom = (1.0f - fx) * src[y1 * w + x0] + fx * src[y1 * w + x1];
    dst[y * ow + x] = (1.0f - fy) * top + fy * bottom;
}

// Packed RGB.
__kernel void resize_nearest(__global const uchar *src, __global uchar *dst, int h, int w, int oh,
                             int ow, int pitch) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= ow || y >= oh) return;
#if FAULT == 1  // A truncated 16.16 step falls short of exact pixel boundaries.
    int sx = x * ((w << 16) / ow) >> 16, sy = y * ((h << 16) / oh) >> 16;
#else
    int sx = x * w / ow, sy = y * h / oh;
#endif
#if FAULT == 2  // A pixel of three bytes is fetched and stored as four.
    vstore4(vload4(0, src + sy * pitch + sx * 3), 0, dst + (y * ow + x) * 3);
#else
    vstore3(vload3(sx, src + sy * pitch), y * ow + x, dst);
#endif
}

int mirror(int i, int size) {
#if FAULT == 1  // The far edge repeats its last pixel in the reflection.
    return clamp(i >= size ? 2 * size - 1 - i : (int)abs(i), 0, size - 1);
#else
    return clamp(i >= size ? 2 * size - 2 - i : (int)abs(i), 0, size - 1);
#endif
}

// 5 x 5 binomial, in groups of 8 x 8.
__kernel void gaussian_blur(__global const float *src, __global float *dst, int h, int w) {
    __local float tile[12][12];
    const float taps[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
    int lx = get_local_id(0), ly = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
#if FAULT == 2  // Work-items outside the image skip their share of the tile.
    bool loads = x < w && y < h;
#else
    bool loads = true;
#endif
    for (int i = ly * 8 + lx; loads && i < 144; i += 64) {
        int sy = mirror(y - ly + i / 12 - 2, h), sx = mirror(x - lx + i % 12 - 2, w);
        tile[i / 12][i % 12] = src[sy * w + sx];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x >= w || y >= h) return;
    float sum = 0.0f;
    for (int i = 0; i < 5; i++) {
        float line = 0.0f;
        for (int j = 0; j < 5; j++) line = fma(taps[j], tile[ly + i][lx + j], line);
        sum = fma(taps[i], line, sum);
    }
    dst[y * w + x] = sum;
}

// BT.601 with limited range, in fixed point.
__kernel void nv12_to_rgb(__global const uchar *luma, __global const uchar *chroma,
                          __global uchar *rgb, int w) {
    int x = get_global_id(0), y = get_global_id(1);
    int2 uv = convert_int2(vload2(x / 2, chroma + y / 2 * w)) - 128;
#if FAULT == 1  // The black level is taken off in eight bits, so darker pixels wrap.
    uchar level = luma[y * w + x] - 16;
#else
    int level = luma[y * w + x] - 16;
#endif
    int3 sum = 298 * level + (int3)(409 * uv.y, -100 * uv.x - 208 * uv.y, 516 * uv.x);
#if FAULT == 2  // Only the top of the range is clamped.
    vstore3(convert_uchar3(min((sum + 128) >> 8, 255)), y * w + x, rgb);
#else
    vstore3(convert_uchar3_sat((sum + 128) >> 8), y * w + x, rgb);
#endif
}

// 3 x 3, stride 2, padding 1.
__kernel void max_pool(__global const half *x, __global half *y, int h, int w) {
    int ox = get_global_id(0), oy = get_global_id(1), ch = get_global_id(2);
#if FAULT == 1  // The output's width is rounded down.
    int oh = (h + 1) / 2, ow = w / 2;
#else
    int oh = (h + 1) / 2, ow = (w + 1) / 2;
#endif
    float best = -INFINITY;
    for (int iy = 2 * oy - 1; iy <= 2 * oy + 1; iy++) {
        for (int ix = 2 * ox - 1; ix <= 2 * ox + 1; ix++) {
            bool inside = iy >= 0 && iy < h && ix >= 0 && ix < w;
#if FAULT == 2  // Padding counts as zero.
            best = fmax(best, inside ? vload_half((ch * h + iy) * w + ix, x) : 0.0f);
#else
            if (inside) best = fmax(best, vload_half((ch * h + iy) * w + ix, x));
#endif
        }
    }
    vstore_half(best, (ch * oh + oy) * ow + ox, y);
}

// Padding is left out of the count.
__kernel void average_pool(__global const float *x, __global float *y, int h, int w, int size,
                           int stride, int pad) {
    int ox = get_global_id(0), oy = get_global_id(1), ch = get_global_id(2);
    int x0 = ox * stride - pad, y0 = oy * stride - pad;
#if FAULT == 1  // The window's end is worked out from its clamped start.
    int x1 = min(max(x0, 0) + size, w), y1 = min(max(y0, 0) + size, h);
#else
    int x1 = min(x0 + size, w), y1 = min(y0 + size, h);
#endif
    x0 = max(x0, 0);
    y0 = max(y0, 0);
    float sum = 0.0f;
    for (int iy = y0; iy < y1; iy++) {
        for (int ix = x0; ix < x1; ix++) sum += x[(ch * h + iy) * w + ix];
    }
#if FAULT == 2  // The count ignores clipping at the right and the bottom.
    int count = (ox * stride - pad + size - x0) * (oy * stride - pad + size - y0);
#else
    int count = (x1 - x0) * (y1 - y0);
#endif
    y[(ch * get_global_size(1) + oy) * get_global_size(0) + ox] = sum * (1.0f / count);
}

// The gradient's magnitude; edges repeat.
__kernel void sobel(__global const uchar *src, __global float *dst, int h, int w, int pitch) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
#if FAULT == 1  // The right neighbour is clamped to the pitch instead of the width.
    int l = max(x - 1, 0), r = min(x + 1, pitch - 1);
#else
    int l = max(x - 1, 0), r = min(x + 1, w - 1);
#endif
    __global const uchar *up = src + max(y - 1, 0) * pitch, *mid = src + y * pitch;
    __global const uchar *down = src + min(y + 1, h - 1) * pitch;
    int gx = up[r] - up[l] + 2 * (mid[r] - mid[l]) + down[r] - down[l];
    int gy = down[l] - up[l] + 2 * (down[x] - up[x]) + down[r] - up[r];
#if FAULT == 2  // The squared magnitude is held in sixteen bits.
    ushort squared = gx * gx + gy * gy;
#else
    int squared = gx * gx + gy * gy;
#endif
    dst[y * w + x] = sqrt((float)squared);
}

// Source-over with straight alpha, in place.
__kernel void composite(__global const float4 *top, __global float4 *bottom, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    float4 s = top[i], d = bottom[i];
    float back = d.w * (1.0f - s.w), alpha = s.w + back;
#if FAULT == 1  // The backdrop's colour is weighted as if it were opaque.
    float3 colour = s.xyz * s.w + d.xyz * (1.0f - s.w);
#else
    float3 colour = s.xyz * s.w + d.xyz * back;
#endif
#if FAULT == 2  // Two transparent pixels divide zero by zero.
    bottom[i] = (float4)(colour / alpha, alpha);
#else
    bottom[i] = (float4)(colour / (alpha > 0.0f ? alpha : 1.0f), alpha);
#endif
}
