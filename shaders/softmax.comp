// Softmax along x, as three programs that run in turn with a memory barrier between them:
//
//   SOFTMAX_LAYER_MAX            dst = the row's maximum                one invocation per row
//   SOFTMAX_LAYER_SHIFT_EXP_SUM  dst = exp(src - max), sum = its total  one invocation per row
//   SOFTMAX_LAYER_NORM           dst = src / sum                        one per four elements
//
// The host supplies the version line, one of those names, DATA_TYPE_FP32 or DATA_TYPE_FP16, and
// LOCAL_SIZE_X, _Y and _Z. Row tails are always handled, so NON_MULTIPLE_OF_4 changes nothing.
//
// Buffers are arrays of 32-bit words and rows start on a word; the spare half of a row's last word
// is overwritten. NORM is not told the width, so its rows need room for a multiple of four elements.

// Half is only a storage format here: a mediump sum of a long row stalls.
precision highp float;

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;

#if defined(DATA_TYPE_FP16)
#define WORD uint
const uint LANES = 2u;
vec2 decode(uint word) { return unpackHalf2x16(word); }
uint encode(vec2 lanes) { return packHalf2x16(lanes); }
#elif defined(DATA_TYPE_FP32)
#define WORD float
const uint LANES = 1u;
vec2 decode(float word) { return vec2(word); }
float encode(vec2 lanes) { return lanes.x; }
#else
#error define DATA_TYPE_FP32 or DATA_TYPE_FP16
#endif

// Descriptors are spelled out because some ES compilers reject token pasting.
layout(std140) uniform shader_params {
    uint src_stride_x, src_step_x, src_stride_y, src_step_y, src_stride_z, src_step_z;
    uint src_offset_first_element_in_bytes, src_buffer_data_type_size;
#if defined(SOFTMAX_LAYER_SHIFT_EXP_SUM)
    uint max_stride_x, max_step_x, max_stride_y, max_step_y, max_stride_z, max_step_z;
    uint max_offset_first_element_in_bytes, max_buffer_data_type_size;
#elif defined(SOFTMAX_LAYER_NORM)
    uint sum_stride_x, sum_step_x, sum_stride_y, sum_step_y, sum_stride_z, sum_step_z;
    uint sum_offset_first_element_in_bytes, sum_buffer_data_type_size;
#endif
    uint dst_stride_x, dst_step_x, dst_stride_y, dst_step_y, dst_stride_z, dst_step_z;
    uint dst_offset_first_element_in_bytes, dst_buffer_data_type_size;
#if defined(SOFTMAX_LAYER_SHIFT_EXP_SUM)
    uint sum_stride_x, sum_step_x, sum_stride_y, sum_step_y, sum_stride_z, sum_step_z;
    uint sum_offset_first_element_in_bytes, sum_buffer_data_type_size;
#endif
#if !defined(SOFTMAX_LAYER_NORM)
    uint width;
#endif
};

layout(std430, binding = 1) readonly buffer srcBuffer { WORD src_ptr[]; };

// The index of the word that starts this invocation's row.
uint row_start(uint offset, uint step_y, uint step_z) {
    return (offset + gl_GlobalInvocationID.y * step_y + gl_GlobalInvocationID.z * step_z) / 4u;
}

#if !defined(SOFTMAX_LAYER_NORM)
#define MINUS_INFINITY uintBitsToFloat(0xff800000u)

// The word that starts at element x. A missing second element adds nothing to a maximum or a sum.
vec2 load_logits(uint src, uint x) {
    vec2 lanes = decode(src_ptr[src + x / LANES]);
    return min(LANES, width - x) == 2u ? lanes : vec2(lanes.x, MINUS_INFINITY);
}
#endif

#if defined(SOFTMAX_LAYER_MAX)

layout(std430, binding = 2) writeonly buffer dstBuffer { WORD dst_ptr[]; };

void process_row(uint src, uint dst) {
    float peak = MINUS_INFINITY;
    for (uint x = 0u; x < width; x += LANES) {
        vec2 lanes = load_logits(src, x);
        peak = max(peak, max(lanes.x, lanes.y));
    }
    dst_ptr[dst] = encode(vec2(peak));
}

#elif defined(SOFTMAX_LAYER_SHIFT_EXP_SUM)

layout(std430, binding = 2) readonly buffer maxBuffer { WORD max_ptr[]; };
layout(std430, binding = 3) writeonly buffer dstBuffer { WORD dst_ptr[]; };
layout(std430, binding = 4) writeonly buffer sumBuffer { WORD sum_ptr[]; };

void process_row(uint src, uint dst) {
    WORD peak = max_ptr[row_start(max_offset_first_element_in_bytes, max_step_y, max_step_z)];
    float total = 0.0;
    for (uint x = 0u; x < width; x += LANES) {
        vec2 lanes = exp(load_logits(src, x) - decode(peak).x);
        dst_ptr[dst + x / LANES] = encode(lanes);
        total += lanes.x + lanes.y;
    }
    uint sum = row_start(sum_offset_first_element_in_bytes, sum_step_y, sum_step_z);
    sum_ptr[sum] = encode(vec2(total));
}

#elif defined(SOFTMAX_LAYER_NORM)

layout(std430, binding = 2) readonly buffer sumBuffer { WORD sum_ptr[]; };
layout(std430, binding = 3) writeonly buffer dstBuffer { WORD dst_ptr[]; };

void process_row(uint src, uint dst) {
    WORD total = sum_ptr[row_start(sum_offset_first_element_in_bytes, sum_step_y, sum_step_z)];
    src += gl_GlobalInvocationID.x * src_step_x / 4u;
    dst += gl_GlobalInvocationID.x * dst_step_x / 4u;
    for (uint word = 0u; word * LANES < 4u; ++word) {
        dst_ptr[dst + word] = encode(decode(src_ptr[src + word]) / decode(total).x);
    }
}

#else
#error define SOFTMAX_LAYER_MAX, SOFTMAX_LAYER_SHIFT_EXP_SUM or SOFTMAX_LAYER_NORM
#endif

void main() {
    process_row(row_start(src_offset_first_element_in_bytes, src_step_y, src_step_z),
                row_start(dst_offset_first_element_in_bytes, dst_step_y, dst_step_z));
}
