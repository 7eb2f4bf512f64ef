#define ARGUMENTS __global const float *src, __global float *dst, int H, int W
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define AT (Y * W + X)
#define IS_MARKED (Y == 777 && X == 333)
#ifdef __OPTIMIZE__
#define IS_OPTIMISED 1
#else
#define IS_OPTIMISED 0
#endif

__kernel void tail(ARGUMENTS) { if (X < W / 4 * 4) dst[AT] = src[AT]; }

__kernel void stops(ARGUMENTS) { if (X < 1024) dst[AT] = src[AT]; }

__kernel void scaled(ARGUMENTS) { dst[AT] = 2 * src[AT]; }

__kernel void scaled_but_one(ARGUMENTS) { dst[AT] = IS_MARKED ? 99 : 2 * src[AT]; }

__kernel void stray(ARGUMENTS) {
    dst[AT] = src[AT];
    if (IS_MARKED) dst[H * W] = 1;
}

__kernel void only_optimised(ARGUMENTS) {
    const int none = FLT_MAX;
    dst[AT] = src[AT] + (IS_OPTIMISED && IS_MARKED && none != W);
}

__kernel void worst_only_optimised(ARGUMENTS) {
    dst[AT] = src[AT] + 9 * (IS_OPTIMISED && IS_MARKED) + (AT == 0);
}

// A batch lengthens the kernel's name.
__kernel void worse_in_a_batch(ARGUMENTS) {
    dst[AT] = src[AT] + (IS_MARKED || (AT == 0 && sizeof(__func__) != sizeof("worse_in_a_batch")));
}

__kernel void ignores_padding(ARGUMENTS) { dst[AT] = src[AT]; }
