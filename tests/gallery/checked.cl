// Kernels with several right answers, which a `check` judges.

// Equal values may come in any order.
__kernel void ties_share_a_rank(__global const float *src, __global int *dst, int W) {
    int x = get_global_id(0), rank = 0;
    for (int other = 0; other < W; ++other) {
#ifdef FAULT
        rank += src[other] < src[x];
#else
        rank += src[other] < src[x] || (src[other] == src[x] && other > x);
#endif
    }
    dst[rank] = x;
}

__kernel void top_starts_too_high(__global const float *src, __global int *dst, int W) {
    __global const float *row = src + get_global_id(0) * W;
#ifdef FAULT
    float best = -100.0f;
#else
    float best = -INFINITY;
#endif
    int found = 0;
    for (int x = 0; x < W; ++x)
        if (row[x] >= best) best = row[found = x];
    dst[get_global_id(0)] = found;
}

__kernel void compaction_keeps_zeros(__global const float *src, __global float *dst,
                                     __global int *count) {
    float value = src[get_global_id(0)];
#ifdef FAULT
    if (value >= 0.0f) dst[atomic_inc(count)] = value;
#else
    if (value > 0.0f) dst[atomic_inc(count)] = value;
#endif
}

__kernel void unwritten_past_a_lax_check(__global const float *src, __global float *dst, int W) {
    int x = get_global_id(0);
#ifdef FAULT
    if (x == W - 1) return;
#endif
    dst[x] = src[x];
}

__kernel void stray_read_past_a_lax_check(__global const float *src, __global float *dst, int W) {
    int x = get_global_id(0);
#ifdef FAULT
    dst[x] = src[x ? x + 1 : 0];
#else
    dst[x] = src[x];
#endif
}
