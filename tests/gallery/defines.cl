// Here the fault is a define that one variant lacks. It must stay missing when that variant shares
// a program with others that have it, as must the macros that the source derives from it.

#ifdef RELU
#define ACTIVATE(value) fmax(value, 0.0f)
#endif
#ifndef ACTIVATE
#define ACTIVATE(value) (value)
#endif

__kernel void scale(__global const float *src, __global float *dst) {
    const int x = get_global_id(0);
    if (x < WIDTH) dst[x] = ACTIVATE(src[x] * SCALE);
}
