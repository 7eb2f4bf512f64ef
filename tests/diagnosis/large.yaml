version: 2
backend: opencl
source: large.cl
params: {H: 1025, W: 1027}
tensors:
  src: {shape: [H, W], dtype: float32, data: {min: 1, max: 2}}
  dst: {shape: [H, W], dtype: float32, role: output, tolerance: exact}
global: [W, H]
expect: {dst: src}

cases:
  - {name: tail, kernel: tail}
  - {name: stops, kernel: stops}
  - {name: scaled, kernel: scaled}
  - {name: scaled_but_one, kernel: scaled_but_one}
  - {name: stray, kernel: stray}
  - {name: only_optimised, kernel: only_optimised}
  - {name: worst_only_optimised, kernel: worst_only_optimised}
  - {name: worse_in_a_batch, kernel: worse_in_a_batch}
  - {name: padded, kernel: ignores_padding, tensors: {src: {padding: [[0, 0], [0, 1]]}}}
