// Faults that take the process with them.

__kernel void wild_write(__global const float *src, __global float *dst) {
    size_t x = get_global_id(0);
    const float value = src[x];
#ifdef FAULT
    x += 1UL << 56;
#endif
    dst[x] = value;
}

// The output is volatile so that the compiler must keep the loop.
__kernel void endless_loop(__global const float *src, __global volatile float *dst, int W) {
#ifdef FAULT
    for (int x = 0; x < W; x = (x + 1) % W) dst[x] = src[x];
#else
    for (int x = 0; x < W; ++x) dst[x] = src[x];
#endif
}
