#version 310 es
// Faults with a work-group's barriers and shared memory, for GL and for Vulkan.
// ENTRY names the function to run. There is one group, with more invocations than elements.

layout(local_size_x = 8) in;
layout(std430, binding = 0) readonly buffer Src { float src[]; };
layout(std430, binding = 1) writeonly buffer Dst { float dst[]; };
shared float tile[8];

#define X int(gl_LocalInvocationID.x)

void return_before_barrier() {
#ifdef FAULT
    if (X >= W) return;
#endif
    if (X < W) tile[X] = src[X];
    barrier();
    if (X < W) dst[X] = tile[W - 1 - X];
}

// Every invocation passes one barrier, but not the same one.
void barrier_in_each_branch() {
    if (X < W) tile[X] = src[X];
#ifdef FAULT
    if (X < W) {
        barrier();
    } else {
        barrier();
    }
#else
    barrier();
#endif
    if (X < W) dst[X] = tile[W - 1 - X];
}

void loop_ends_unevenly() {
#ifdef FAULT
    for (int x = X; x < W; x += 8) {
#else
    for (int x = X; x - X < W; x += 8) {
#endif
        if (x < W) tile[x] = src[x];
        barrier();
        if (x < W) dst[x] = tile[W - 1 - x];
    }
}

void wild_shared_write() {
    if (X < W) tile[X] = src[X];
#ifdef FAULT
    tile[int(gl_NumWorkGroups.x) * 0x1c000000 + X] = 0.0;
#endif
    barrier();
    if (X < W) dst[X] = tile[W - 1 - X];
}

void main() { ENTRY(); }
