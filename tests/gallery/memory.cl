// Faults in where a kernel reads and writes. Rows are W wide and `pitch` apart.

__kernel void tail_unwritten(__global const float *src, __global float *dst, int W) {
    const int x = get_global_id(0);
#ifdef FAULT
    W = W / 4 * 4;
#endif
    if (x < W) dst[x] = src[x];
}

__kernel void zero_unwritten(__global const float *src, __global float *dst) {
    const int x = get_global_id(0);
#ifdef FAULT
    if (src[x] < 0.0f) return;
#endif
    dst[x] = fmax(src[x], 0.0f);
}

__kernel void integer_zero_unwritten(__global const uchar *src, __global uchar *dst) {
    const int x = get_global_id(0);
#ifdef FAULT
    if (src[x] < 128) return;
#endif
    dst[x] = src[x] >> 7;
}

__kernel void adds_to_old_output(__global const float *src, __global float *dst) {
    const int x = get_global_id(0);
#ifndef FAULT
    dst[x] = 0.0f;
#endif
    dst[x] += src[x];
}

// fmax drops a NaN, so only a large finite value in the output shows this one.
__kernel void max_with_old_output(__global const float *src, __global float *dst) {
    const int x = get_global_id(0);
#ifndef FAULT
    dst[x] = -INFINITY;
#endif
    dst[x] = fmax(dst[x], src[x]);
}

__kernel void write_before_start(__global const float *src, __global float *dst) {
    const int x = get_global_id(0);
    dst[x] = src[x];
#ifdef FAULT
    if (x == 0) dst[x - 1] = 0.0f;
#endif
}

__kernel void write_past_end(__global const float *src, __global float *dst, int W) {
    const int x = get_global_id(0);
    dst[x] = src[x];
#ifdef FAULT
    if (x == W - 1) dst[x + 1] = 0.0f;
#endif
}

__kernel void write_into_padding(__global const float *src, __global float *dst, int W, int pitch) {
    const int row = get_global_id(0) * pitch;
#ifdef FAULT
    for (int x = W; x < pitch; ++x) dst[row + x] = 0.0f;
#endif
    for (int x = 0; x < W; ++x) dst[row + x] = src[row + x];
}

// The next two would go unseen if both tensors held the same poison.
__kernel void poison_copied_past_end(__global const float *src, __global float *dst, int W) {
#ifdef FAULT
    W += 1;
#endif
    const int x = get_global_id(0);
    if (x < W) dst[x] = src[x];
}

__kernel void poison_copied_into_padding(__global const float *src, __global float *dst, int W,
                                         int pitch) {
#ifdef FAULT
    W = pitch;
#endif
    const int row = get_global_id(0) * pitch;
    for (int x = 0; x < W; ++x) dst[row + x] = src[row + x];
}

__kernel void input_used_as_scratch(__global float *src, __global float *dst) {
    const int x = get_global_id(0);
    dst[x] = 2.0f * src[x];
#ifdef FAULT
    src[x] = dst[x];
#endif
}

__kernel void read_before_start(__global const float *src, __global float *dst) {
    const int x = get_global_id(0);
#ifdef FAULT
    dst[x] = src[x - 1];
#else
    dst[x] = src[max(x - 1, 0)];
#endif
}

__kernel void read_past_end(__global const float *src, __global float *dst, int W) {
    const int x = get_global_id(0);
#ifdef FAULT
    dst[x] = src[x + 1];
#else
    dst[x] = src[min(x + 1, W - 1)];
#endif
}

// fmax and fmin drop a NaN, so these two need large finite padding, one of each sign.
__kernel void max_reads_padding(__global const float *src, __global float *dst, int W, int pitch) {
#ifdef FAULT
    W = pitch;
#endif
    const int y = get_global_id(0);
    float best = -INFINITY;
    for (int x = 0; x < W; ++x) best = fmax(best, src[y * pitch + x]);
    dst[y] = best;
}

__kernel void min_reads_padding(__global const float *src, __global float *dst, int W, int pitch) {
#ifdef FAULT
    W = pitch;
#endif
    const int y = get_global_id(0);
    float best = INFINITY;
    for (int x = 0; x < W; ++x) best = fmin(best, src[y * pitch + x]);
    dst[y] = best;
}

// Zero times any finite padding is zero, so this one needs a NaN there.
__kernel void padding_masked_by_zero(__global const float *src, __global float *dst, int W,
                                     int pitch) {
    const int y = get_global_id(0);
    float sum = 0.0f;
    for (int x = 0; x < pitch; ++x) {
#ifdef FAULT
        sum += src[y * pitch + x] * (float)(x < W);
#else
        sum += x < W ? src[y * pitch + x] : 0.0f;
#endif
    }
    dst[y] = sum;
}

// The noise is one unit in the last place, well within the tolerance. Scheduling cannot be relied
// on to vary on a small machine, and the cycle counter can.
__kernel void dither_seeded_by_clock(__global const float *src, __global float *dst) {
    const uint x = get_global_id(0);
#ifdef FAULT
    const uint seed = (uint)__builtin_readcyclecounter();
#else
    const uint seed = 1;
#endif
    dst[x] = as_float(as_uint(src[x]) ^ (((seed + x) * 2654435761u) >> 31));
}
