version: 2
backend: opencl
source: values.cl
params: {fault: [false, true], H: 8, W: 64}
domain: {H: {min: 1, max: 64}}
defines: {FAULT: $fault}
tensors:
  src: {shape: [H, W], dtype: float32}
  dst: {shape: [H], dtype: float32, role: output}
global: [H]

cases:
  - name: max_starts_at_zero
    checks: {nan: false}
    kernel: max_starts_at_zero
    tags: ["kind:mismatch"]
    expect: {dst: src.max(axis=1)}

  - name: min_starts_at_zero
    checks: {nan: false}
    kernel: min_starts_at_zero
    tags: ["kind:mismatch"]
    expect: {dst: src.min(axis=1)}

  - name: argmax_takes_last_tie
    kernel: argmax_takes_last_tie
    tags: ["kind:mismatch"]
    tensors: {dst: {dtype: int32}}
    expect: {dst: src.argmax(axis=1)}

  - name: midpoint_overflows
    kernel: midpoint_overflows
    tags: ["kind:mismatch"]
    params: {H: 64, W: 2}
    tensors: {src: {dtype: int32}, dst: {dtype: int32}}
    expect: {dst: "src.sum(axis=1, dtype=np.int64) >> 1"}

  - name: negation_wraps
    kernel: negation_wraps
    tags: ["kind:mismatch"]
    params: {H: 64, W: 1}
    tensors: {src: {dtype: int32}, dst: {dtype: int32}}
    expect: {dst: "np.minimum(-src[:, 0].astype(np.int64), 2**31 - 1)"}

  - name: relu_swallows_nan
    kernel: relu_swallows_nan
    tags: ["kind:mismatch"]
    params: {H: 64, W: 1}
    tensors: {src: {data: {special: [nan, inf]}}}
    expect: {dst: "np.maximum(src[:, 0], 0)"}

  - name: sum_drops_a_term
    kernel: sum_drops_a_term
    tags: ["kind:mismatch"]
    params: {W: 4096}
    expect: {dst: src.sum(axis=1)}

  - name: sum_through_half
    kernel: sum_through_half
    tags: ["kind:mismatch"]
    params: {W: 4096}
    expect: {dst: src.sum(axis=1)}

  - name: tiny_outputs_flushed
    kernel: tiny_outputs_flushed
    tags: ["kind:mismatch"]
    params: {W: 1}
    expect: {dst: "src[:, 0] * 1e-12"}
