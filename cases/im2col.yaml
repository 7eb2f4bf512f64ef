# im2col: nine OpenCL entry points, one case each, named after the entry point.
#
# The interface is that of Arm Compute Library 20.08, so `--source` can run its im2col.cl too.
#
#   N, C, H, W   batches, channels, height, width     KW, KH           window
#   SX, SY       strides                              DX, DY           dilations
#   G            groups                               PL, PR, PT, PB   pads by side
#   fill         the value outside the image          bias             end each row with a 1
#   border       spare memory around both tensors; 0 makes them as dense as the entry point allows
version: 2
backend: opencl
source: ../kernels/im2col.cl
convention: arm
references: {im2col: ../references/im2col.py}
requires: {cl_khr_fp16: dtype == 'float16'}   # vloadN on half, not only half arithmetic

# Sizes differ from axis to axis throughout, so that a slip from x to y changes the result.
params:
  {N: 2, C: 3, H: 6, W: 9, SX: 1, SY: 1, DX: 1, DY: 1, PL: 0, PR: 0, PT: 0, PB: 0, G: 1,
   dtype: float32, fill: 0, bias: false, border: [0, 1]}

let:
  order: "'nchw'"
  floating: dtype in ['float32', 'float16']
  OW: (W + PL + PR - DX * (KW - 1) - 1) // SX + 1
  OH: (H + PT + PB - DY * (KH - 1) - 1) // SY + 1
  # Memory that an entry point may read, though not use, beyond the left, right, top and bottom.
  reach: "[0, 0, 0, 0]"

where:
  - OW > 0 and OH > 0
  - C % G == 0
  - floating or not bias   # quantised convolutions add their bias elsewhere
  - dtype != 'uint8' or fill >= 0
  - dtype != 'int8' or fill < 128

# Each case adds the parameters that its entry point is free to vary.
domain:
  N: {min: 1, max: 3}
  C: {min: 1, max: 12}
  H: {min: 1, max: 24}
  W: {min: 1, max: 24}
  SX: {min: 1, max: 4}
  SY: {min: 1, max: 4}
  dtype: [float32, uint8, int8, float16]
  fill: [0, 3, -7, 200]
  bias: [false, true]
  border: {min: 0, max: 3}

x-domains:
  - &groups {G: {min: 1, max: 3}}
  - &window {KW: {min: 1, max: 9}, KH: {min: 1, max: 6}}
  - &dilations {DX: {min: 1, max: 3}, DY: {min: 1, max: 3}}
  - &pads {PL: {min: 0, max: 5}, PR: {min: 0, max: 5}, PT: {min: 0, max: 5}, PB: {min: 0, max: 5}}
  - &lanes {lanes: [2, 4]}

defines:
  DATA_TYPE: $(ctype(dtype))
  ELEMENT_SIZE: $(sizeof(dtype))
  ARM_COMPUTE_OPENCL_FP16_ENABLED: $(dtype == 'float16')
  SRC_WIDTH: $W
  SRC_HEIGHT: $H
  SRC_DEPTH: $C
  KERNEL_WIDTH: $KW
  KERNEL_HEIGHT: $KH
  CONVOLVED_WIDTH: $OW
  CONVOLVED_HEIGHT: $OH
  STRIDE_X: $SX
  STRIDE_Y: $SY
  DILATION_X: $DX
  DILATION_Y: $DY
  PAD_LEFT: $PL
  PAD_RIGHT: $PR
  PAD_TOP: $PT
  PAD_BOTTOM: $PB
  PAD_VALUE: $fill
  HAS_BIAS: $bias
  NUM_GROUPS: $(G if G > 1 else null)

tensors:
  src:
    axes: [n, c, h, w]
    shape: [N, C, H, W]
    dtype: $dtype
    layout: $('n h w c' if order == 'nhwc' else 'n c h w')
    padding:
      - [0, 0]
      - [border, 2 * border]
      - ["reach[2] + border", "reach[3]"]
      - ["reach[0] + 2 * border", "reach[1] + border"]
  dst:
    axes: [n, group, row, column]
    shape: [N, G, OH * OW, C // G * KH * KW + int(bias)]
    dtype: $dtype
    role: output
    padding: [[0, 0], [0, border], [border, 0], [border, 2 * border]]
    tolerance: exact

global: [OW, OH, C * N]

expect:
  dst: >-
    im2col.matrix(
      im2col.windows(im2col.pad(src, (PT, PB), (PL, PR), fill), (KH, KW), (SY, SX), (DY, DX)),
      order, G, bias)

# In NHWC a work-item copies V channels, and the first takes the remainder.
x-nhwc: &nhwc
  tags: [nhwc]
  let:
    order: "'nhwc'"
    V: lanes if C >= lanes else min(C, 2)
  defines: {VECTOR_SIZE: $V, BOUNDARY_VECTOR_SIZE: $(C % V or V)}
  global: ["cdiv(C, V)", OH * OW, N]

tags: [nchw]

cases:
  - name: 1x1_stridex1_nchw
    description: Four columns to a work-item, with every remainder
    kernel: im2col1x1_stridex1_nchw
    params: {KW: 1, KH: 1}
    let: {reach: "[0, -W % 4, 0, 0]"}
    domain: {<<: *groups, SX: null}
    global: ["cdiv(W, 4)", OH, C * N]
    sets:
      - {W: 8, dtype: [float32, int8]}
      - {W: 9, SY: 2, bias: true, dtype: [float32, float16]}
      - {W: 10, C: 6, G: 2, bias: true}
      - {W: 7, H: 8, SY: 3, dtype: [uint8, float16]}
      - {W: 3, C: 4, G: 4, bias: true}
      - {W: 13, C: 6, G: 3, dtype: uint8}
      - {W: 1, H: 1, C: 1, N: 1}

  - name: 3x3_nchw
    kernel: im2col3x3_nchw
    params: {KW: 3, KH: 3}
    let: {reach: "[PL, PR, PT, PB]"}
    domain: {<<: [*groups, *pads]}
    sets:
      - {dtype: float32}
      - {PL: 1, PR: 1, PT: 1, PB: 1, bias: true, dtype: [float32, float16]}
      - {PL: 2, PR: 1, PB: 2, SX: 2, fill: 200, dtype: [float32, uint8]}
      - {PR: 2, PT: 2, PB: 1, SY: 2, fill: -7, dtype: [int8, float16]}
      - {PL: 1, PT: 2, SX: 3, SY: 2, C: 6, G: 2, bias: true}
      - {PL: 4, PR: 3, PT: 3, PB: 4, C: 4, G: 4, fill: 3, dtype: uint8}   # windows wholly outside
      - {W: 1, H: 2, PL: 1, PR: 1, PT: 1, fill: -7}   # an image inside the window

  - name: 5x5_nchw
    kernel: im2col5x5_nchw
    params: {KW: 5, KH: 5}
    let: {reach: "[PL, PR, PT, PB]"}
    domain: {<<: [*groups, *pads]}
    sets:
      - {dtype: float32}
      - {PL: 2, PR: 2, PT: 2, PB: 2, bias: true, dtype: [float32, float16]}
      - {PL: 3, PR: 1, PB: 2, SX: 2, fill: 200, dtype: [float32, uint8]}
      - {PR: 4, PT: 2, PB: 1, SY: 2, fill: -7, dtype: [int8, float16]}
      - {PL: 1, PT: 3, SX: 3, SY: 2, C: 6, G: 2, bias: true}
      - {PL: 5, PR: 6, PT: 6, PB: 5, C: 2, G: 2, fill: 3, dtype: uint8}
      - {W: 2, H: 3, PL: 2, PR: 2, PT: 2, PB: 1, fill: -7}

  - name: 11x11_padx0_pady0_nchw
    kernel: im2col11x11_padx0_pady0_nchw
    params: {KW: 11, KH: 11, H: 14, W: 17}
    domain: {<<: *groups, H: {min: 11, max: 32}, W: {min: 11, max: 32}}
    sets:
      - {dtype: [float32, uint8]}
      - {SX: 2, SY: 3, bias: true, dtype: [float32, float16]}
      - {SX: 4, SY: 4, H: 19, W: 23, dtype: [int8, float16]}
      - {SX: 3, C: 6, G: 2, bias: true}
      - {SY: 2, C: 3, G: 3, dtype: uint8}
      - {H: 11, W: 11, C: 1, N: 1}

  - name: generic_padx0_pady0_nchw
    description: Rows copied as vectors of up to four, with every remainder
    kernel: im2col_generic_padx0_pady0_nchw
    params: {W: 13}
    let: {V: "min(KW, 4)"}
    defines: {VECTOR_SIZE: $V, WIDTH_MOD_VECTOR_SIZE: $(KW % V)}
    domain: {<<: [*groups, *window], KW: {min: 2, max: 12}}
    sets:
      - {KW: 2, KH: 3, dtype: [float32, uint8]}
      - {KW: 3, KH: 1, SX: 2, bias: true, dtype: [float32, float16]}
      - {KW: 4, KH: 2, SY: 2, dtype: int8}
      - {KW: 5, KH: 2, SX: 3, SY: 2, C: 6, G: 2, bias: true}
      - {KW: 6, KH: 3, SX: 2, SY: 3, dtype: [uint8, float16]}
      - {KW: 7, KH: 4, C: 4, G: 4, dtype: int8}
      - {KW: 8, KH: 2, bias: true}
      - {KW: 11, KH: 3, SX: 2}

  - name: generic_nchw
    kernel: im2col_generic_nchw
    domain: {<<: [*groups, *window, *dilations, *pads]}
    sets:
      - {KW: 2, KH: 2}
      - {KW: 1, KH: 1, SX: 2, PL: 1, PB: 1, fill: 3, dtype: uint8}
      - {KW: 1, KH: 4, PT: 2, PB: 1, bias: true, dtype: [float32, float16]}
      - {KW: 3, KH: 3, DX: 2, DY: 3, PL: 2, PR: 1, PT: 3, PB: 2, fill: -7, dtype: [float32, int8]}
      - {KW: 4, KH: 2, SX: 2, SY: 3, PL: 3, PR: 2, PT: 1, fill: 200, dtype: [uint8, float16]}
      - {KW: 2, KH: 3, SX: 3, SY: 2, DX: 3, DY: 2, PL: 1, PT: 2, PB: 3, C: 6, G: 2, bias: true}
      - {KW: 5, KH: 5, DX: 2, PR: 2, PT: 1, C: 6, G: 3, fill: 3, dtype: int8}
      - {KW: 7, KH: 7, W: 3, H: 2, PL: 3, PR: 3, PT: 3, PB: 3, fill: -7}

  - <<: *nhwc
    name: 3x3_nhwc
    kernel: im2col3x3_nhwc
    params: {KW: 3, KH: 3, lanes: 2}
    domain: {<<: [*lanes, *dilations, *pads]}
    sets:
      - {C: 4}
      - {C: 1, PL: 1, PR: 1, PT: 1, PB: 1, bias: true}
      - {C: 5, PL: 1, PR: 1, PT: 1, PB: 1, bias: true, dtype: [float32, float16]}
      - {C: 3, PL: 2, PR: 1, PB: 2, SX: 2, fill: 200, dtype: uint8}
      - {C: 2, DX: 2, DY: 3, PL: 1, PR: 2, PT: 3, PB: 1, fill: -7, dtype: int8}
      - {C: 8, lanes: 4, SX: 3, SY: 2, PL: 1, PT: 2, bias: true}
      - {C: 9, lanes: 4, DX: 3, DY: 2, SY: 3, PR: 2, PT: 1, PB: 2, fill: 3, dtype: uint8}
      - {C: 6, lanes: 4, PL: 4, PR: 3, PT: 3, PB: 4, fill: -7, dtype: [float32, float16]}
      - {C: 11, lanes: 4, W: 1, H: 2, PL: 1, PR: 1, PT: 1, fill: -7, dtype: int8}

  - <<: *nhwc
    name: 9x9_nhwc
    kernel: im2col9x9_nhwc
    params: {KW: 9, KH: 9, lanes: 2, H: 10, W: 13}
    domain: {<<: [*lanes, *dilations, *pads], H: {min: 1, max: 32}, W: {min: 1, max: 32}}
    sets:
      - {C: 4}
      - {C: 1, PL: 1, PR: 2, PT: 2, PB: 1, fill: 3, dtype: uint8}
      - {C: 3, PL: 4, PR: 4, PT: 4, PB: 4, bias: true, dtype: [float32, float16]}
      - {C: 5, W: 20, DX: 2, PL: 2, PR: 3, PT: 1, fill: -7, dtype: int8}
      - {C: 8, lanes: 4, SX: 3, SY: 2, PL: 1, PT: 2, PB: 3, bias: true}
      - {C: 5, lanes: 4, H: 18, DY: 2, SX: 2, PR: 2, PT: 1, PB: 2, fill: 200, dtype: uint8}
      - {C: 6, lanes: 4, W: 26, H: 17, DX: 3, DY: 2, SY: 2, PL: 2, PR: 1, PB: 2, fill: -7}
      - {C: 7, lanes: 4, W: 3, H: 2, PL: 4, PR: 4, PT: 4, PB: 4, fill: -7, dtype: [int8, float16]}

  - <<: *nhwc
    name: generic_nhwc
    kernel: im2col_generic_nhwc
    params: {lanes: 2}
    domain: {<<: [*lanes, *window, *dilations, *pads]}
    sets:
      - {KW: 1, KH: 1, C: 4, bias: true}
      - {KW: 2, KH: 2, C: 1, PL: 1, PB: 1, fill: 3, dtype: uint8}
      - {KW: 1, KH: 4, C: 5, PT: 2, PB: 1, bias: true, dtype: [float32, float16]}
      - {KW: 4, KH: 2, C: 3, SX: 2, SY: 3, PL: 3, PR: 2, PT: 1, fill: -7, dtype: int8}
      - {KW: 5, KH: 5, C: 2, PL: 2, PR: 2, PT: 2, PB: 2, fill: 200, dtype: uint8}
      - {KW: 2, KH: 3, C: 8, lanes: 4, SX: 3, SY: 2, DX: 3, DY: 2, PL: 1, PT: 2, PB: 3, bias: true}
      - {KW: 3, KH: 2, C: 9, lanes: 4, DX: 2, DY: 3, PR: 3, PT: 1, fill: -7, dtype: [int8, float16]}
      - {KW: 6, KH: 1, C: 10, lanes: 4, PL: 1, PR: 2, fill: 3}
      - {KW: 7, KH: 7, C: 7, lanes: 4, W: 3, H: 2, PL: 3, PR: 3, PT: 3, PB: 3, fill: -7}
