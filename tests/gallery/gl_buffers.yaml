version: 2
backend: gl
source: gl_buffers.comp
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

  - name: zero_unwritten
    checks: {nan: false}
    defines: {ENTRY: zero_unwritten}
    tags: ["kind:unwritten"]
    expect: {dst: "np.maximum(src, 0)"}

  - name: adds_to_old_output
    defines: {ENTRY: adds_to_old_output}
    tags: ["kind:unwritten"]
    tensors: *column
    expect: {dst: src.sum(axis=1)}

  - {name: write_past_end, defines: {ENTRY: write_past_end}, tags: ["kind:stray-write"]}

  - name: write_into_padding
    defines: {ENTRY: write_into_padding}
    tags: ["kind:stray-write"]
    params: {border: 1}

  - name: poison_copied_into_padding
    defines: {ENTRY: poison_copied_into_padding}
    tags: ["kind:stray-write"]
    params: {border: 1}

  - {name: input_cleared, defines: {ENTRY: input_cleared}, tags: ["kind:input-modified"]}

  - name: read_past_end
    defines: {ENTRY: read_past_end}
    tags: ["kind:stray-read"]
    tensors: *column
    expect: {dst: "np.append(src[1:, 0], 0)"}

  - name: max_reads_padding
    checks: {nan: false}
    defines: {ENTRY: max_reads_padding}
    tags: ["kind:stray-read"]
    params: {border: 1}
    tensors: *column
    expect: {dst: src.max(axis=1)}

  - name: max_starts_at_zero
    checks: {nan: false}
    defines: {ENTRY: max_starts_at_zero}
    tags: ["kind:mismatch"]
    params: {W: 64}
    tensors: *column
    expect: {dst: src.max(axis=1)}

  - name: terms_through_half
    defines: {ENTRY: terms_through_half}
    tags: ["kind:mismatch"]
    params: {H: 8, W: 4096}
    tensors: *column
    expect: {dst: src.sum(axis=1)}

  - name: dither_seeded_by_clock
    defines: {ENTRY: dither_seeded_by_clock, CLOCK: true}
    requires: [GL_ARB_shader_clock]
    tags: ["kind:nondeterministic"]
    params: {W: 64}
