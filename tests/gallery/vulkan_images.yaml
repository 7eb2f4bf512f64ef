version: 2
backend: vulkan
source: vulkan_images.comp
params: {fault: [false, true], H: 3, W: 5}
defines: {FAULT: $fault}
tensors:
  src: {shape: [H, W], dtype: float32, storage: image2d}
  dst: {shape: [H, W], dtype: float32, storage: image2d, role: output}
global: [W, H]
expect: {dst: src}

cases:
  - {name: last_row_unwritten, defines: {ENTRY: last_row_unwritten}, tags: ["kind:unwritten"]}

  - name: edge_guard_missing
    defines: {ENTRY: edge_guard_missing}
    tags: ["kind:stray-write"]
    tensors: {dst: {padding: [[0, 1], [0, 1]]}}

  - name: samples_the_corner
    defines: {ENTRY: samples_the_corner}
    tags: ["kind:mismatch"]
    params: {H: 4, W: 8}
    checks: {nan: false}
    tensors: {src: {filter: linear}}
