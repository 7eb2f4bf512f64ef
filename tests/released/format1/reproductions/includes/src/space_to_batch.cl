// space_to_batch: pads an image, cuts it into blocks, and makes one output batch of each position
// within a block. The entry points, arguments and defines are those of Arm Compute Library 20.08.
//
//   output[b, c, oy, ox] = input[b % N, c, oy * block.y + cell / block.x - pad_top,
//                                          ox * block.x + cell % block.x - pad_left]
//
// where N is BATCH_IN and cell = b / N. A launch fills one output batch: `batch_id` is b, and
// `output` describes that batch alone. Positions that fall in the padding are not written, so the
// host pre-fills the output. DATA_TYPE is an unsigned integer as wide as the element.
//
// The global size is the output's extent: (OW, OH, C) in NCHW and (C, OW, OH) in NHWC.

#include "descriptors.h"

#define INPUT(i, j, k, n) (*(__global const DATA_TYPE *)ADDRESS4(input, i, j, k, n))
#define OUTPUT(i, j, k) (*(__global DATA_TYPE *)ADDRESS3(output, i, j, k))

// The input coordinates of output pixel (ox, oy). They lie outside the image in the padding.
static inline int2 locate(int ox, int oy, int batch_id, int2 block, int2 pad)
{
    const int cell = batch_id / BATCH_IN;
    const int x = ox * block.x + cell % block.x - pad.x;
    const int y = oy * block.y + cell / block.x - pad.y;
    return (int2)(x, y);
}

static inline bool inside(int2 at)
{
    return at.x >= 0 && at.x < WIDTH_IN && at.y >= 0 && at.y < HEIGHT_IN;
}

// Block and padding given at run time: block_shape is [x, y], and paddings is
// [[left, right], [top, bottom]].

#define BLOCK(axis) (*(__global const int *)ADDRESS1(block_shape, axis))
#define PAD_BEFORE(axis) (*(__global const int *)ADDRESS2(paddings, 0, axis))

__kernel void space_to_batch_nchw(TENSOR4D_PARAMS(input), IMAGE_PARAMS(paddings),
                                  VECTOR_PARAMS(block_shape), int batch_id,
                                  TENSOR3D_PARAMS(output))
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2);
    const int2 block = (int2)(BLOCK(0), BLOCK(1));
    const int2 pad = (int2)(PAD_BEFORE(0), PAD_BEFORE(1));
    const int2 at = locate(ox, oy, batch_id, block, pad);

    if (inside(at))
        OUTPUT(ox, oy, c) = INPUT(at.x, at.y, c, batch_id % BATCH_IN);
}

__kernel void space_to_batch_nhwc(TENSOR4D_PARAMS(input), IMAGE_PARAMS(paddings),
                                  VECTOR_PARAMS(block_shape), int batch_id,
                                  TENSOR3D_PARAMS(output))
{
    const int c = get_global_id(0);
    const int ox = get_global_id(1);
    const int oy = get_global_id(2);
    const int2 block = (int2)(BLOCK(0), BLOCK(1));
    const int2 pad = (int2)(PAD_BEFORE(0), PAD_BEFORE(1));
    const int2 at = locate(ox, oy, batch_id, block, pad);

    if (inside(at))
        OUTPUT(c, ox, oy) = INPUT(c, at.x, at.y, batch_id % BATCH_IN);
}

// Block and padding given at compile time. PAD_LEFT_Y is the padding above the image.

#ifdef BLOCK_SHAPE_X

__kernel void space_to_batch_static_nchw(TENSOR4D_PARAMS(input), int batch_id,
                                         TENSOR3D_PARAMS(output))
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2);
    const int2 block = (int2)(BLOCK_SHAPE_X, BLOCK_SHAPE_Y);
    const int2 pad = (int2)(PAD_LEFT_X, PAD_LEFT_Y);
    const int2 at = locate(ox, oy, batch_id, block, pad);

    if (inside(at))
        OUTPUT(ox, oy, c) = INPUT(at.x, at.y, c, batch_id % BATCH_IN);
}

__kernel void space_to_batch_static_nhwc(TENSOR4D_PARAMS(input), int batch_id,
                                         TENSOR3D_PARAMS(output))
{
    const int c = get_global_id(0);
    const int ox = get_global_id(1);
    const int oy = get_global_id(2);
    const int2 block = (int2)(BLOCK_SHAPE_X, BLOCK_SHAPE_Y);
    const int2 pad = (int2)(PAD_LEFT_X, PAD_LEFT_Y);
    const int2 at = locate(ox, oy, batch_id, block, pad);

    if (inside(at))
        OUTPUT(c, ox, oy) = INPUT(c, at.x, at.y, batch_id % BATCH_IN);
}

#endif
