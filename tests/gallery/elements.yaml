version: 2
backend: opencl
source: elements.cl
params: {fault: [false, true], H: 5, W: 37}
defines: {FAULT: $fault}
x-blocks: &blocks {shape: [H], fields: {scale: float32, weights: "int8[6]"}}
global: [W]

cases:
  - name: conjugate_forgotten
    kernel: conjugate_forgotten
    tags: ["kind:mismatch"]
    tensors:
      a: {shape: [H, W], dtype: complex64}
      b: {shape: [W], dtype: complex64}
      dst: {shape: [H], dtype: complex64, role: output}
    global: [H]
    expect: {dst: a @ b.conj()}

  - name: imaginary_part_unwritten
    kernel: imaginary_part_unwritten
    tags: ["kind:unwritten"]
    tensors:
      src: {shape: [W], dtype: float32}
      dst: {shape: [W], axes: [x], dtype: complex64, role: output}
    expect: {dst: np.exp(1j * src)}

  - name: bfloat16_truncated
    kernel: bfloat16_truncated
    tags: ["kind:mismatch"]
    tensors:
      a: {shape: [W], dtype: bfloat16}
      b: {shape: [W], dtype: bfloat16}
      dst: {shape: [W], dtype: bfloat16, role: output}
    expect: {dst: a * b + 0.3}

  - name: nibble_sign_lost
    kernel: nibble_sign_lost
    tags: ["kind:mismatch"]
    tensors:
      src: {shape: [W], dtype: int4}
      dst: {shape: [W], dtype: int32, role: output}
    expect: {dst: src}

  - name: nibbles_added_to_old
    kernel: nibbles_added_to_old
    tags: ["kind:unwritten"]
    tensors:
      src: {shape: [W], dtype: uint8}
      dst: {shape: [W], dtype: uint4, role: output}
    global: ["cdiv(W, 2)"]
    expect: {dst: src >> 4}

  - name: odd_nibble_summed
    kernel: odd_nibble_summed
    tags: ["kind:stray-read"]
    tensors:
      src: {shape: [W], dtype: uint4}
      dst: {shape: [1], dtype: int32, role: output}
    global: [1]
    expect: {dst: src.sum()}

  - name: neighbours_scale
    kernel: neighbours_scale
    tags: ["kind:stray-read"]
    tensors:
      src: *blocks
      dst: {shape: [H, 6], dtype: float32, role: output}
    global: [H * 6]
    expect: {dst: "src.scale[:, None] * src.weights"}

  - name: reads_struct_padding
    kernel: reads_struct_padding
    tags: ["kind:stray-read"]
    tensors:
      src: *blocks
      dst: {shape: [H], dtype: int32, role: output}
    global: [H]
    expect: {dst: src.weights.sum(axis=1)}

  - name: quantiser_truncates
    kernel: quantiser_truncates
    tags: ["kind:mismatch"]
    references: {ref: elements.py}
    tensors:
      src: {shape: [H, 6], dtype: float32}
      dst: {<<: *blocks, role: output}
    global: [H]
    expect: {dst: ref.quantised(src)}
    checks: {nan: false, masked: false}
