version: 2
backend: opencl
source: views.cl
params: {fault: [false, true], H: 3, W: 22}
defines: {FAULT: $fault}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [W]
expect: {dst: src}

cases:
  - name: broadcast_ignored
    kernel: broadcast_ignored
    tags: ["kind:stray-read"]
    tensors:
      src: {shape: [H, W]}
      bias: {shape: [H, W], dtype: float32, strides: [0, 1]}
      dst: {shape: [H, W]}
    args: {bias_pitch: "bias.byte_stride[0]"}
    global: [W, H]
    expect: {dst: src + bias}

  - name: unsafe_in_place
    kernel: unsafe_in_place
    tags: ["kind:mismatch"]
    tensors: {dst: {within: src}}
    global: [1]
    expect: {dst: "src + np.pad(src, (1, 0))[:-1]"}

  - name: writes_into_neighbour
    kernel: writes_into_neighbour
    tags: ["kind:input-modified"]
    tensors: {dst: {within: src, offset: W}}
    args: {first: dst.offset}
    global: [1]
    expect: {dst: 2 * src}

  - name: fills_the_gaps
    kernel: fills_the_gaps
    tags: ["kind:stray-write"]
    tensors: {dst: {strides: [3]}}
    args: {step: "dst.stride[0]"}

  - name: overhang_too_early
    kernel: overhang_too_early
    tags: ["kind:stray-read"]
    tensors: {dst: {shape: [W + 2]}}
    global: ["cdiv(W, 4)"]
    expect: {dst: "np.ma.masked_array(np.pad(src, (0, 2)), np.arange(W + 2) >= W)"}

  - name: masked_too_much
    kernel: masked_too_much
    tags: ["kind:unwritten"]
    expect: {dst: "np.ma.masked_where(src < 0, np.sqrt(src))"}
    checks: {nan: false}
