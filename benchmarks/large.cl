// A large output from small inputs.
__kernel void outer(__global const float *a, __global const float *b, __global float *dst, int W) {
    const size_t x = get_global_id(0), y = get_global_id(1);
    dst[y * W + x] = a[y] * b[x];
}
