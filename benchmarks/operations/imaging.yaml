version: 2
backend: opencl
source: imaging.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: resize_bilinear
    kernel: resize_bilinear
    params: {fault: [0, 1, 2]}
    sets:
      - {h: 7, w: 9, oh: 14, ow: 20}
      - {h: 120, w: 160, oh: 96, ow: 96}
    tensors:
      src: {shape: [h, w], dtype: float32}
      dst: {shape: [oh, ow], dtype: float32, role: output}
    global: ["round_up(ow, 8)", "round_up(oh, 8)"]
    local: [8, 8]
    expect: {dst: "ref.resize_bilinear(src, oh, ow)"}

  - name: resize_nearest
    kernel: resize_nearest
    params: {fault: [0, 1, 2]}
    sets:
      - {h: 5, w: 7, oh: 10, ow: 14, gap: 1}
      - {h: 120, w: 160, oh: 90, ow: 120, gap: 0}
    tensors:
      src: {shape: [h, w, 3], dtype: uint8, padding: [[0, 0], [0, gap], [0, 0]]}
      dst: {shape: [oh, ow, 3], dtype: uint8, role: output}
    args: {pitch: "src.stride[0]"}
    global: ["round_up(ow, 8)", "round_up(oh, 8)"]
    local: [8, 8]
    expect: {dst: "ref.resize_nearest(src, oh, ow)"}

  - name: gaussian_blur
    kernel: gaussian_blur
    params: {fault: [0, 1, 2]}
    sets:
      - {h: 13, w: 21}
      - {h: 128, w: 128}
    tensors:
      src: {shape: [h, w], dtype: float32}
      dst: {shape: [h, w], dtype: float32, role: output}
    global: ["round_up(w, 8)", "round_up(h, 8)"]
    local: [8, 8]
    expect: {dst: ref.gaussian_blur(src)}

  - name: nv12_to_rgb
    kernel: nv12_to_rgb
    params: {fault: [0, 1, 2]}
    sets:
      - {h: 6, w: 10}
      - {h: 144, w: 176}
    tensors:
      luma: {shape: [h, w], dtype: uint8}
      chroma: {shape: [h // 2, w // 2, 2], dtype: uint8}
      rgb: {shape: [h, w, 3], dtype: uint8, role: output}
    global: [w, h]
    expect: {rgb: "ref.nv12_to_rgb(luma, chroma)"}

  - name: max_pool
    kernel: max_pool
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 3, h: 7, w: 9}
      - {c: 16, h: 56, w: 56}
    let: {oh: "cdiv(h, 2)", ow: "cdiv(w, 2)"}
    tensors:
      x: {shape: [c, h, w], dtype: float16}
      y: {shape: [c, oh, ow], dtype: float16, role: output}
    global: [ow, oh, c]
    expect: {y: ref.max_pool(x)}

  - name: average_pool
    kernel: average_pool
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 2, h: 9, w: 12, size: 3, stride: 2, pad: 1}
      - {c: 24, h: 28, w: 28, size: 2, stride: 2, pad: 0}
    let:
      oh: (h + 2 * pad - size) // stride + 1
      ow: (w + 2 * pad - size) // stride + 1
    tensors:
      x: {shape: [c, h, w], dtype: float32}
      y: {shape: [c, oh, ow], dtype: float32, role: output}
    global: [ow, oh, c]
    expect: {y: "ref.average_pool(x, size, stride, pad)"}

  - name: sobel
    kernel: sobel
    params: {fault: [0, 1, 2]}
    sets:
      - {h: 9, w: 13, gap: 3}
      - {h: 120, w: 160, gap: 0}
    tensors:
      src: {shape: [h, w], dtype: uint8, padding: [[0, 0], [0, gap]]}
      dst: {shape: [h, w], dtype: float32, role: output}
    args: {pitch: "src.stride[0]"}
    global: ["round_up(w, 8)", "round_up(h, 8)"]
    local: [8, 8]
    expect: {dst: ref.sobel(src)}

  - name: composite
    kernel: composite
    params: {fault: [0, 1, 2], n: [45, 16384]}
    tensors:
      top: {shape: [n, 4], dtype: float32, data: {min: 0, max: 1}}
      bottom: {shape: [n, 4], dtype: float32, role: inout, data: {min: 0, max: 1}}
    global: ["round_up(n, 64)"]
    local: [64]
    expect: {bottom: "ref.composite(top, bottom)"}
