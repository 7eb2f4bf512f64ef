// im2col: copies each convolution window into one row of a matrix, so that a convolution becomes a
// matrix product. The entry points, arguments and defines are those of Arm Compute Library 20.08.
//
//   dst[n, group, oy * CONVOLVED_WIDTH + ox, column] =
//       src[n, c, oy * STRIDE_Y - PAD_TOP + ky * DILATION_Y,
//                 ox * STRIDE_X - PAD_LEFT + kx * DILATION_X], or PAD_VALUE outside the image
//
// Columns run over (c, ky, kx) in NCHW and over (ky, kx, c) in NHWC. HAS_BIAS ends each row with
// a 1. NUM_GROUPS (NCHW only) gives each group of channels its own matrix.
//
// No kernel reads outside the image, so none needs a border. A specialisation is compiled only
// where the defines suit it: a wrong choice is a missing entry point, never a wrong result.

#include "descriptors.h"

#ifdef ARM_COMPUTE_OPENCL_FP16_ENABLED
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#ifdef NUM_GROUPS
#define GROUP_DEPTH (SRC_DEPTH / NUM_GROUPS)
#define IM2COL_PARAMS \
    TENSOR3D_PARAMS(src), TENSOR3D_PARAMS(dst), uint src_stride_w, uint dst_stride_w
#define DST(column, row, group, n) ((__global DATA_TYPE *)ADDRESS4(dst, column, row, group, n))
#else
#define GROUP_DEPTH SRC_DEPTH
#define IM2COL_PARAMS TENSOR3D_PARAMS(src), IMAGE_PARAMS(dst), uint src_stride_w, uint dst_stride_w
#define DST(column, row, group, n) \
    ((__global DATA_TYPE *)(ADDRESS2(dst, column, row) + (n) * dst_stride_w))
#endif

#define SRC(i, j, k, n) ((__global const DATA_TYPE *)ADDRESS4(src, i, j, k, n))
#define TAPS (KERNEL_WIDTH * KERNEL_HEIGHT)

// Copies `count` elements as one vector. OpenCL has no vectors of one, so those are spelled out.
#define PASTE(a, b) a##b
#define COPY(count, from, to) PASTE(vstore, count)(PASTE(vload, count)(0, from), 0, to)
#define vload1(index, from) (from)[index]
#define vstore1(value, index, to) (to)[index] = (value)

static inline bool inside(int x, int y)
{
    return x >= 0 && x < SRC_WIDTH && y >= 0 && y < SRC_HEIGHT;
}

#ifndef BOUNDARY_VECTOR_SIZE

// NCHW. A work-item copies one channel of one window. Global size: (OW, OH, C * N).

#define WINDOW(ox, oy, c, n) \
    DST((c) % GROUP_DEPTH * TAPS, (oy) * CONVOLVED_WIDTH + (ox), (c) / GROUP_DEPTH, n)
#define PIXEL(x, y, c, n) (inside(x, y) ? *SRC(x, y, c, n) : (DATA_TYPE)PAD_VALUE)

// The last channel of a group is the one whose window is followed by the bias column.
static inline void append_bias(__global DATA_TYPE *window, int c)
{
#ifdef HAS_BIAS
    if (c % GROUP_DEPTH == GROUP_DEPTH - 1)
        window[TAPS] = 1;
#endif
}

__kernel void im2col_generic_nchw(IM2COL_PARAMS)
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % SRC_DEPTH;
    const int n = get_global_id(2) / SRC_DEPTH;
    __global DATA_TYPE *window = WINDOW(ox, oy, c, n);

    for (int ky = 0; ky < KERNEL_HEIGHT; ky++) {
        const int y = oy * STRIDE_Y - PAD_TOP + ky * DILATION_Y;
        for (int kx = 0; kx < KERNEL_WIDTH; kx++) {
            const int x = ox * STRIDE_X - PAD_LEFT + kx * DILATION_X;
            window[ky * KERNEL_WIDTH + kx] = PIXEL(x, y, c, n);
        }
    }
    append_bias(window, c);
}

// The specialisations load rows as vectors, so the taps of a row must be adjacent.
#if DILATION_X == 1 && DILATION_Y == 1

#if KERNEL_WIDTH == 3 && KERNEL_HEIGHT == 3
__kernel void im2col3x3_nchw(IM2COL_PARAMS)
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % SRC_DEPTH;
    const int n = get_global_id(2) / SRC_DEPTH;
    const int left = ox * STRIDE_X - PAD_LEFT;
    const int top = oy * STRIDE_Y - PAD_TOP;
    __global DATA_TYPE *window = WINDOW(ox, oy, c, n);

    if (inside(left, top) && inside(left + 2, top + 2)) {
        COPY(3, SRC(left, top, c, n), window);
        COPY(3, SRC(left, top + 1, c, n), window + 3);
        COPY(3, SRC(left, top + 2, c, n), window + 6);
    } else {
        for (int tap = 0; tap < 9; tap++)
            window[tap] = PIXEL(left + tap % 3, top + tap / 3, c, n);
    }
    append_bias(window, c);
}
#endif

#if KERNEL_WIDTH == 5 && KERNEL_HEIGHT == 5
// Most windows this large touch an edge somewhere, so each row decides for itself.
__kernel void im2col5x5_nchw(IM2COL_PARAMS)
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % SRC_DEPTH;
    const int n = get_global_id(2) / SRC_DEPTH;
    const int left = ox * STRIDE_X - PAD_LEFT;
    __global DATA_TYPE *window = WINDOW(ox, oy, c, n);

    for (int ky = 0; ky < 5; ky++) {
        const int y = oy * STRIDE_Y - PAD_TOP + ky;
        __global DATA_TYPE *out = window + ky * 5;
        if (inside(left, y) && inside(left + 3, y)) {
            COPY(4, SRC(left, y, c, n), out);
        } else {
            for (int kx = 0; kx < 4; kx++)
                out[kx] = PIXEL(left + kx, y, c, n);
        }
        out[4] = PIXEL(left + 4, y, c, n);
    }
    append_bias(window, c);
}
#endif

// With no padding every window lies inside the image, and nothing needs testing.
#if PAD_LEFT == 0 && PAD_RIGHT == 0 && PAD_TOP == 0 && PAD_BOTTOM == 0

#if KERNEL_WIDTH == 1 && KERNEL_HEIGHT == 1 && STRIDE_X == 1
// A work-item loads four neighbours, which go to four rows. Global size: (ceil(OW / 4), OH, C * N).
__kernel void im2col1x1_stridex1_nchw(IM2COL_PARAMS)
{
    const int left = get_global_id(0) * 4;
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % SRC_DEPTH;
    const int n = get_global_id(2) / SRC_DEPTH;
    const int count = min(CONVOLVED_WIDTH - left, 4);
    __global const DATA_TYPE *in = SRC(left, oy * STRIDE_Y, c, n);

    DATA_TYPE values[4];
    if (count == 4) {
        COPY(4, in, values);
    } else {
        for (int i = 0; i < count; i++)
            values[i] = in[i];
    }
    for (int i = 0; i < count; i++) {
        __global DATA_TYPE *window = WINDOW(left + i, oy, c, n);
        *window = values[i];
        append_bias(window, c);
    }
}
#endif

#if KERNEL_WIDTH == 11 && KERNEL_HEIGHT == 11
__kernel void im2col11x11_padx0_pady0_nchw(IM2COL_PARAMS)
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % SRC_DEPTH;
    const int n = get_global_id(2) / SRC_DEPTH;
    __global DATA_TYPE *window = WINDOW(ox, oy, c, n);

    for (int ky = 0; ky < 11; ky++) {
        __global const DATA_TYPE *in = SRC(ox * STRIDE_X, oy * STRIDE_Y + ky, c, n);
        __global DATA_TYPE *out = window + ky * 11;
        COPY(8, in, out);
        COPY(3, in + 8, out + 8);
    }
    append_bias(window, c);
}
#endif

#ifdef WIDTH_MOD_VECTOR_SIZE
// A row is whole vectors of VECTOR_SIZE, then a shorter one of WIDTH_MOD_VECTOR_SIZE.
__kernel void im2col_generic_padx0_pady0_nchw(IM2COL_PARAMS)
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % SRC_DEPTH;
    const int n = get_global_id(2) / SRC_DEPTH;
    const int whole = KERNEL_WIDTH - WIDTH_MOD_VECTOR_SIZE;
    __global DATA_TYPE *window = WINDOW(ox, oy, c, n);

    for (int ky = 0; ky < KERNEL_HEIGHT; ky++) {
        __global const DATA_TYPE *in = SRC(ox * STRIDE_X, oy * STRIDE_Y + ky, c, n);
        __global DATA_TYPE *out = window + ky * KERNEL_WIDTH;
        for (int kx = 0; kx < whole; kx += VECTOR_SIZE)
            COPY(VECTOR_SIZE, in + kx, out + kx);
#if WIDTH_MOD_VECTOR_SIZE > 0
        COPY(WIDTH_MOD_VECTOR_SIZE, in + whole, out + whole);
#endif
    }
    append_bias(window, c);
}
#endif

#endif // no padding
#endif // no dilation

#else

// NHWC. A work-item copies VECTOR_SIZE channels of one window. The first work-item takes the short
// vector, BOUNDARY_VECTOR_SIZE channels, so that all others are whole and end on the last channel.
// Global size: (ceil(C / VECTOR_SIZE), OH * OW, N).

static inline int first_channel(void)
{
    const int item = get_global_id(0);
    return max(item * VECTOR_SIZE - (VECTOR_SIZE - BOUNDARY_VECTOR_SIZE), 0);
}

static inline void copy_channels(__global const DATA_TYPE *in, __global DATA_TYPE *out)
{
    if (get_global_id(0) == 0)
        COPY(BOUNDARY_VECTOR_SIZE, in, out);
    else
        COPY(VECTOR_SIZE, in, out);
}

static inline void pad_channels(__global DATA_TYPE *out)
{
    const int count = get_global_id(0) == 0 ? BOUNDARY_VECTOR_SIZE : VECTOR_SIZE;
    for (int i = 0; i < count; i++)
        out[i] = PAD_VALUE;
}

#define COPY_TAP(c, x, y, n, out) \
    (inside(x, y) ? copy_channels(SRC(c, x, y, n), out) : pad_channels(out))

// The work-item that holds channel 0 starts its window where the row starts.
static inline void append_bias(__global DATA_TYPE *window, int c)
{
#ifdef HAS_BIAS
    if (c == 0)
        window[TAPS * SRC_DEPTH] = 1;
#endif
}

__kernel void im2col_generic_nhwc(IM2COL_PARAMS)
{
    const int c = first_channel();
    const int row = get_global_id(1);
    const int n = get_global_id(2);
    __global DATA_TYPE *window = DST(c, row, 0, n);

    for (int ky = 0; ky < KERNEL_HEIGHT; ky++) {
        const int y = row / CONVOLVED_WIDTH * STRIDE_Y - PAD_TOP + ky * DILATION_Y;
        for (int kx = 0; kx < KERNEL_WIDTH; kx++) {
            const int x = row % CONVOLVED_WIDTH * STRIDE_X - PAD_LEFT + kx * DILATION_X;
            COPY_TAP(c, x, y, n, window + (ky * KERNEL_WIDTH + kx) * SRC_DEPTH);
        }
    }
    append_bias(window, c);
}

#if KERNEL_WIDTH == 3 && KERNEL_HEIGHT == 3
// The three columns are worked out once, and each row of taps is unrolled.
__kernel void im2col3x3_nhwc(IM2COL_PARAMS)
{
    const int c = first_channel();
    const int row = get_global_id(1);
    const int n = get_global_id(2);
    const int left = row % CONVOLVED_WIDTH * STRIDE_X - PAD_LEFT;
    const int middle = left + DILATION_X;
    const int right = middle + DILATION_X;
    __global DATA_TYPE *window = DST(c, row, 0, n);

    for (int ky = 0; ky < 3; ky++) {
        const int y = row / CONVOLVED_WIDTH * STRIDE_Y - PAD_TOP + ky * DILATION_Y;
        __global DATA_TYPE *out = window + ky * 3 * SRC_DEPTH;
        COPY_TAP(c, left, y, n, out);
        COPY_TAP(c, middle, y, n, out + SRC_DEPTH);
        COPY_TAP(c, right, y, n, out + 2 * SRC_DEPTH);
    }
    append_bias(window, c);
}
#endif

#if KERNEL_WIDTH == 9 && KERNEL_HEIGHT == 9
// A row of nine taps that lies inside the image is copied with one test instead of nine.
__kernel void im2col9x9_nhwc(IM2COL_PARAMS)
{
    const int c = first_channel();
    const int row = get_global_id(1);
    const int n = get_global_id(2);
    const int left = row % CONVOLVED_WIDTH * STRIDE_X - PAD_LEFT;
    __global DATA_TYPE *window = DST(c, row, 0, n);

    for (int ky = 0; ky < 9; ky++) {
        const int y = row / CONVOLVED_WIDTH * STRIDE_Y - PAD_TOP + ky * DILATION_Y;
        __global DATA_TYPE *out = window + ky * 9 * SRC_DEPTH;
        if (inside(left, y) && inside(left + 8 * DILATION_X, y)) {
#pragma unroll
            for (int kx = 0; kx < 9; kx++)
                copy_channels(SRC(c, left + kx * DILATION_X, y, n), out + kx * SRC_DEPTH);
        } else {
            for (int kx = 0; kx < 9; kx++)
                COPY_TAP(c, left + kx * DILATION_X, y, n, out + kx * SRC_DEPTH);
        }
    }
    append_bias(window, c);
}
#endif

#endif // NHWC
