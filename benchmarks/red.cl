// Four kinds of kernel over an H by W output. Each is right unless a macro names a fault.

#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define AT (Y * W + X)

// The element whose value a work-item computes.
#if defined(FAULT_shifted)
#define COLUMN ((X + 1) % W)
#define ROW Y
#elif defined(FAULT_transposed)
#define COLUMN (Y % W)
#define ROW (X % H)
#else
#define COLUMN X
#define ROW Y
#endif

#if defined(FAULT_one)
#define STORE(value) dst[AT] = (value) + (AT == H * W / 3 ? 5 : 0)
#elif defined(FAULT_columns)
#define STORE(value) dst[AT] = X < W / 4 * 4 ? (value) : 0
#elif defined(FAULT_scaled)
#define STORE(value) dst[AT] = 2 * (value)
#elif defined(FAULT_noise)
#define STORE(value) dst[AT] = (value) + 1 + (int)(AT * 2654435761u >> 28)
#elif defined(FAULT_slight)
#define STORE(value) dst[AT] = (value) * 1.0001f
#elif defined(FAULT_nan)
#define STORE(value) dst[AT] = AT % 1000 ? (value) : NAN
#elif defined(FAULT_unwritten)
#define STORE(value) if (Y < H / 2) dst[AT] = (value)
#elif defined(FAULT_tail)
#define STORE(value) if (X < W / 4 * 4) dst[AT] = (value)
#elif defined(FAULT_stray)
#define STORE(value) dst[AT] = (value); if (AT == 0) dst[H * W] = 1
#elif defined(FAULT_overread)
#define STORE(value) dst[AT] = (value) + (AT == 0 ? dst[H * W] : 0)
#elif defined(FAULT_clamped)  // only the later data patterns reach it
#define STORE(value) dst[AT] = (value) > 500 ? 500 : (value)
#elif defined(FAULT_accumulates)
#define STORE(value) dst[AT] += (value)
#else
#define STORE(value) dst[AT] = (value)
#endif

__kernel void outer(__global const float *a, __global const float *b, __global float *dst,
                    int H, int W) {
    STORE(a[ROW] * b[COLUMN]);
}

__kernel void affine(__global const float *src, __global float *dst, int H, int W) {
    STORE(3 * src[ROW * W + COLUMN] + 1);
}

// The source has a margin of one element.
__kernel void stencil(__global const float *src, __global float *dst, int H, int W) {
    const int pitch = W + 2, middle = (ROW + 1) * pitch + COLUMN + 1;
    STORE(src[middle - pitch] + src[middle + pitch] + src[middle - 1] + src[middle + 1]
          - 4 * src[middle]);
}

__kernel void integers(__global const short *src, __global int *dst, int H, int W) {
    STORE(3 * src[ROW * W + COLUMN] + 1);
}
