# space_to_batch: four OpenCL entry points, one case each, named after the entry point.
#
# The interface is that of Arm Compute Library 20.08, so `--source` can run its space_to_batch.cl.
#
#   N, C, H, W   batches, channels, height, width    PL, PR, PT, PB   pads by side
#   BX, BY       block                               fill             what the padding becomes
#   border       spare memory around the tensors; 0 makes them dense
version: 2
backend: opencl
source: ../kernels/space_to_batch.cl
convention: arm
references: {ref: ../references/space_to_batch.py}

params: {N: 2, C: 3, PL: 0, PR: 0, PT: 0, PB: 0, dtype: float32, fill: 0, border: [0, 1]}

# Sizes differ from axis to axis in most sets, so that a slip from x to y changes the result.
sets:
  - {W: 2, H: 2, BX: 2, BY: 2, N: 1, C: 1}
  - {W: 6, H: 8, BX: 3, BY: 2}
  - {W: 5, H: 3, BX: 1, BY: 1, PL: 1, PB: 2, dtype: int8, fill: -7}     # padding alone
  - {W: 7, H: 4, BX: 2, BY: 3, PL: 1, PR: 2, PT: 3, PB: 2, N: 3}
  - {W: 5, H: 7, BX: 4, BY: 2, PL: 3, PT: 1, PB: 2, C: 5, dtype: uint8, fill: 200}
  - {W: 4, H: 5, BX: 3, BY: 1, PR: 2, PT: 2, dtype: float16}
  - {W: 1, H: 2, BX: 3, BY: 4, PL: 2, PR: 3, PT: 1, PB: 1, fill: 3}     # batches of padding alone

let:
  OW: (W + PL + PR) // BX
  OH: (H + PT + PB) // BY
  batches: N * BX * BY

where:
  - (W + PL + PR) % BX == 0
  - (H + PT + PB) % BY == 0
  - dtype != 'uint8' or fill >= 0
  - dtype != 'int8' or fill < 128

domain:
  N: {min: 1, max: 3}
  C: {min: 1, max: 8}
  H: {min: 1, max: 16}
  W: {min: 1, max: 16}
  BX: {min: 1, max: 4}
  BY: {min: 1, max: 4}
  PL: {min: 0, max: 4}
  PR: {min: 0, max: 4}
  PT: {min: 0, max: 4}
  PB: {min: 0, max: 4}
  dtype: [float32, uint8, int8, float16]
  fill: [0, 3, -7, 200]
  border: {min: 0, max: 3}

defines:
  # The kernels copy bits, so float16 needs no half support.
  DATA_TYPE: $(ctype('uint' + str(8 * sizeof(dtype))))
  WIDTH_IN: $W
  HEIGHT_IN: $H
  BATCH_IN: $N
  BATCH_SIZE: $batches

tensors:
  src:
    axes: [n, c, h, w]
    shape: [N, C, H, W]
    dtype: $dtype
    layout: $order
    padding: [[0, 0], [border, 2 * border], [border, 0], [2 * border, border]]
  paddings:
    when: not static
    axes: [axis, side]
    shape: [2, 2]
    dtype: int32
    padding: [[border, 0], [0, border]]
    data: [[PL, PR], [PT, PB]]
  block_shape:
    when: not static
    axes: [axis]
    shape: [2]
    dtype: int32
    padding: [[border, 0]]
    data: [BX, BY]
  dst:
    axes: [n, c, h, w]
    shape: [batches, C, OH, OW]
    dtype: $dtype
    layout: $order
    role: output
    padding: [[0, 0], [0, border], [2 * border, border], [border, 2 * border]]
    prefill: fill   # the kernels skip the positions that fall in the padding
    tolerance: exact

# One launch for each output batch.
repeat: {batch_id: batches}
args: {input: src, output: "dst[batch_id]"}

expect:
  dst: ref.space_to_batch(src, (BY, BX), (PT, PB), (PL, PR), fill)

x-static: &static
  BLOCK_SHAPE_X: $BX
  BLOCK_SHAPE_Y: $BY
  PAD_LEFT_X: $PL
  PAD_RIGHT_X: $PR
  PAD_LEFT_Y: $PT
  PAD_RIGHT_Y: $PB

cases:
  - name: nchw
    kernel: space_to_batch_nchw
    params: {order: n c h w, static: false}
    global: [OW, OH, C]

  - name: nhwc
    kernel: space_to_batch_nhwc
    params: {order: n h w c, static: false}
    global: [C, OW, OH]

  - name: static_nchw
    kernel: space_to_batch_static_nchw
    params: {order: n c h w, static: true}
    defines: *static
    global: [OW, OH, C]

  - name: static_nhwc
    kernel: space_to_batch_static_nhwc
    params: {order: n h w c, static: true}
    defines: *static
    global: [C, OW, OH]
