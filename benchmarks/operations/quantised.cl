// Eight-bit arithmetic. FAULT 0 is correct; 1 and 2 each select a bug.

// Rounds halves to even, then adds the zero point and saturates.
__kernel void quantise(__global const float *x, __global uchar *q, int n, float scale, int zero) {
    int i = get_global_id(0);
    if (i >= n) return;
#if FAULT == 1  // Halves are rounded away from zero.
    float level = round(x[i] / scale);
#else
    float level = rint(x[i] / scale);
#endif
#if FAULT == 2  // Saturation comes before the zero point, whose addition can wrap.
    q[i] = convert_char_sat(level) + zero;
#else
    q[i] = convert_uchar_sat(level + zero);
#endif
}

// A scale and a zero point for each row.
__kernel void dequantise(__global const char *q, __global const float *scale,
                         __global const char *zero, __global float *y, int cols) {
    int col = get_global_id(0) * 4, row = get_global_id(1), base = row * cols;
    if (col + 4 <= cols) {
#if FAULT == 1  // The vector subtraction is done in eight bits and wraps.
        float4 level = convert_float4(vload4(0, q + base + col) - (char4)zero[row]);
#else
        float4 level = convert_float4(convert_int4(vload4(0, q + base + col)) - (int)zero[row]);
#endif
        vstore4(level * scale[row], 0, y + base + col);
        return;
    }
    for (; col < cols; col++) {
#if FAULT == 2  // The tail takes off the zero point after scaling.
        y[base + col] = q[base + col] * scale[row] - zero[row];
#else
        y[base + col] = (q[base + col] - zero[row]) * scale[row];
#endif
    }
}

// c = (a - zero_a) * transpose(b - zero_b), with the zero points applied afterwards.
__kernel void integer_gemm(__global const uchar *a, __global const char *b, __global int *c,
                           int n, int k, int zero_a, int zero_b) {
    int col = get_global_id(0), row = get_global_id(1), sum = 0, sum_a = 0, sum_b = 0;
    for (int i = 0; i < k; i += 2) {
        bool pair = i + 1 < k;
        int a0 = a[row * k + i], a1 = pair ? a[row * k + i + 1] : 0;
        int b0 = b[col * k + i], b1 = pair ? b[col * k + i + 1] : 0;
#if FAULT == 1  // Pairs of products are added in sixteen bits, which saturates.
        sum += add_sat((short)(a0 * b0), (short)(a1 * b1));
#else
        sum += a0 * b0 + a1 * b1;
#endif
        sum_a += a0 + a1;
        sum_b += b0 + b1;
    }
#if FAULT == 2  // The constant term uses the depth rounded up to whole pairs.
    int depth = (k + 1) & ~1;
#else
    int depth = k;
#endif
    c[row * n + col] = sum - zero_b * sum_a - zero_a * sum_b + depth * zero_a * zero_b;
}

// Scales by a Q31 multiplier and a right shift; halves round away from zero.
__kernel void requantise(__global const int *acc, __global char *q, int n, int multiplier,
                         int shift, int zero) {
    int i = get_global_id(0);
    if (i >= n) return;
    long product = (long)acc[i] * multiplier, nudge = 1L << (30 + shift);
#if FAULT == 1  // The nudge is negated for negative values, although the shift already floors.
    int level = (product + (product < 0 ? -nudge : nudge)) >> (31 + shift);
#else
    int level = (product + nudge - (product < 0)) >> (31 + shift);
#endif
#if FAULT == 2  // The clamp is the symmetric one, which leaves out -128.
    q[i] = clamp(level + zero, -127, 127);
#else
    q[i] = clamp(level + zero, -128, 127);
#endif
}

// The gains are ratios of scales in 16.16 fixed point.
__kernel void quantised_add(__global const uchar *a, __global const uchar *b, __global uchar *y,
                            int n, int zero_a, int zero_b, int zero_y, int gain_a, int gain_b) {
    int i = get_global_id(0) * 8;
    if (i + 8 <= n) {
        int8 p = (convert_int8(vload8(0, a + i)) - zero_a) * gain_a;
        int8 q = (convert_int8(vload8(0, b + i)) - zero_b) * gain_b;
#if FAULT == 1  // Each operand is rounded before the addition.
        int8 level = ((p + 32768) >> 16) + ((q + 32768) >> 16);
#else
        int8 level = (p + q + 32768) >> 16;
#endif
        vstore8(convert_uchar8_sat(level + zero_y), 0, y + i);
        return;
    }
    for (; i < n; i++) {
        int level = ((a[i] - zero_a) * gain_a + (b[i] - zero_b) * gain_b + 32768) >> 16;
#if FAULT == 2  // The tail does not saturate.
        y[i] = convert_uchar(level + zero_y);
#else
        y[i] = convert_uchar_sat(level + zero_y);
#endif
    }
}

// Weights come in blocks of 32 that share a half-precision scale.
__kernel void block_gemv(__global const char *weight, __global const half *scales,
                         __global const float *x, __global float *y, int k) {
    __local float part[16];
    int lid = get_local_id(0), row = get_group_id(0), blocks = k / 32;
#if FAULT == 1  // Blocks left over after the last full round are dropped.
    int end = blocks / 16 * 16;
#else
    int end = blocks;
#endif
    float sum = 0.0f;
    for (int b = lid; b < end; b += 16) {
        float inner = 0.0f;
        for (int j = 0; j < 8; j++) {
            inner += dot(convert_float4(vload4(b * 8 + j, weight + row * k)), vload4(b * 8 + j, x));
        }
#if FAULT == 2  // The scale's index does not advance with the loop.
        sum = fma(inner, vload_half(row * blocks + lid, scales), sum);
#else
        sum = fma(inner, vload_half(row * blocks + b, scales), sum);
#endif
    }
    part[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid != 0) return;
    for (int i = 1; i < 16; i++) sum += part[i];
    y[row] = sum;
}

// Global average pooling, channels last; halves round away from zero.
__kernel void quantised_pool(__global const char *x, __global char *y, int pixels, int c) {
    int ch = get_global_id(0);
    if (ch >= c) return;
#if FAULT == 1  // The accumulator has sixteen bits.
    short sum = 0;
#else
    int sum = 0;
#endif
    for (int p = 0; p < pixels; p++) sum += x[p * c + ch];
#if FAULT == 2  // The rounding term ignores the sign.
    y[ch] = (sum + pixels / 2) / pixels;
#else
    y[ch] = (sum + (sum < 0 ? -(pixels / 2) : pixels / 2)) / pixels;
#endif
}

// Depthwise 3 x 3 with padding 1, into 32-bit accumulators.
__kernel void quantised_conv(__global const uchar *x, __global const char *weight,
                             __global const short *bias, __global int *y, int h, int w, int zero) {
    int ox = get_global_id(0), oy = get_global_id(1), ch = get_global_id(2), sum = bias[ch];
    for (int t = 0; t < 9; t++) {
        int iy = oy + t / 3 - 1, ix = ox + t % 3 - 1;
        bool inside = iy >= 0 && iy < h && ix >= 0 && ix < w;
#if FAULT == 1  // Padding holds zero instead of the zero point.
        int level = inside ? x[(ch * h + iy) * w + ix] : 0;
#else
        int level = inside ? x[(ch * h + iy) * w + ix] : zero;
#endif
#if FAULT == 2  // The centred value is narrowed to a signed byte.
        sum = mad24((int)(char)(level - zero), (int)weight[ch * 9 + t], sum);
#else
        sum = mad24(level - zero, (int)weight[ch * 9 + t], sum);
#endif
    }
    y[(ch * h + oy) * w + ox] = sum;
}
