version: 2
backend: opencl
source: memory.cl
params: {fault: [false, true], H: 3, W: 10}
domain: {H: {min: 1, max: 8}, W: {min: 1, max: 64}}
defines: {FAULT: $fault}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [W]
expect: {dst: src}

x-rows: &rows {shape: [H, W], padding: [[0, 0], [0, 2]]}
x-row-copy: &row_copy
  tensors: {src: *rows, dst: *rows}
  args: {pitch: "src.stride[0]"}
  global: [H]
x-row-fold: &row_fold
  <<: *row_copy
  tensors: {src: *rows, dst: {shape: [H]}}

cases:
  - {name: tail_unwritten, kernel: tail_unwritten, tags: ["kind:unwritten"]}

  - name: zero_unwritten
    checks: {nan: false}
    kernel: zero_unwritten
    tags: ["kind:unwritten"]
    expect: {dst: "np.maximum(src, 0)"}

  - name: integer_zero_unwritten
    kernel: integer_zero_unwritten
    tags: ["kind:unwritten"]
    tensors: {src: {dtype: uint8}, dst: {dtype: uint8}}
    expect: {dst: src >> 7}

  - {name: adds_to_old_output, kernel: adds_to_old_output, tags: ["kind:unwritten"]}
  - name: max_with_old_output
    kernel: max_with_old_output
    tags: ["kind:unwritten"]
    checks: {nan: false}

  - {name: write_before_start, kernel: write_before_start, tags: ["kind:stray-write"]}
  - {name: write_past_end, kernel: write_past_end, tags: ["kind:stray-write"]}
  - {<<: *row_copy, name: write_into_padding, kernel: write_into_padding, tags: ["kind:stray-write"]}

  - name: poison_copied_past_end
    kernel: poison_copied_past_end
    tags: ["kind:stray-write"]
    global: [W + 1]

  - <<: *row_copy
    name: poison_copied_into_padding
    kernel: poison_copied_into_padding
    tags: ["kind:stray-write"]

  - name: input_used_as_scratch
    kernel: input_used_as_scratch
    tags: ["kind:input-modified"]
    expect: {dst: 2 * src}

  - name: read_before_start
    kernel: read_before_start
    tags: ["kind:stray-read"]
    expect: {dst: "np.append(src[0], src[:-1])"}

  - name: read_past_end
    kernel: read_past_end
    tags: ["kind:stray-read"]
    expect: {dst: "np.append(src[1:], src[-1])"}

  - <<: *row_fold
    name: max_reads_padding
    checks: {nan: false}
    kernel: max_reads_padding
    tags: ["kind:stray-read"]
    expect: {dst: src.max(axis=1)}

  - <<: *row_fold
    name: min_reads_padding
    checks: {nan: false}
    kernel: min_reads_padding
    tags: ["kind:stray-read"]
    expect: {dst: src.min(axis=1)}

  - <<: *row_fold
    name: padding_masked_by_zero
    kernel: padding_masked_by_zero
    tags: ["kind:stray-read"]
    expect: {dst: src.sum(axis=1)}

  - name: dither_seeded_by_clock
    kernel: dither_seeded_by_clock
    tags: ["kind:nondeterministic"]
    params: {W: 64}
