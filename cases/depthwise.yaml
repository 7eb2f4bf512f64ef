# A Vulkan shader on images. Its specialisation constants, push constants, uniform block, storage
# blocks, sampler and image all bind by name, and `local` sets the group size.
version: 2
backend: vulkan
source: ../shaders/depthwise.comp
references: {ref: ../references/depthwise.py}

x-packed: &packed {axes: [c, h, w], layout: c/4 h w c%4}

cases:
  - name: images
    params: {dtype: [float32, float16], SIZE: 3, stride: 1, pad: 1}
    sets:
      - {C: 4, H: 8, W: 8}
      - {C: 6, H: 5, W: 11, stride: [1, 2]}
      - {C: 1, H: 3, W: 3, pad: 0}
      - {C: 9, H: 7, W: 6, SIZE: 5, pad: [0, 2]}
    let:
      OH: (H + 2 * pad - SIZE) // stride + 1
      OW: (W + 2 * pad - SIZE) // stride + 1
    where: [OH > 0, OW > 0]
    domain:
      C: {min: 1, max: 20}
      H: {min: 1, max: 24}
      W: {min: 1, max: 24}
      SIZE: {min: 1, max: 5}
      stride: {min: 1, max: 3}
      pad: {min: 0, max: 2}
    defines: {FORMAT: "$('rgba16f' if dtype == 'float16' else 'rgba32f')"}
    tensors:
      src: {<<: *packed, shape: [C, H, W], dtype: $dtype, storage: image3d}
      weights: {<<: *packed, shape: [C, SIZE, SIZE], dtype: float32}
      bias: {shape: [C], axes: [c], layout: c/4 c%4, dtype: float32}
      dst: {<<: *packed, shape: [C, OH, OW], dtype: $dtype, storage: image3d, role: output}
    args: {src_size: src.extent, dst_size: dst.extent}
    global: dst.extent
    local: [4, 4]
    checks: {nan: false}   # the shader skips the zeros outside, which NumPy multiplies by a NaN
    expect:
      dst: ref.depthwise(src, weights, bias, stride, pad)
