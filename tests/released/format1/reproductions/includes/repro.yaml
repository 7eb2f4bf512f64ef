version: 1
cases:
- name: nchw
  description: space_to_batch/nchw[N=1,C=1,PL=0,PR=0,PT=0,PB=0,dtype=float32,fill=0,border=0,W=2,H=2,BX=2,BY=2]
    on 'mixed' data, seed 0
  backend: opencl
  params:
    N: [1]
    C: [1]
    PL: [0]
    PR: [0]
    PT: [0]
    PB: [0]
    dtype: [float32]
    fill: [0]
    border: [0]
    order: n c h w
    static: false
    W: [2]
    H: [2]
    BX: [2]
    BY: [2]
  let: {OW: (W + PL + PR) // BX, OH: (H + PT + PB) // BY, batches: N * BX * BY}
  tensors:
    src:
      shape: [N, C, H, W]
      dtype: $dtype
      axes: [n, c, h, w]
      padding: [[0, 0], [border, '2 * border'], [border, 0], ['2 * border', border]]
      layout: $order
      data: {file: data/src.npy}
    paddings:
      shape: [2, 2]
      dtype: int32
      axes: [axis, side]
      padding: [[border, 0], [0, border]]
      data: {file: data/paddings.npy}
      when: not static
    block_shape:
      shape: [2]
      dtype: int32
      axes: [axis]
      padding: [[border, 0]]
      data: {file: data/block_shape.npy}
      when: not static
    dst:
      shape: [batches, C, OH, OW]
      dtype: $dtype
      role: output
      axes: [n, c, h, w]
      padding: [[0, 0], [0, border], ['2 * border', border], [border, '2 * border']]
      layout: $order
      tolerance: exact
      data: {file: data/dst.npy}
  source: src/space_to_batch.cl
  kernel: space_to_batch_nchw
  defines: {DATA_TYPE: $(ctype('uint' + str(8 * sizeof(dtype)))), WIDTH_IN: $W, HEIGHT_IN: $H,
    BATCH_IN: $N, BATCH_SIZE: $batches}
  args: {input: src, output: 'dst[batch_id]'}
  convention: arm
  global: [OW, OH, C]
  repeat: {batch_id: batches}
  references: {saved: saved.py}
  expect: {dst: saved.load("dst.expected")}
