version: 2
backend: opencl
source: red.cl
params: {H: 3163, W: 3163, FAULT: none}  # 10 million elements
options: -DFAULT_${FAULT}
global: [W, H]

x-dst: &dst {shape: [H, W], dtype: float32, role: output}

cases:
  - name: outer
    kernel: outer
    tensors: {a: {shape: [H], dtype: float32}, b: {shape: [W], dtype: float32}, dst: *dst}
    expect: {dst: "np.outer(a, b)"}

  - name: affine
    kernel: affine
    tensors: {src: {shape: [H, W], dtype: float32}, dst: *dst}
    expect: {dst: 3 * src + 1}

  - name: stencil
    kernel: stencil
    tensors: {src: {shape: [H + 2, W + 2], dtype: float32}, dst: *dst}
    expect:
      dst: src[:-2, 1:-1] + src[2:, 1:-1] + src[1:-1, :-2] + src[1:-1, 2:] - 4 * src[1:-1, 1:-1]

  - name: integers
    kernel: integers
    tensors: {src: {shape: [H, W], dtype: int16}, dst: {<<: *dst, dtype: int32}}
    expect: {dst: 3 * src.astype(np.int32) + 1}
