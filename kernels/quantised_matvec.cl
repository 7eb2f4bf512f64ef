// y = W x for each vector x of a batch, where W is stored in blocks of 32 weights with one scale.
//
// BITS is 8 or 4, the width of a weight. Two 4-bit weights share a byte, the first in its low half.
// All strides and offsets are in bytes. A stride of 0 gives every batch the same data.
//
// A work-item computes TILE rows and stores them together. So y must have room for a whole number
// of tiles, and what stands past the last row means nothing.

#define BLOCK 32
#define TILE 4

typedef struct {
    ushort scale;  // the bits of a half, a type that a device without cl_khr_fp16 cannot declare
    uchar weights[BLOCK * BITS / 8];
} Block;

static int weight_at(__global const Block *block, int at)
{
#if BITS == 8
    return (char)block->weights[at];
#else
    int nibble = (block->weights[at / 2] >> (at % 2 * 4)) & 15;
    return nibble < 8 ? nibble : nibble - 16;
#endif
}

static float row_times_vector(__global const Block *row, __global const float *x, int blocks)
{
    float total = 0.0f;
    for (int b = 0; b < blocks; ++b) {
        float unscaled = 0.0f;
        for (int at = 0; at < BLOCK; ++at)
            unscaled += weight_at(row + b, at) * x[b * BLOCK + at];
        total += unscaled * vload_half(0, (__global const half *)&row[b].scale);
    }
    return total;
}

__kernel void quantised_matvec(__global const char *w, uint w_batch_stride, uint w_row_stride,
                               __global const char *x, uint x_offset, uint x_batch_stride,
                               __global char *y, uint y_offset, uint y_batch_stride,
                               int rows, int blocks)
{
    int tile = get_global_id(0), batch = get_global_id(1);
    __global const float *vector = (__global const float *)(x + x_offset + batch * x_batch_stride);
    float results[TILE];
    for (int i = 0; i < TILE; ++i) {
        int row = min(tile * TILE + i, rows - 1);
        __global const char *start = w + batch * w_batch_stride + row * w_row_stride;
        results[i] = row_times_vector((__global const Block *)start, vector, blocks);
    }
    vstore4(vload4(0, results), tile, (__global float *)(y + y_offset + batch * y_batch_stride));
}
