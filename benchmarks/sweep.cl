// A small im2col whose every size is a define, so that each variant is another program.
#define AT(c, y, x) (((c) * HEIGHT + (y)) * WIDTH + (x))

inline float load_or_zero(__global const float *src, int c, int y, int x) {
    return y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH ? src[AT(c, y, x)] : 0.0f;
}

__kernel void patches(__global const float *src, __global float *dst) {
    const int ox = get_global_id(0), oy = get_global_id(1), c = get_global_id(2);
    __global float *row = dst + ((oy * OUT_WIDTH + ox) * CHANNELS + c) * WINDOW * WINDOW;
    for (int ky = 0; ky < WINDOW; ++ky)
        for (int kx = 0; kx < WINDOW; ++kx)
            *row++ = load_or_zero(src, c, oy * STRIDE - PAD + ky, ox * STRIDE - PAD + kx);
}
