#version 430
// Faults with storage buffers. ENTRY names the function to run; each invocation takes one row.
#ifdef CLOCK
#extension GL_ARB_shader_clock : require
#endif

layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Src { float src[]; };
layout(std430, binding = 1) buffer Dst { float dst[]; };
layout(std140, binding = 0) uniform Sizes { int H, W, pitch, first; };

#define Y int(gl_GlobalInvocationID.x)
#define AT(x) (first + Y * pitch + (x))

void copy_row(int width) {
    for (int x = 0; x < width; ++x) dst[AT(x)] = src[AT(x)];
}

void tail_unwritten() {
#ifdef FAULT
    copy_row(W / 4 * 4);
#else
    copy_row(W);
#endif
}

void zero_unwritten() {
    for (int x = 0; x < W; ++x) {
#ifdef FAULT
        if (src[AT(x)] < 0.0) continue;
#endif
        dst[AT(x)] = max(src[AT(x)], 0.0);
    }
}

void adds_to_old_output() {
#ifndef FAULT
    dst[Y] = 0.0;
#endif
    for (int x = 0; x < W; ++x) dst[Y] += src[AT(x)];
}

void write_past_end() {
    copy_row(W);
#ifdef FAULT
    if (Y == H - 1) dst[AT(W)] = 0.0;
#endif
}

void write_into_padding() {
    copy_row(W);
#ifdef FAULT
    dst[AT(-1)] = 0.0;
#endif
}

void poison_copied_into_padding() {
#ifdef FAULT
    copy_row(W + 1);
#else
    copy_row(W);
#endif
}

void input_cleared() {
    copy_row(W);
#ifdef FAULT
    src[AT(0)] = 0.0;
#endif
}

// The first element of the next row.
void read_past_end() {
#ifdef FAULT
    dst[Y] = src[AT(pitch)];
#else
    dst[Y] = Y + 1 < H ? src[AT(pitch)] : 0.0;
#endif
}

void row_max(float best, int width) {
    for (int x = 0; x < width; ++x) best = max(best, src[AT(x)]);
    dst[Y] = best;
}

void max_reads_padding() {
#ifdef FAULT
    row_max(src[AT(0)], W + 1);
#else
    row_max(src[AT(0)], W);
#endif
}

void max_starts_at_zero() {
#ifdef FAULT
    row_max(0.0, W);
#else
    row_max(src[AT(0)], W);
#endif
}

void terms_through_half() {
    float sum = 0.0;
    for (int x = 0; x < W; ++x) {
#ifdef FAULT
        sum += unpackHalf2x16(packHalf2x16(vec2(src[AT(x)]))).x;
#else
        sum += src[AT(x)];
#endif
    }
    dst[Y] = sum;
}

#ifdef CLOCK
// The noise is one unit in the last place, well within the tolerance.
void dither_seeded_by_clock() {
    for (int x = 0; x < W; ++x) {
#ifdef FAULT
        uint seed = clock2x32ARB().x;
#else
        uint seed = 1u;
#endif
        uint noise = ((seed + uint(x)) * 2654435761u) >> 31;
        dst[AT(x)] = uintBitsToFloat(floatBitsToUint(src[AT(x)]) ^ noise);
    }
}
#endif

void main() { ENTRY(); }
