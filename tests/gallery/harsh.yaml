version: 2
backend: opencl
source: harsh.cl
params: {fault: [false, true], H: 4, W: 64}
defines: {FAULT: $fault}
tensors:
  src: {shape: [H, W], dtype: float32}
  dst: {shape: [H], dtype: float32, role: output}
global: [H]
x-log-sum-exp: &log_sum_exp
  dst: src.max(1) + np.log(np.exp(src - src.max(1, keepdims=True)).sum(1))

cases:
  - name: exp_not_shifted
    kernel: exp_not_shifted
    tags: ["kind:mismatch", "pattern:large"]
    checks: {masked: false}
    expect: *log_sum_exp

  - name: peak_skips_the_tail
    kernel: peak_skips_the_tail
    tags: ["kind:mismatch", "pattern:tall"]
    params: {H: 256, W: 4}
    checks: {masked: false, large: false, huge: false, far-negative: false}
    expect: *log_sum_exp

  - name: norm_of_zeros
    kernel: norm_of_zeros
    tags: ["kind:mismatch", "pattern:zeros"]
    tensors: {dst: {shape: [H, W]}}
    expect: {dst: "src / np.sqrt((src**2).sum(1, keepdims=True) + 1e-12)"}

  - name: epsilon_outside_the_root
    kernel: epsilon_outside_the_root
    tags: ["kind:mismatch", "pattern:tiny"]
    tensors: {dst: {shape: [H, W]}}
    expect: {dst: "src / np.sqrt((src**2).sum(1, keepdims=True) + 1e-6)"}

  - name: variance_cancels
    kernel: variance_cancels
    tags: ["kind:mismatch", "pattern:offset"]
    expect: {dst: src.var(axis=1)}

  - name: max_starts_at_minus_1e9
    kernel: max_starts_at_minus_1e9
    tags: ["kind:mismatch", "pattern:far-negative"]
    checks: {nan: false}
    expect: {dst: src.max(axis=1)}

  - name: max_skips_one
    kernel: max_skips_one
    tags: ["kind:mismatch", "pattern:spike"]
    params: {H: 16, W: 1024}
    tensors: {src: {dtype: uint8}, dst: {dtype: uint8}}
    expect: {dst: src.max(axis=1)}

  - name: min_skips_the_first
    kernel: min_skips_the_first
    tags: ["kind:mismatch", "pattern:dip"]
    params: {W: 4096}
    tensors: {src: {dtype: uint8}, dst: {dtype: uint8}}
    expect: {dst: src.min(axis=1)}

  - name: sum_in_16_bits
    kernel: sum_in_16_bits
    tags: ["kind:mismatch", "pattern:top"]
    params: {W: 280}
    tensors: {src: {dtype: uint8}, dst: {dtype: uint32}}
    expect: {dst: src.sum(axis=1)}

  - name: store_not_saturated
    kernel: store_not_saturated
    tags: ["kind:mismatch", "pattern:large"]
    tensors: {dst: {shape: [H, W], dtype: int8}}
    expect: {dst: "np.rint(src * 4).clip(-128, 127)"}

  - name: halves_round_away
    kernel: halves_round_away
    tags: ["kind:mismatch", "pattern:round"]
    tensors: {dst: {shape: [H, W], dtype: int32}}
    expect: {dst: np.rint(src * 64)}

  - name: small_term_dropped
    kernel: small_term_dropped
    tags: ["kind:mismatch", "pattern:small"]
    tensors: {src: {dtype: float16}, bias: {shape: [H], dtype: float16}, dst: {dtype: float16}}
    expect: {dst: src.sum(1) + 1e-4 * bias}

  - name: half_store_off_by_a_step
    kernel: half_store_off_by_a_step
    tags: ["kind:mismatch", "pattern:mixed"]
    tensors: {src: {dtype: float16}, dst: {shape: [H, W], dtype: float16}}
    expect: {dst: src / 255}

  - name: running_sum_of_masked
    kernel: running_sum_of_masked
    tags: ["kind:mismatch"]
    tensors: {src: {data: {special: -inf}}}
    expect: *log_sum_exp
