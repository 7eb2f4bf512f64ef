# A block-quantised matrix times a batch of vectors, as language models run it. It shows:
#
#   blocks   `w` is a struct tensor: a half scale and 32 weights of 8 or 4 bits to an element
#   views    a stride of 0 gives every batch the same matrix, and `y` lies behind `x` in one buffer
#   a mask   rows are stored four at a time, and those past the last may hold anything
version: 2
references: {ref: ../references/quantised_matvec.py}

params:
  bits: [8, 4]
  shared: [true, false]   # whether the batches have one matrix
  batches: 3
sets:
  - {rows: 1, blocks: 1, spare: 0}
  - {rows: 7, blocks: 3, spare: 1}   # spare: unused blocks after each row
  - {rows: 12, blocks: 9, spare: 0}

domain:
  rows: {min: 1, max: 130}
  blocks: {min: 1, max: 40}
  batches: {min: 1, max: 4}
  spare: {min: 0, max: 3}
  bits: [8, 4]
  shared: [true, false]

let:
  pitch: blocks + spare
  columns: blocks * 32

tensors:
  w:
    shape: [batches, rows, blocks]
    axes: [batch, row, block]
    fields: {scale: float16, weights: "int${bits}[32]"}
    strides: [0 if shared else rows * pitch, pitch, 1]
  x: {shape: [batches, columns], dtype: float32, offset: 4}
  y:
    shape: [batches, "round_up(rows, 4)"]
    axes: [batch, row]
    dtype: float32
    role: output
    within: x
    offset: x.offset + x.size + 8

defines: {BITS: $bits}

args:
  w_batch_stride: w.byte_stride[0]
  w_row_stride: w.byte_stride[1]
  x_offset: x.byte_offset
  x_batch_stride: x.byte_stride[0]
  y_offset: y.byte_offset
  y_batch_stride: y.byte_stride[0]

expect: {y: "ref.in_tiles(ref.matvec(w.scale, w.weights, x), 4)"}

cases:
  - name: opencl
    backend: opencl
    source: ../kernels/quantised_matvec.cl
    kernel: quantised_matvec
    global: ["cdiv(rows, 4)", batches]

  - name: vulkan
    backend: vulkan
    source: ../shaders/quantised_matvec.comp
    groups: ["cdiv(rows, 4)", batches]
    local: [64]
