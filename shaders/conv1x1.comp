// 1x1 convolution with bias and an optional activation, on channels packed by four in 3D textures.
//
// The host supplies the version line, a default float precision, PRECISION, FORMAT, XLOCAL, YLOCAL
// and ZLOCAL, and may define RELU or RELU6. An invocation computes uUnroll adjacent texels of a row.
//
// Sizes arrive in blocks of four channels, so unused input lanes are multiplied in: they must be
// finite in both uInput and uKernel, and zero in one of them.

layout(local_size_x = XLOCAL, local_size_y = YLOCAL, local_size_z = ZLOCAL) in;

layout(FORMAT, binding = 0) writeonly uniform PRECISION image3D uOutput;
layout(location = 1) uniform PRECISION sampler3D uInput;
// Texel (i, b, 0) holds the weights from input channel i to output block b.
layout(location = 2) uniform PRECISION sampler3D uKernel;
layout(std430, binding = 3) readonly buffer bias { vec4 data[]; } uBias;

layout(location = 8) uniform int uUnroll;
layout(location = 10) uniform ivec3 uOutputSize;
layout(location = 11) uniform ivec3 uInputSize;

// The sum is highp whatever PRECISION is: a half accumulator loses accuracy with every channel.
highp vec4 convolve(ivec3 texel) {
    highp vec4 sum = uBias.data[texel.z];
    for (int block = 0; block < uInputSize.z; ++block) {
        highp vec4 channels = texelFetch(uInput, ivec3(texel.xy, block), 0);
        for (int lane = 0; lane < 4; ++lane) {
            sum += channels[lane] * texelFetch(uKernel, ivec3(4 * block + lane, texel.z, 0), 0);
        }
    }
    return sum;
}

vec4 activate(vec4 value) {
#if defined(RELU6)
    return clamp(value, 0.0, 6.0);
#elif defined(RELU)
    return max(value, 0.0);
#else
    return value;
#endif
}

void main() {
    ivec3 id = ivec3(gl_GlobalInvocationID);
    for (int i = 0; i < uUnroll; ++i) {
        ivec3 texel = ivec3(id.x * uUnroll + i, id.yz);
        if (all(lessThan(texel, uOutputSize))) {
            imageStore(uOutput, texel, activate(convolve(texel)));
        }
    }
}
