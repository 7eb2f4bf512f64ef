version: 2
source: barriers.comp
params: {fault: [false, true], W: 5}
defines: {FAULT: $fault, W: $W}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
groups: [1]
expect: {dst: "src[::-1]"}
checks: {guards: false}   # the list of what cannot be checked in shared memory
tags: ["kind:barrier-divergence", sanitize]

cases:
  - {name: gl_return, backend: gl, defines: {ENTRY: return_before_barrier}}
  - {name: gl_branches, backend: gl, defines: {ENTRY: barrier_in_each_branch}}
  - {name: gl_loop, backend: gl, defines: {ENTRY: loop_ends_unevenly}}
  - {name: vulkan_return, backend: vulkan, defines: {ENTRY: return_before_barrier}}
  - {name: vulkan_branches, backend: vulkan, defines: {ENTRY: barrier_in_each_branch}}
  - {name: vulkan_loop, backend: vulkan, defines: {ENTRY: loop_ends_unevenly}}
