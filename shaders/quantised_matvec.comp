#version 450
// y = W x for each vector x of a batch, for Vulkan. W is stored in blocks of 32 weights with one
// scale. The arguments are those of kernels/quantised_matvec.cl: strides and offsets are in bytes.
//
// BITS is 8 or 4, the width of a weight. Two 4-bit weights share a byte, the first in its low half.
//
// A work-group computes TILE rows, and a subgroup of any size adds up each. So y must have room
// for a whole number of tiles, and what stands past the last row means nothing.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require

#define BLOCK 32
#define TILE 4
#define BLOCK_BYTES (2 + BLOCK * BITS / 8)

layout(local_size_x_id = 0) in;

struct Block {
    float16_t scale;
    int8_t weights[BLOCK * BITS / 8];
};

layout(binding = 0) readonly buffer Weights { Block w[]; };
layout(binding = 1) readonly buffer Vectors { float x[]; };
layout(binding = 2) writeonly buffer Results { float y[]; };

layout(push_constant) uniform Arguments {
    uint w_batch_stride, w_row_stride;
    uint x_offset, x_batch_stride;
    uint y_offset, y_batch_stride;
    uint rows, blocks;
};

int weight_at(uint block, uint at) {
#if BITS == 8
    return int(w[block].weights[at]);
#else
    return bitfieldExtract(int(w[block].weights[at / 2]), int(at % 2 * 4), 4);
#endif
}

float row_times_vector(uint row, uint vector) {
    float share = 0.0;
    for (uint at = gl_SubgroupInvocationID; at < blocks * BLOCK; at += gl_SubgroupSize) {
        uint block = row + at / BLOCK;
        share += float(w[block].scale) * weight_at(block, at % BLOCK) * x[vector + at];
    }
    return subgroupAdd(share);
}

void main() {
    uint first = gl_WorkGroupID.x * TILE, batch = gl_WorkGroupID.y;
    uint vector = (x_offset + batch * x_batch_stride) / 4;
    for (uint i = gl_SubgroupID; i < TILE; i += gl_NumSubgroups) {
        uint start = batch * w_batch_stride + min(first + i, rows - 1) * w_row_stride;
        float total = row_times_vector(start / BLOCK_BYTES, vector);
        if (subgroupElect()) y[(y_offset + batch * y_batch_stride) / 4 + first + i] = total;
    }
}
