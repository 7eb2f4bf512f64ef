version: 2
backend: opencl
source: images.cl
requires: [images]
params: {fault: [false, true], C: 6, W: 5}
domain: {C: {min: 1, max: 16}, W: {min: 1, max: 16}}
defines: {FAULT: $fault}
x-image: &image {shape: [C, W], axes: [c, w], dtype: float32, storage: image2d, layout: c/4 w c%4}
tensors: {src: *image}
global: [W, "cdiv(C, 4)"]
expect: {dst: src}

cases:
  - name: lanes_reversed
    kernel: lanes_reversed
    tags: ["kind:mismatch"]
    params: {C: 8}
    tensors: {dst: {<<: *image, role: output}}

  - name: last_block_unwritten
    kernel: last_block_unwritten
    tags: ["kind:unwritten"]
    tensors: {dst: {<<: *image, role: output, dtype: float16}}

  - name: max_reads_unused_lanes
    checks: {nan: false}
    kernel: max_reads_unused_lanes
    tags: ["kind:stray-read"]
    tensors: {dst: {shape: [W], dtype: float32, role: output}}
    global: [W]
    expect: {dst: src.max(axis=0)}
