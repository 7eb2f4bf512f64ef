version: 2
backend: opencl
source: sweep.cl
cases:
  - name: copy
    kernel: patches
    params: {n: 0}  # changes only the data
    defines: {HEIGHT: 1, WIDTH: 8, CHANNELS: 1, WINDOW: 1, STRIDE: 1, PAD: 0, OUT_WIDTH: 8}
    tensors:
      src: {shape: [8], dtype: float32}
      dst: {shape: [8], dtype: float32, role: output}
    global: [8, 1, 1]
    expect: {dst: src}
