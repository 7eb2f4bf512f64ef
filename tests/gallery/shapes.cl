// Faults whose wrong values form a pattern that a diagnosis can name. Tensors are [N, H, W].

#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define B ((int)get_global_id(2))
#define AT(b, y, x) (((b) * H + (y)) * W + (x))
#define HERE AT(B, Y, X)
#define ARGUMENTS __global const float *src, __global float *dst, int H, int W

__kernel void tail_columns_wrong(ARGUMENTS) {
    float bias = 1.0f;
#ifdef FAULT
    if (X >= W / 4 * 4) bias = 0.0f;
#endif
    dst[HERE] = src[HERE] * src[HERE] + bias;
}

// A 3x3 box sum that should see zeros outside the plane.
__kernel void border_wrong(ARGUMENTS) {
    float sum = 0.0f;
    for (int y = Y - 1; y <= Y + 1; ++y) {
        for (int x = X - 1; x <= X + 1; ++x) {
#ifndef FAULT
            if (y < 0 || y >= H || x < 0 || x >= W) continue;
#endif
            sum += src[AT(B, clamp(y, 0, H - 1), clamp(x, 0, W - 1))];
        }
    }
    dst[HERE] = sum;
}

__kernel void later_batches_wrong(ARGUMENTS) {
#ifdef FAULT
    dst[HERE] = src[AT(0, Y, X)] + 1.0f;
#else
    dst[HERE] = src[HERE] + 1.0f;
#endif
}

__kernel void shifted_in_x(ARGUMENTS) {
#ifdef FAULT
    dst[HERE] = src[AT(B, Y, min(X + 1, W - 1))] + 1.0f;
#else
    dst[HERE] = src[HERE] + 1.0f;
#endif
}

__kernel void axes_swapped(ARGUMENTS) {
#ifdef FAULT
    dst[HERE] = src[(B * W + X) * H + Y] + 1.0f;
#else
    dst[HERE] = src[HERE] + 1.0f;
#endif
}

// The mean of each 2x2 block of a plane twice as high and wide.
__kernel void four_times_too_large(ARGUMENTS) {
    __global const float *top = src + (B * H + Y) * 4 * W + 2 * X;
    const float sum = top[0] + top[1] + top[2 * W] + top[2 * W + 1];
#ifdef FAULT
    dst[HERE] = sum;
#else
    dst[HERE] = sum / 4.0f;
#endif
}

__kernel void rounded_to_half(ARGUMENTS) {
    float value = 3.0f * src[HERE];
#ifdef FAULT
    ushort bits;
    vstore_half(value, 0, (half *)&bits);
    value = vload_half(0, (half *)&bits);
#endif
    dst[HERE] = value;
}

// Right for as long as the rows are dense.
__kernel void pitch_ignored(ARGUMENTS, int pitch) {
#ifdef FAULT
    pitch = W;
#endif
    dst[HERE] = src[(B * H + Y) * pitch + X] + 1.0f;
}

// Takes every other column.
__kernel void wrong_element_moved(ARGUMENTS) {
#ifdef FAULT
    dst[HERE] = src[2 * HERE + 1];
#else
    dst[HERE] = src[2 * HERE];
#endif
}

// A three-tap sum along x. The fault needs both dilation > 1 and pad > 0.
__kernel void padding_dilated(ARGUMENTS, int OW, int dilation, int pad) {
    float sum = 0.0f;
    for (int tap = 0; tap < 3; ++tap) {
#ifdef FAULT
        const int x = X + (tap - pad) * dilation;
#else
        const int x = X + tap * dilation - pad;
#endif
        if (x >= 0 && x < W) sum += src[AT(B, Y, x)];
    }
    dst[(B * H + Y) * OW + X] = sum;
}
