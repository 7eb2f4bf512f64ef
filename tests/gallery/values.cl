// Faults that need particular data, or a tolerance that fits the data. Each work-item takes one row.

#define ROW (src + get_global_id(0) * W)

__kernel void max_starts_at_zero(__global const float *src, __global float *dst, int W) {
#ifdef FAULT
    float best = 0.0f;
#else
    float best = -INFINITY;
#endif
    for (int x = 0; x < W; ++x) best = fmax(best, ROW[x]);
    dst[get_global_id(0)] = best;
}

__kernel void min_starts_at_zero(__global const float *src, __global float *dst, int W) {
#ifdef FAULT
    float best = 0.0f;
#else
    float best = INFINITY;
#endif
    for (int x = 0; x < W; ++x) best = fmin(best, ROW[x]);
    dst[get_global_id(0)] = best;
}

__kernel void argmax_takes_last_tie(__global const float *src, __global int *dst, int W) {
    int best = 0;
    for (int x = 1; x < W; ++x) {
#ifdef FAULT
        if (ROW[x] >= ROW[best]) best = x;
#else
        if (ROW[x] > ROW[best]) best = x;
#endif
    }
    dst[get_global_id(0)] = best;
}

__kernel void midpoint_overflows(__global const int *src, __global int *dst, int W) {
#ifdef FAULT
    dst[get_global_id(0)] = as_int(as_uint(ROW[0]) + as_uint(ROW[1])) >> 1;
#else
    dst[get_global_id(0)] = hadd(ROW[0], ROW[1]);
#endif
}

// Wrong for one input in four billion: the most negative.
__kernel void negation_wraps(__global const int *src, __global int *dst, int W) {
#ifdef FAULT
    dst[get_global_id(0)] = as_int(-as_uint(ROW[0]));
#else
    dst[get_global_id(0)] = sub_sat(0, ROW[0]);
#endif
}

__kernel void relu_swallows_nan(__global const float *src, __global float *dst, int W) {
#ifdef FAULT
    dst[get_global_id(0)] = fmax(ROW[0], 0.0f);
#else
    dst[get_global_id(0)] = ROW[0] < 0.0f ? 0.0f : ROW[0];
#endif
}

__kernel void sum_drops_a_term(__global const float *src, __global float *dst, int W) {
    float sum = 0.0f;
#ifdef FAULT
    for (int x = 1; x < W; ++x) sum += ROW[x];
#else
    for (int x = 0; x < W; ++x) sum += ROW[x];
#endif
    dst[get_global_id(0)] = sum;
}

__kernel void sum_through_half(__global const float *src, __global float *dst, int W) {
    float sum = 0.0f;
    for (int x = 0; x < W; ++x) sum += ROW[x];
#ifdef FAULT
    ushort bits;
    vstore_half(sum, 0, (half *)&bits);
    sum = vload_half(0, (half *)&bits);
#endif
    dst[get_global_id(0)] = sum;
}

// A fixed absolute tolerance would accept the zeros.
__kernel void tiny_outputs_flushed(__global const float *src, __global float *dst, int W) {
    float value = ROW[0] * 1e-12f;
#ifdef FAULT
    if (fabs(value) < 1e-9f) value = 0.0f;
#endif
    dst[get_global_id(0)] = value;
}
