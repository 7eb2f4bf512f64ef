version: 2
backend: gl
source: gl_textures.comp
params: {fault: [false, true], C: 6, H: 3, W: 5}
domain: {C: {min: 1, max: 16}, H: {min: 1, max: 8}, W: {min: 1, max: 16}}
defines: {FAULT: $fault, FORMAT: rgba32f}
x-texture: &texture
  shape: [C, H, W]
  axes: [c, h, w]
  dtype: float32
  storage: image3d
  layout: c/4 h w c%4
tensors:
  src: *texture
  dst: {<<: *texture, role: output}
global: [W, H, "cdiv(dst.shape[0], 4)"]
expect: {dst: src}

cases:
  - {name: lanes_reversed, defines: {ENTRY: lanes_reversed}, tags: ["kind:mismatch"], params: {C: 8}}

  - {name: last_slice_unwritten, defines: {ENTRY: last_slice_unwritten}, tags: ["kind:unwritten"]}

  - name: edge_guard_missing
    defines: {ENTRY: edge_guard_missing}
    tags: ["kind:stray-write"]
    tensors: {dst: {padding: [[0, 0], [0, 1], [0, 1]]}}

  - name: sum_reads_unused_lanes
    defines: {ENTRY: sum_reads_unused_lanes}
    tags: ["kind:stray-read"]
    tensors: {dst: {shape: [1, H, W]}}
    expect: {dst: "src.sum(axis=0, keepdims=True)"}

  - name: half_scale_slightly_off
    defines: {ENTRY: half_scale_slightly_off, FORMAT: rgba16f}
    tags: ["kind:mismatch"]
    tensors: {src: {dtype: float16}, dst: {dtype: float16}}
    expect: {dst: src * 0.33}

  - name: implicit_conversion
    defines: {ENTRY: implicit_conversion, DESKTOP_HABITS: true}
    tags: ["kind:build-error"]
    expect: {dst: src * 2}
