// Kernels that take their tensors as Arm's current descriptors.

#define SIZED_3D(t) global uchar *t##_ptr, uint t##_stride_y, uint t##_stride_z, \
    uint t##_w, uint t##_h, uint t##_n, uint t##_offset_first_element_in_bytes
#define SIZED_4D(t) global uchar *t##_ptr, uint t##_stride_y, uint t##_stride_z, uint t##_stride_w, \
    uint t##_c, uint t##_w, uint t##_h, uint t##_n, uint t##_offset_first_element_in_bytes
#define ROW(t, y, z) (t##_ptr + t##_offset_first_element_in_bytes + (y) * t##_stride_y + (z) * t##_stride_z)
#define PIXEL(t, x, y, n) ((global float *)(ROW(t, x, y) + (n) * t##_stride_w))

// Reverses every axis, so that each size and each stride counts.
kernel void reverse_4d(SIZED_4D(src), SIZED_4D(dst)) {
    uint x = get_global_id(0), y = get_global_id(1), n = get_global_id(2);
    for (uint c = 0; c < dst_c; ++c)
        PIXEL(dst, x, y, n)[c] = PIXEL(src, src_w - 1 - x, src_h - 1 - y, src_n - 1 - n)[src_c - 1 - c];
}

kernel void reverse_3d(SIZED_3D(src), SIZED_3D(dst)) {
    uint x = get_global_id(0), y = get_global_id(1), n = get_global_id(2);
    ((global float *)ROW(dst, y, n))[x] =
        ((global float *)ROW(src, src_h - 1 - y, src_n - 1 - n))[src_w - 1 - x];
}

// The pointer is declared beside the image, and goes unused.
kernel void from_image(read_only image2d_t src_img, SIZED_4D(src), SIZED_4D(dst)) {
    uint x = get_global_id(0), y = get_global_id(1), n = get_global_id(2);
    for (uint block = 0; block < src_c / 4; ++block)
        vstore4(read_imagef(src_img, (int2)(block, (n * src_h + y) * src_w + x)), block, PIXEL(dst, x, y, n));
}

// Channels in blocks of four, with the blocks outside the rows: x and z count texels and blocks.
kernel void unpack(global uchar *src_ptr, uint src_stride_x, uint src_step_x, uint src_stride_y,
                   uint src_stride_z, uint src_stride_w, uint src_offset_first_element_in_bytes,
                   SIZED_4D(dst)) {
    uint x = get_global_id(0), y = get_global_id(1), n = get_global_id(2);
    for (uint c = 0; c < dst_c; ++c)
        PIXEL(dst, x, y, n)[c] =
            ((global float *)(ROW(src, y, c / 4) + x * src_step_x + n * src_stride_w))[c % 4];
}
