#version 310 es
// Faults with [C, H, W] tensors whose channels are packed by four into the slices of a 3D texture.
// ENTRY names the function to run.

layout(local_size_x = 2, local_size_y = 2) in;
uniform highp sampler3D src;
layout(FORMAT, binding = 0) writeonly uniform highp image3D dst;
uniform int C, H, W;

#define HERE ivec3(gl_GlobalInvocationID)

void lanes_reversed() {
#ifdef FAULT
    imageStore(dst, HERE, texelFetch(src, HERE, 0).wzyx);
#else
    imageStore(dst, HERE, texelFetch(src, HERE, 0));
#endif
}

void last_slice_unwritten() {
#ifdef FAULT
    if (HERE.z >= C / 4) return;
#endif
    imageStore(dst, HERE, texelFetch(src, HERE, 0));
}

void edge_guard_missing() {
#ifndef FAULT
    if (HERE.x >= W || HERE.y >= H) return;
#endif
    imageStore(dst, HERE, texelFetch(src, HERE, 0));
}

void sum_reads_unused_lanes() {
    float sum = 0.0;
#ifdef FAULT
    for (int c = 0; c < C; c += 4) sum += dot(texelFetch(src, ivec3(HERE.xy, c / 4), 0), vec4(1.0));
#else
    for (int c = 0; c < C; ++c) sum += texelFetch(src, ivec3(HERE.xy, c / 4), 0)[c % 4];
#endif
    imageStore(dst, HERE, vec4(sum));
}

// Three per cent is small beside what half precision is often allowed. The twin's store truncates.
void half_scale_slightly_off() {
#ifdef FAULT
    imageStore(dst, HERE, texelFetch(src, HERE, 0) * 0.34);
#else
    imageStore(dst, HERE, texelFetch(src, HERE, 0) * 0.33);
#endif
}

#ifdef DESKTOP_HABITS
void implicit_conversion() {
#ifdef FAULT
    imageStore(dst, HERE, texelFetch(src, HERE, 0) * 2);
#else
    imageStore(dst, HERE, texelFetch(src, HERE, 0) * 2.0);
#endif
}
#endif

void main() { ENTRY(); }
