// Faults that the wrong values alone would explain badly. Rows are W wide.

#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define ARGUMENTS __global const float *src, __global float *dst, int W

__kernel void whole_blocks_only(ARGUMENTS, int block) {
    if (X < W / block * block) dst[Y * W + X] = src[Y * W + X];
}

__kernel void last_column_lost(ARGUMENTS) {
    if (X < W - 1) dst[Y * W + X] = src[Y * W + X];
}

__kernel void stops_at_eight(ARGUMENTS) {
    if (X < 8) dst[Y * W + X] = src[Y * W + X];
}

int wrapped(int index, int period) { return index % period; }

__kernel void modulo_zero(ARGUMENTS) {
    dst[X] = as_float(as_int(src[X]) + wrapped(Y, 0));
}

__kernel void start_out_of_range(ARGUMENTS) {
    const int none = FLT_MAX;
    dst[Y * W + X] = src[Y * W + X] + (none != W);
}

__kernel void misaligned(ARGUMENTS) {
    __global float4 *four = (__global float4 *)(dst + 1);
    *four += vload4(0, src);
}

__kernel void reads_past_the_end(ARGUMENTS) {
    dst[Y * W + X] = src[Y * W + X + 1];
}

__kernel void doubles(ARGUMENTS) { dst[Y * W + X] = 2.0f * src[Y * W + X]; }

__kernel void copies(ARGUMENTS) { dst[Y * W + X] = src[Y * W + X]; }

__kernel void narrow_path(ARGUMENTS) {
    if (X < W - (W <= 9)) dst[Y * W + X] = src[Y * W + X];
}

__kernel void clears(ARGUMENTS) { dst[Y * W + X] = 0; }

__kernel void copies_if_told(ARGUMENTS, __global const float *between) {
    if (between[0]) dst[Y * W + X] = src[Y * W + X];
}

__kernel void doubles_with_gaps(ARGUMENTS, int pitch) {
    dst[Y * W + X] = src[Y * pitch + X] * (pitch == W ? 1 : 2);
}

// Mirrors its rows by mistake, and writes far away if two inputs are equal.
__kernel void needs_distinct_values(ARGUMENTS, int H) {
    long twins = -1;
    for (int i = 0; i < H * W; i++) twins += src[i] == src[Y * W + X];
    dst[Y * W + X + (twins << 40)] = src[Y * W + W - 1 - X];
}
