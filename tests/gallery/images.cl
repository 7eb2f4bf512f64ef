// Faults with [C, W] tensors whose channels are packed by four into the rows of an image.

__constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

#define HERE ((int2)(get_global_id(0), get_global_id(1)))

__kernel void lanes_reversed(__read_only image2d_t src, __write_only image2d_t dst) {
#ifdef FAULT
    write_imagef(dst, HERE, read_imagef(src, NEAREST, HERE).wzyx);
#else
    write_imagef(dst, HERE, read_imagef(src, NEAREST, HERE));
#endif
}

__kernel void last_block_unwritten(__read_only image2d_t src, __write_only image2d_t dst, int C) {
#ifdef FAULT
    if (HERE.y >= C / 4) return;
#endif
    write_imagef(dst, HERE, read_imagef(src, NEAREST, HERE));
}

__kernel void max_reads_unused_lanes(__read_only image2d_t src, __global float *dst, int C) {
#ifdef FAULT
    C = (C + 3) / 4 * 4;
#endif
    float best = -INFINITY;
    for (int c = 0; c < C; ++c) {
        float lanes[4];
        vstore4(read_imagef(src, NEAREST, (int2)(HERE.x, c / 4)), 0, lanes);
        best = fmax(best, lanes[c % 4]);
    }
    dst[HERE.x] = best;
}
