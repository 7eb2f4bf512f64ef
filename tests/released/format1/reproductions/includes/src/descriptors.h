// Tensor descriptors in the Arm Compute Library's calling convention (`convention: arm`).
//
// A tensor `t` arrives as t_ptr, a stride and a step in bytes for each axis, and the byte offset of
// its first element. x is the innermost axis. The kernels here address by stride and ignore steps.

#define AXIS_PARAMS(t, axis) uint t##_stride_##axis, uint t##_step_##axis
#define OFFSET_PARAM(t) uint t##_offset_first_element_in_bytes

#define VECTOR_PARAMS(t) __global uchar *t##_ptr, AXIS_PARAMS(t, x), OFFSET_PARAM(t)
#define IMAGE_PARAMS(t) \
    __global uchar *t##_ptr, AXIS_PARAMS(t, x), AXIS_PARAMS(t, y), OFFSET_PARAM(t)
#define TENSOR3D_PARAMS(t)                                                            \
    __global uchar *t##_ptr, AXIS_PARAMS(t, x), AXIS_PARAMS(t, y), AXIS_PARAMS(t, z), \
        OFFSET_PARAM(t)
#define TENSOR4D_PARAMS(t)                                                            \
    __global uchar *t##_ptr, AXIS_PARAMS(t, x), AXIS_PARAMS(t, y), AXIS_PARAMS(t, z), \
        AXIS_PARAMS(t, w), OFFSET_PARAM(t)

// The byte address of one element. Strides are unsigned, so no index may be negative.
#define ADDRESS1(t, i) (t##_ptr + t##_offset_first_element_in_bytes + (i) * t##_stride_x)
#define ADDRESS2(t, i, j) (ADDRESS1(t, i) + (j) * t##_stride_y)
#define ADDRESS3(t, i, j, k) (ADDRESS2(t, i, j) + (k) * t##_stride_z)
#define ADDRESS4(t, i, j, k, l) (ADDRESS3(t, i, j, k) + (l) * t##_stride_w)
