// Reductions of one axis of an [N, C, H, W] tensor to length 1. The entry points, arguments and
// defines are those of MNN's OpenCL image back end.
//
// In an RGBA image, element (n, c, h, w) is lane c % 4 of pixel (c / 4 * W + w, n * H + h).
// OPERATE(a,b) combines two values, VALUE is its identity, and GET_AVG divides by the axis length.
//
// A team of work-items produces each output pixel. With LOCAL_SIZE = 0 the team is one work-item,
// and the local size is free. Otherwise it is a work-group of (LOCAL_SIZE, 1, 1), which finishes
// with a tree in local memory. The global size must be exact: it is not checked against the
// global_size_dim arguments.

#ifdef MNN_SUPPORT_FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#if LOCAL_SIZE & (LOCAL_SIZE - 1)
#error "LOCAL_SIZE must be 0 or a power of two"
#endif

#if LOCAL_SIZE
#define TEAM LOCAL_SIZE
// Any other group shape would mix teams in local memory, so the launch refuses it.
#define GROUP_SHAPE __attribute__((reqd_work_group_size(LOCAL_SIZE, 1, 1)))
#else
#define TEAM 1
#define GROUP_SHAPE
#endif

// The spelling of oututWidth is part of the interface.
#define REDUCTION_PARAMS                                                            \
    int global_size_dim0, int global_size_dim1, int global_size_dim2,               \
        __read_only image2d_t input, __write_only image2d_t output, int inputWidth, \
        int inputHeight, int inputChannel, int inputBatch, int inputChannelBlock,   \
        int oututWidth, int outputHeight, int outputChannel, int outputChannelBlock

__constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

// A work-item's place in its team. Only member 0 holds the result, and only it stores.
static inline int member(void)
{
    return get_global_id(0) % TEAM;
}

// Combines `count` pixels, `stride` apart, lane by lane. The whole team must call it.
static inline INPUT_TYPE_I4 fold(__read_only image2d_t input, int2 first, int2 stride, int count,
                                 __local INPUT_TYPE_I4 *partial)
{
    const int me = member();
    INPUT_TYPE_I4 total = (INPUT_TYPE_I)(VALUE);
    for (int i = me; i < count; i += TEAM) {
        const INPUT_TYPE_I4 pixel = RI_DATA(input, nearest, first + i * stride);
        total = OPERATE(total, pixel);
    }
#if LOCAL_SIZE
    partial[me] = total;
    // In each round the upper half of the members still at work hands over to the lower half.
    for (int span = TEAM / 2; span > 0; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span)
            partial[me] = OPERATE(partial[me], partial[me + span]);
    }
    total = partial[me];
#endif
    return total;
}

static inline void store(__write_only image2d_t output, int2 at, INPUT_TYPE_I4 total, int count)
{
#ifdef GET_AVG
    total /= (INPUT_TYPE_I)count;
#endif
    if (member() == 0)
        WI_DATA(output, at, CONVERT_OUTPUT_I4(total));
}

// Global size: (TEAM, H, N * C4).
__kernel GROUP_SHAPE void reduct_width(REDUCTION_PARAMS)
{
    __local INPUT_TYPE_I4 partial[TEAM];
    const int h = get_global_id(1);
    const int n = get_global_id(2) / inputChannelBlock;
    const int block = get_global_id(2) % inputChannelBlock;
    const int row = n * inputHeight + h;

    const int2 first = (int2)(block * inputWidth, row);
    const INPUT_TYPE_I4 total = fold(input, first, (int2)(1, 0), inputWidth, partial);
    store(output, (int2)(block, row), total, inputWidth);
}

// Global size: (W * TEAM, 1, N * C4).
__kernel GROUP_SHAPE void reduct_height(REDUCTION_PARAMS)
{
    __local INPUT_TYPE_I4 partial[TEAM];
    const int w = get_global_id(0) / TEAM;
    const int n = get_global_id(2) / inputChannelBlock;
    const int block = get_global_id(2) % inputChannelBlock;
    const int column = block * inputWidth + w;

    const int2 first = (int2)(column, n * inputHeight);
    const INPUT_TYPE_I4 total = fold(input, first, (int2)(0, 1), inputHeight, partial);
    store(output, (int2)(column, n), total, inputHeight);
}

// Global size: (W * TEAM, H, N). The output pixel is (result, 0, 0, 0).
__kernel GROUP_SHAPE void reduct_channel(REDUCTION_PARAMS)
{
    __local INPUT_TYPE_I4 partial[TEAM];
    const int w = get_global_id(0) / TEAM;
    const int h = get_global_id(1);
    const int n = get_global_id(2);
    const int2 at = (int2)(w, n * inputHeight + h);
    const int2 stride = (int2)(inputWidth, 0);

    // The last pixel is kept out of the fold, because its unused lanes may hold anything.
    const int whole = inputChannelBlock - 1;
    const int used = inputChannel - whole * 4;
    const INPUT_TYPE_I4 last = RI_DATA(input, nearest, at + whole * stride);
    INPUT_TYPE_I4 lanes = fold(input, at, stride, whole, partial);
    lanes.x = OPERATE(lanes.x, last.x);
    if (used > 1)
        lanes.y = OPERATE(lanes.y, last.y);
    if (used > 2)
        lanes.z = OPERATE(lanes.z, last.z);
    if (used > 3)
        lanes.w = OPERATE(lanes.w, last.w);

    INPUT_TYPE_I4 total = 0;
    total.x = OPERATE(OPERATE(lanes.x, lanes.y), OPERATE(lanes.z, lanes.w));
    store(output, at, total, inputChannel);
}

// Global size: (W * TEAM, H, C4).
__kernel GROUP_SHAPE void reduct_batch(REDUCTION_PARAMS)
{
    __local INPUT_TYPE_I4 partial[TEAM];
    const int w = get_global_id(0) / TEAM;
    const int h = get_global_id(1);
    const int block = get_global_id(2);
    const int2 at = (int2)(block * inputWidth + w, h);

    const INPUT_TYPE_I4 total = fold(input, at, (int2)(0, inputHeight), inputBatch, partial);
    store(output, at, total, inputBatch);
}
