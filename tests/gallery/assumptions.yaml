version: 2
backend: opencl
source: assumptions.cl
params: {fault: [false, true], H: 3, W: 10}
defines: {FAULT: $fault}
x-rows: &rows {src: {shape: [H, W]}, dst: {shape: [H, W]}}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [W]
expect: {dst: src}

cases:
  - name: adds_past_the_end
    kernel: adds_past_the_end
    tags: ["kind:stray-write"]
    tensors: {src: null, dst: {role: inout}}
    global: [16]
    expect: {dst: dst + 0.75}

  - name: scales_old_contents_by_zero
    kernel: scales_old_contents_by_zero
    tags: ["kind:unwritten", "pattern:old-contents"]
    params: {beta: 0.0}
    tensors: {dst: {role: inout}}
    expect: {dst: src + beta * dst}

  - name: lanes_not_zeroed
    kernel: lanes_not_zeroed
    tags: ["kind:mismatch", "pattern:lanes"]
    tensors:
      src: &packed {axes: [w], layout: w/4 w%4, lane_value: 0}
      dst: *packed
    global: ["cdiv(W, 4)"]
    expect: {dst: src + 1}

  - name: stride_ignored
    kernel: stride_ignored
    tags: ["kind:stray-read", "pattern:gaps"]
    tensors: *rows
    args: {pitch: "src.stride[0]"}
    global: [W, H]

  - name: offset_ignored
    kernel: offset_ignored
    tags: ["kind:stray-write", "pattern:gaps"]
    args: {first: dst.offset}

  - name: strides_swapped
    kernel: strides_swapped
    tags: ["kind:stray-write", "pattern:gaps"]
    tensors: *rows
    args: {from: "src.stride[0]", to: "dst.stride[0]"}
    global: [W, H]

  - name: relies_on_order
    kernel: relies_on_order
    tags: ["kind:race"]
    params: {W: 16}
    local: [16]
    expect: {dst: "src[np.arange(W) // 2]"}
