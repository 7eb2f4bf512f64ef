version: 2
backend: opencl
source: sanitize.cl
params: {fault: [false, true], W: 8}
defines: {FAULT: $fault, W: $W}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [W]
local: [W]
expect: {dst: src}

cases:
  - name: discarded_read
    kernel: discarded_read
    tags: ["kind:stray-read", sanitize]
    expect: {dst: "np.append(src[1:], 0)"}

  - {name: local_overrun, kernel: local_overrun, tags: ["kind:stray-write", sanitize]}

  - name: barrier_missing
    kernel: barrier_missing
    tags: ["kind:race", sanitize]
    expect: {dst: "np.append(src[0], src[:-1])"}

  - name: wrong_fence
    kernel: wrong_fence
    tags: ["kind:race", sanitize]
    expect: {dst: "src[::-1]"}

  - {name: barrier_in_branch, kernel: barrier_in_branch, tags: ["kind:barrier-divergence", sanitize]}

  - name: accumulator_uninitialised
    kernel: accumulator_uninitialised
    tags: ["kind:uninitialised", sanitize]
