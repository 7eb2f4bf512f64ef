#version 450
// sweep.cl as a Vulkan shader.
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Source { float src[]; };
layout(binding = 1) buffer Target { float dst[]; };

float load_or_zero(int c, int y, int x) {
    bool inside = y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH;
    return inside ? src[(c * HEIGHT + y) * WIDTH + x] : 0.0;
}

void main() {
    ivec3 id = ivec3(gl_GlobalInvocationID);
    if (id.x >= OUT_WIDTH) return;
    int at = ((id.y * OUT_WIDTH + id.x) * CHANNELS + id.z) * WINDOW * WINDOW;
    for (int ky = 0; ky < WINDOW; ++ky)
        for (int kx = 0; kx < WINDOW; ++kx)
            dst[at++] = load_or_zero(id.z, id.y * STRIDE - PAD + ky, id.x * STRIDE - PAD + kx);
}
