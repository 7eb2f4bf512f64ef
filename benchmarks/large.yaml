version: 2
cases:
  - name: outer
    backend: opencl
    source: large.cl
    kernel: outer
    params: {H: 8000, W: 8000}  # 256 MB
    tensors:
      a: {shape: [H], dtype: float32}
      b: {shape: [W], dtype: float32}
      dst: {shape: [H, W], dtype: float32, role: output}
    global: [W, H]
    expect:
      dst: np.outer(a, b)
