version: 2
backend: opencl
source: stages.cl
params: {fault: [false, true], H: 3, W: 7}
tensors:
  src: {shape: [H, W], dtype: float32}
  mean: {shape: [H, 1], dtype: float32, role: scratch}
  dst: {shape: [H, W], dtype: float32, role: output}
expect:
  mean: "src.mean(axis=1, keepdims=True)"
  dst: src - mean

x-mean: &mean {name: mean, kernel: row_mean, global: [H]}
x-subtract: &subtract {name: subtract, kernel: subtract, global: [W, H]}

cases:
  - name: first_stage_wrong
    tags: ["kind:mismatch", "stage:mean"]
    stages: [{<<: *mean, defines: {FAULT: $fault}}, *subtract]

  - name: second_stage_wrong
    tags: ["kind:mismatch", "stage:subtract"]
    stages: [*mean, {<<: *subtract, defines: {FAULT: $fault}}]
