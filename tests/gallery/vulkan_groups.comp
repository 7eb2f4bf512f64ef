#version 450
// Faults that need a group of several subgroups, or many groups. ENTRY names the function to run.

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) writeonly buffer Dst { float dst[]; };

#define X int(gl_GlobalInvocationID.x)

#ifdef WITH_TILE
shared float tile[256];

void barrier_missing() {
    tile[X] = 0.0;
    barrier();
    tile[X] = src[X];
#ifndef FAULT
    barrier();
#endif
    dst[X] = tile[255 - X];
}
#endif

// A driver that caps each invocation's loops still takes minutes over a million of them.
void endless_loop() {
    float value = src[X % src.length()];
#ifdef FAULT
    while (value < 2.0) value = sin(value);
#endif
    if (X < dst.length()) dst[X] = value;
}

void main() { ENTRY(); }
