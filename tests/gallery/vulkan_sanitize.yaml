version: 2
backend: vulkan
source: vulkan_sanitize.comp
params: {fault: [false, true], W: 8}
defines: {FAULT: $fault}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [W]
expect: {dst: src}

cases:
  - name: discarded_read
    defines: {ENTRY: discarded_read}
    tags: ["kind:stray-read", sanitize]
    expect: {dst: "np.append(src[1:], 0)"}

  - {name: far_write, defines: {ENTRY: far_write}, tags: ["kind:stray-write", sanitize]}
  - {name: struct_write, defines: {ENTRY: struct_write}, tags: ["kind:stray-write", sanitize]}
  - {name: struct_read, defines: {ENTRY: struct_read}, tags: ["kind:stray-read", sanitize]}
