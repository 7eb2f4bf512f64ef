#version 450
// Faults with Vulkan's images and samplers. ENTRY names the function to run.

layout(local_size_x = 4, local_size_y = 2) in;
layout(set = 1, binding = 0) uniform sampler2D src;
layout(set = 1, binding = 1, r32f) writeonly uniform image2D dst;
layout(set = 0, binding = 0) uniform Size { int H, W; };

#define HERE ivec2(gl_GlobalInvocationID)

void last_row_unwritten() {
#ifdef FAULT
    if (HERE.y == H - 1) return;
#endif
    if (HERE.x < W && HERE.y < H) imageStore(dst, HERE, texelFetch(src, HERE, 0));
}

void edge_guard_missing() {
#ifndef FAULT
    if (HERE.x >= W || HERE.y >= H) return;
#endif
    imageStore(dst, HERE, texelFetch(src, min(HERE, ivec2(W, H) - 1), 0));
}

void samples_the_corner() {
#ifdef FAULT
    vec2 at = vec2(HERE);
#else
    vec2 at = vec2(HERE) + 0.5;
#endif
    if (HERE.x < W && HERE.y < H) imageStore(dst, HERE, textureLod(src, at / vec2(W, H), 0.0));
}

void main() { ENTRY(); }
