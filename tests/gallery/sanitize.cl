// Faults that can leave every result right on a real device. One work-group of W items runs each.

#define ARGUMENTS __global const float *src, __global float *dst

__kernel void discarded_read(ARGUMENTS) {
    const int x = get_global_id(0);
#ifdef FAULT
    const float next = src[x + 1];
#else
    const float next = src[min(x + 1, W - 1)];
#endif
    dst[x] = x + 1 < W ? next : 0.0f;
}

__kernel void local_overrun(ARGUMENTS) {
    __local float tile[W];
    const int x = get_local_id(0);
    tile[x] = src[x];
#ifdef FAULT
    if (x == W - 1) tile[x + 1] = 0.0f;
#endif
    dst[x] = tile[x];
}

// Each item reads what the one before it wrote, which works when items run in order.
__kernel void barrier_missing(ARGUMENTS) {
    __local float tile[W];
    const int x = get_local_id(0);
    tile[x] = src[x];
#ifndef FAULT
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    dst[x] = tile[max(x - 1, 0)];
}

__kernel void wrong_fence(ARGUMENTS) {
    __local float tile[W];
    const int x = get_local_id(0);
    tile[x] = src[x];
#ifdef FAULT
    barrier(CLK_GLOBAL_MEM_FENCE);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    dst[x] = tile[W - 1 - x];
}

__kernel void barrier_in_branch(ARGUMENTS) {
    const int x = get_local_id(0);
    dst[x] = src[x];
#ifdef FAULT
    if (x >= W / 2) return;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
}

__kernel void accumulator_uninitialised(ARGUMENTS) {
    __local float sums[W];
    const int x = get_local_id(0);
#ifndef FAULT
    sums[x] = 0.0f;
#endif
    sums[x] += src[x];
    dst[x] = sums[x];
}
