#version 450
// Faults with Vulkan's storage buffers. ENTRY names the function to run; an invocation takes a row.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_ARB_shader_clock : require

#ifdef FAULT
#define EITHER(wrong, right) (wrong)
#else
#define EITHER(wrong, right) (right)
#endif
#ifndef T
#define T float
#endif

layout(local_size_x = 1) in;
layout(constant_id = 0) const int W = 1;
layout(push_constant) uniform Rows { int H, pitch, first; };
layout(binding = 0) buffer Src { T src[]; };
layout(binding = 1) buffer Dst { T dst[]; };

#define Y int(gl_GlobalInvocationID.x)
#define AT(x) (first + Y * pitch + (x))

void copy(int from, int to) {
    for (int x = from; x < to; ++x) dst[AT(x)] = src[AT(x)];
}

void tail_unwritten() { copy(0, EITHER(W & ~3, W)); }

void write_past_end() {
    copy(0, W);
    if (EITHER(Y == H - 1, false)) dst[dst.length()] = T(0);
}

void write_before_start() {
    copy(0, W);
    if (EITHER(Y == 0, false)) dst[AT(-1)] = T(0);
}

void write_into_padding() { copy(EITHER(-1, 0), W); }

void input_cleared() {
    copy(0, W);
    if (EITHER(true, false)) src[AT(0)] = T(0);
}

// The last element of the row before.
void read_before_start() { dst[Y] = EITHER(true, Y > 0) ? src[AT(-1)] : T(0); }

void stride_ignored() { dst[Y] = src[EITHER(first + Y * W, AT(0))]; }

void exp_not_shifted() {
    float peak = EITHER(0.0, src[AT(0)]), sum = 0.0;
    for (int x = 0; x < EITHER(0, W); ++x) peak = max(peak, float(src[AT(x)]));
    for (int x = 0; x < W; ++x) sum += exp(src[AT(x)] - peak);
    dst[Y] = T(peak + log(sum));
}

void sum_in_half() {
    float sum = 0.0;
    for (int x = 0; x < W; ++x) {
        sum = EITHER(float(float16_t(sum) + float16_t(src[AT(x)])), sum + src[AT(x)]);
    }
    dst[Y] = T(sum);
}

// Halves that are only loaded and stored earn no allowance for half arithmetic.
void stored_half_slightly_off() {
    for (int x = 0; x < W; ++x) dst[AT(x)] = T(float(src[AT(x)]) * EITHER(0.3315, 0.33));
}

// The noise is one unit in the last place, well within the tolerance.
void dither_seeded_by_clock() {
    for (int x = 0; x < W; ++x) {
        uint noise = (EITHER(clock2x32ARB().x, 1u) + uint(x)) * 2654435761u >> 31;
        dst[AT(x)] = T(uintBitsToFloat(floatBitsToUint(float(src[AT(x)])) ^ noise));
    }
}

#if defined(MISSPELT) && defined(FAULT)
void misspelt() { cpoy(0, W); }
#else
void misspelt() { copy(0, W); }
#endif

void main() { ENTRY(); }
