#version 450
// Faults that leave no trace in memory, and that only the validation layer finds.

layout(local_size_x = 8) in;
layout(push_constant) uniform Size { int W; };
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) writeonly buffer Dst { float dst[]; };

#define X int(gl_GlobalInvocationID.x)

void discarded_read() {
#ifdef FAULT
    float next = src[X + 1];
#else
    float next = src[min(X + 1, W - 1)];
#endif
    dst[X] = X + 1 < W ? next : 0.0;
}

// Beyond the guard zone, where a robust device drops it.
void far_write() {
    dst[X] = src[X];
#ifdef FAULT
    dst[X + W * 100000] = 0.0;
#endif
}

void main() { ENTRY(); }
