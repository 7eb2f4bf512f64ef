version: 2
backend: vulkan
source: vulkan_buffers.comp
params: {fault: [false, true], H: 3, W: 10, border: 0}
domain: {H: {min: 1, max: 8}, W: {min: 1, max: 64}}
defines: {FAULT: $fault}
x-rows: &rows {shape: [H, W], dtype: float32, padding: [[0, 0], [border, border]]}
x-column: &column {dst: {shape: [H], padding: [[0, 0]]}}
tensors:
  src: *rows
  dst: {<<: *rows, role: output}
args: {pitch: "src.stride[0]", first: src.offset}
global: [H]
expect: {dst: src}

cases:
  - {name: tail_unwritten, defines: {ENTRY: tail_unwritten}, tags: ["kind:unwritten"]}
  - {name: write_past_end, defines: {ENTRY: write_past_end}, tags: ["kind:stray-write"]}
  - {name: write_before_start, defines: {ENTRY: write_before_start}, tags: ["kind:stray-write"]}
  - {name: input_cleared, defines: {ENTRY: input_cleared}, tags: ["kind:input-modified"]}
  - {name: misspelt, defines: {ENTRY: misspelt, MISSPELT: true}, tags: ["kind:build-error"]}

  - name: byte_past_end
    defines: {ENTRY: write_past_end, T: uint8_t}
    tags: ["kind:stray-write"]
    params: {W: 12}
    checks: {gaps: false}
    tensors: {src: {dtype: uint8}, dst: {dtype: uint8}}

  - name: write_into_padding
    defines: {ENTRY: write_into_padding}
    tags: ["kind:stray-write"]
    params: {border: 1}

  - name: read_before_start
    defines: {ENTRY: read_before_start}
    tags: ["kind:stray-read"]
    checks: {gaps: false}
    tensors: *column
    expect: {dst: "np.append(0, src[:-1, -1])"}

  - name: stride_ignored
    defines: {ENTRY: stride_ignored}
    tags: ["kind:stray-read", "pattern:gaps"]
    tensors: *column
    expect: {dst: "src[:, 0]"}

  - name: exp_not_shifted
    defines: {ENTRY: exp_not_shifted}
    tags: ["kind:mismatch", "pattern:far-negative"]
    checks: {masked: false}
    tensors: *column
    expect: {dst: "src.max(1) + np.log(np.exp(src - src.max(1, keepdims=True)).sum(1))"}

  - name: sum_in_half
    defines: {ENTRY: sum_in_half}
    tags: ["kind:mismatch"]
    params: {W: 256}
    tensors: *column
    expect: {dst: src.sum(axis=1)}

  - name: stored_half_slightly_off
    defines: {ENTRY: stored_half_slightly_off, T: float16_t}
    tags: ["kind:mismatch"]
    tensors: {src: {dtype: float16}, dst: {dtype: float16}}
    expect: {dst: src * 0.33}

  - name: dither_seeded_by_clock
    defines: {ENTRY: dither_seeded_by_clock}
    tags: ["kind:nondeterministic"]
    params: {W: 64}

  - name: barrier_missing
    source: vulkan_groups.comp
    defines: {ENTRY: barrier_missing, WITH_TILE: true}
    tags: ["kind:mismatch"]
    tensors: {src: {shape: [256], padding: null}, dst: {shape: [256], padding: null}}
    args: null
    global: [256]
    expect: {dst: "src[::-1]"}
    checks: {races: false}
