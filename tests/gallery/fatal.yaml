version: 2
backend: opencl
source: fatal.cl
params: {fault: [false, true], W: 8}
defines: {FAULT: $fault}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
expect: {dst: src}

cases:
  - {name: wild_write, kernel: wild_write, tags: ["kind:crash", slow], global: [W]}
  - {name: endless_loop, kernel: endless_loop, tags: ["kind:timeout", slow], global: [1]}

  - name: wild_shared_write
    backend: vulkan
    source: barriers.comp
    tags: ["kind:crash", slow]
    defines: {ENTRY: wild_shared_write, W: $W}
    checks: {races: false}
    groups: [1]
    expect: {dst: "src[::-1]"}

  - name: endless_shader_loop
    backend: vulkan
    source: vulkan_groups.comp
    tags: ["kind:timeout", slow]
    defines: {ENTRY: endless_loop}
    groups: [4096]
