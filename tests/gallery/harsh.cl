// Faults that ordinary random data leaves too small to see. Each work-item takes one row.

#define Y get_global_id(0)
#define ROW (src + Y * W)
#define OUT (dst + Y * W)
#ifdef FAULT
#define EITHER(faulty, correct) (faulty)
#else
#define EITHER(faulty, correct) (correct)
#endif

__kernel void exp_not_shifted(__global const float *src, __global float *dst, int W) {
    float peak = -INFINITY, sum = 0.0f;
    for (int x = 0; x < W; ++x) peak = fmax(peak, ROW[x]);
    for (int x = 0; x < W; ++x) sum += exp(ROW[x] - EITHER(0.0f, peak));
    dst[Y] = log(sum) + EITHER(0.0f, peak);
}

__kernel void peak_skips_the_tail(__global const float *src, __global float *dst, int W) {
    float peak = -INFINITY, sum = 0.0f;
    for (int x = 0; x < EITHER(W - 1, W); ++x) peak = fmax(peak, ROW[x]);
    for (int x = 0; x < W; ++x) sum += exp(ROW[x] - peak);
    dst[Y] = log(sum) + peak;
}

__kernel void norm_of_zeros(__global const float *src, __global float *dst, int W) {
    float sum = 0.0f;
    for (int x = 0; x < W; ++x) sum += ROW[x] * ROW[x];
    for (int x = 0; x < W; ++x) OUT[x] = ROW[x] * rsqrt(sum + EITHER(0.0f, 1e-12f));
}

__kernel void epsilon_outside_the_root(__global const float *src, __global float *dst, int W) {
    float sum = 0.0f;
    for (int x = 0; x < W; ++x) sum += ROW[x] * ROW[x];
    float norm = EITHER(sqrt(sum) + 1e-6f, sqrt(sum + 1e-6f));
    for (int x = 0; x < W; ++x) OUT[x] = ROW[x] / norm;
}

__kernel void variance_cancels(__global const float *src, __global float *dst, int W) {
    float mean = 0.0f, squares = 0.0f;
    for (int x = 0; x < W; ++x) mean += ROW[x];
    mean /= W;
    float shift = EITHER(0.0f, mean);
    for (int x = 0; x < W; ++x) squares += (ROW[x] - shift) * (ROW[x] - shift);
    dst[Y] = squares / W - EITHER(mean * mean, 0.0f);
}

__kernel void max_starts_at_minus_1e9(__global const float *src, __global float *dst, int W) {
    float best = EITHER(-1e9f, -INFINITY);
    for (int x = 0; x < W; ++x) best = fmax(best, ROW[x]);
    dst[Y] = best;
}

__kernel void max_skips_one(__global const uchar *src, __global uchar *dst, int W) {
    uchar best = 0;
    for (int x = 0; x < W; ++x) best = EITHER(x == 611, false) ? best : max(best, ROW[x]);
    dst[Y] = best;
}

__kernel void min_skips_the_first(__global const uchar *src, __global uchar *dst, int W) {
    uchar best = 255;
    for (int x = EITHER(1, 0); x < W; ++x) best = min(best, ROW[x]);
    dst[Y] = best;
}

__kernel void sum_in_16_bits(__global const uchar *src, __global uint *dst, int W) {
    uint sum = 0;
    for (int x = 0; x < W; ++x) sum = EITHER((ushort)(sum + ROW[x]), sum + ROW[x]);
    dst[Y] = sum;
}

__kernel void store_not_saturated(__global const float *src, __global char *dst, int W) {
    for (int x = 0; x < W; ++x) {
        int level = convert_int_rte(ROW[x] * 4.0f);
        OUT[x] = EITHER((char)level, convert_char_sat(level));
    }
}

__kernel void halves_round_away(__global const float *src, __global int *dst, int W) {
    for (int x = 0; x < W; ++x) OUT[x] = (int)EITHER(round(ROW[x] * 64.0f), rint(ROW[x] * 64.0f));
}

__kernel void small_term_dropped(
    __global const half *src, __global const half *bias, __global half *dst, int W) {
    float sum = EITHER(0.0f, 1e-4f * vload_half(Y, bias));
    for (int x = 0; x < W; ++x) sum += vload_half(x, ROW);
    vstore_half(sum, Y, dst);
}

__kernel void half_store_off_by_a_step(__global const half *src, __global half *dst, int W) {
    for (int x = 0; x < W; ++x) vstore_half(vload_half(x, ROW) / EITHER(256.0f, 255.0f), x, OUT);
}

__kernel void running_sum_of_masked(__global const float *src, __global float *dst, int W) {
    float peak = -INFINITY, sum = 0.0f;
    for (int x = 0; x < W; ++x) {
        if (EITHER(false, ROW[x] == -INFINITY)) continue;
        float higher = fmax(peak, ROW[x]);
        sum = sum * exp(peak - higher) + exp(ROW[x] - higher);
        peak = higher;
    }
    dst[Y] = log(sum) + peak;
}
