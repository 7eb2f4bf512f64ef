version: 1
cases:
- name: second_stage_wrong
  description: stages/second_stage_wrong[fault=true] on 'mixed' data, seed 0
  backend: opencl
  params:
    fault: [true]
    H: 3
    W: 7
  tensors:
    src:
      shape: [H, W]
      dtype: float32
      data: {file: data/src.npy}
    mean:
      shape: [H, 1]
      dtype: float32
      role: scratch
      tolerance: {bound: saved.load("mean.limit")}
    dst:
      shape: [H, W]
      dtype: float32
      role: output
      tolerance: {bound: saved.load("dst.limit")}
  stages:
  - name: mean
    source: src/stages.cl
    kernel: row_mean
    global: [H]
  - name: subtract
    source: src/stages.cl
    kernel: subtract
    defines: {FAULT: $fault}
    global: [W, H]
  references: {saved: saved.py}
  expect: {mean: saved.load("mean.expected"), dst: saved.load("dst.expected")}
