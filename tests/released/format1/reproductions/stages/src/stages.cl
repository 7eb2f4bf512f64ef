// Subtracts the mean of each row, in two stages. A stage is faulty only if it is given FAULT.

__kernel void row_mean(__global const float *src, __global float *mean, int W) {
    const int y = get_global_id(0);
    float sum = 0.0f;
    for (int x = 0; x < W; ++x) sum += src[y * W + x];
#ifdef FAULT
    mean[y] = sum / (W - 1);
#else
    mean[y] = sum / W;
#endif
}

__kernel void subtract(__global const float *src, __global const float *mean, __global float *dst,
                       int W) {
    const int x = get_global_id(0), y = get_global_id(1);
#ifdef FAULT
    dst[y * W + x] = src[y * W + x] - mean[0];
#else
    dst[y * W + x] = src[y * W + x] - mean[y];
#endif
}
