#version 450
// A depthwise convolution with a bias, for Vulkan: each channel has its own SIZE x SIZE filter.
//
// `src` and `dst` are [C, H, W], with the channels packed by four into the slices of a 3D image.
// `weights` is [C, SIZE, SIZE] and `bias` is [C], packed alike. Outside `src` lie zeros.
// FORMAT is the format qualifier of `dst`.

layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 2) const int SIZE = 3;

layout(binding = 0) uniform sampler3D src;
layout(binding = 1, FORMAT) writeonly uniform image3D dst;
layout(binding = 2) readonly buffer Weights { vec4 weights[]; };
layout(binding = 3) readonly buffer Bias { vec4 bias[]; };
layout(binding = 4) uniform Shapes { ivec3 src_size, dst_size; };
layout(push_constant) uniform Window { int stride, pad; };

void main() {
    ivec3 here = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(here, dst_size))) return;
    ivec2 corner = here.xy * stride - pad;
    vec4 sum = bias[here.z];
    for (int y = max(0, -corner.y); y < min(SIZE, src_size.y - corner.y); ++y) {
        for (int x = max(0, -corner.x); x < min(SIZE, src_size.x - corner.x); ++x) {
            vec4 texel = texelFetch(src, ivec3(corner + ivec2(x, y), here.z), 0);
            sum += texel * weights[(here.z * SIZE + y) * SIZE + x];
        }
    }
    imageStore(dst, here, sum);
}
