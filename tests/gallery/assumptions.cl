// Kernels that take more for granted about their memory than their host promises.

__kernel void adds_past_the_end(__global float *dst, int W) {
    int x = get_global_id(0);
#ifndef FAULT
    if (x >= W) return;
#endif
    dst[x] += 0.75f;
}

__kernel void scales_old_contents_by_zero(__global const float *src, __global float *dst, float beta) {
    int x = get_global_id(0);
#ifdef FAULT
    dst[x] = src[x] + beta * dst[x];
#else
    dst[x] = beta == 0.0f ? src[x] : src[x] + beta * dst[x];
#endif
}

__kernel void lanes_not_zeroed(__global const float4 *src, __global float4 *dst, int W) {
    int x = get_global_id(0);
    float4 value = src[x] + 1.0f;
#ifndef FAULT
    value = select((float4)0.0f, value, 4 * x + (int4)(0, 1, 2, 3) < W);
#endif
    dst[x] = value;
}

__kernel void stride_ignored(__global const float *src, __global float *dst, int W, int pitch) {
    int x = get_global_id(0), y = get_global_id(1);
#ifdef FAULT
    pitch = W;
#endif
    dst[y * W + x] = src[y * pitch + x];
}

__kernel void offset_ignored(__global const float *src, __global float *dst, int first) {
#ifdef FAULT
    first = 0;
#endif
    dst[first + get_global_id(0)] = src[get_global_id(0)];
}

__kernel void strides_swapped(__global const float *src, __global float *dst, int from, int to) {
    int x = get_global_id(0), y = get_global_id(1);
#ifdef FAULT
    dst[y * from + x] = src[y * to + x];
#else
    dst[y * to + x] = src[y * from + x];
#endif
}

// Right on a device that runs work-items one after another, in order.
__kernel void relies_on_order(__global const float *src, __global float *dst) {
    __local float shared[16];
    int x = get_local_id(0);
    shared[x] = src[x];
#ifndef FAULT
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    dst[x] = shared[x / 2];
}
