version: 2
backend: opencl
source: checked.cl
params: {fault: [false, true], H: 3, W: 22}
defines: {FAULT: $fault}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [W]

cases:
  - name: ties_share_a_rank
    kernel: ties_share_a_rank
    tags: ["kind:mismatch", "pattern:ties"]
    tensors: {dst: {dtype: int32}}
    check: {dst: "(src[dst] == np.sort(src)) & (np.sort(dst) == np.arange(W))"}

  - name: top_starts_too_high
    kernel: top_starts_too_high
    tags: ["kind:mismatch", "pattern:far-negative"]
    tensors: {src: {shape: [H, W]}, dst: {shape: [H], dtype: int32}}
    global: [H]
    check: {dst: "src[np.arange(H), dst] == src.max(axis=1)"}

  - name: compaction_keeps_zeros
    kernel: compaction_keeps_zeros
    tags: ["kind:mismatch", "pattern:ties"]
    tensors: {count: {shape: [1], dtype: int32, role: output, prefill: 0}}
    expect: {count: (src > 0).sum()}
    check: {dst: "sorted(dst[:count[0]]) == sorted(src[src > 0])"}

  - name: unwritten_past_a_lax_check
    kernel: unwritten_past_a_lax_check
    tags: ["kind:unwritten"]
    check: {dst: "dst[0] == src[0]"}

  - name: stray_read_past_a_lax_check
    kernel: stray_read_past_a_lax_check
    tags: ["kind:stray-read"]
    check: {dst: "dst[0] == src[0]"}
