// Kernels on tensors that broadcast, share a buffer, or are only partly meant.

__kernel void broadcast_ignored(__global const float *src, __global const char *bias,
                                __global float *dst, int W, int bias_pitch) {
    int x = get_global_id(0), y = get_global_id(1);
#ifdef FAULT
    bias_pitch = W * 4;
#endif
    dst[y * W + x] = src[y * W + x] + ((__global const float *)(bias + y * bias_pitch))[x];
}

// The sum of each element and the one before it.
__kernel void unsafe_in_place(__global const float *src, __global float *dst, int W) {
    float before = 0.0f;
    for (int x = 0; x < W; ++x) {
#ifdef FAULT
        dst[x] = src[x] + before;
        before = src[x];
#else
        float now = src[x];
        dst[x] = now + before;
        before = now;
#endif
    }
}

__kernel void writes_into_neighbour(__global float *src, int first, int W) {
    for (int x = W - 1; x >= 0; --x) src[first + x] = 2.0f * src[x];
#ifdef FAULT
    src[first - 1] = 0.0f;
#endif
}

__kernel void fills_the_gaps(__global const float *src, __global float *dst, int step) {
    int x = get_global_id(0);
    dst[x * step] = src[x];
#ifdef FAULT
    dst[x * step + 1] = src[x];
#endif
}

// Whole vectors are copied, so the last brings along whatever follows the source.
__kernel void overhang_too_early(__global const float *src, __global float *dst, int W) {
    int x = get_global_id(0);
    float4 four = vload4(x, src);
#ifdef FAULT
    if (4 * x + 4 > W) four.x = four.w;
#endif
    vstore4(four, x, dst);
}

__kernel void masked_too_much(__global const float *src, __global float *dst) {
    int x = get_global_id(0);
#ifdef FAULT
    if (src[x] > 0.25f) dst[x] = sqrt(src[x]);
#else
    if (src[x] >= 0.0f) dst[x] = sqrt(src[x]);
#endif
}
