# 1x1 convolution on 3D textures that hold four channels to a texel.
version: 2
backend: gl
source: ../shaders/conv1x1.comp
references: {ref: ../references/conv1x1.py}

params:
  W: 7
  H: 3
  IC: 6
  OC: 7
  activation: none
  dtype: float32
  version: "430"
  precision: mediump
  XLOCAL: 1
  YLOCAL: 1
  ZLOCAL: 2
  margin: 0  # texels by which each texture is larger than its tensor

domain:
  W: {min: 1, max: 40}
  H: {min: 1, max: 12}
  IC: {min: 1, max: 64}
  OC: {min: 1, max: 32}
  activation: [none, relu, relu6]
  dtype: [float32, float16]
  XLOCAL: [1, 2, 4, 8]
  YLOCAL: [1, 2, 3, 4]
  ZLOCAL: [1, 2, 3, 4]

# The interface lets a shader store whole texels, and whole groups in x, past the tensor's edge.
# That is harmless only where the texture ends there too.
where: ["margin == 0 or (W % (4 * XLOCAL) == 0 and IC % 4 == 0 and OC % 4 == 0)"]

let:
  I4: cdiv(IC, 4)
  O4: cdiv(OC, 4)

glsl: $version
prelude: precision PRECISION float;
defines:
  PRECISION: $precision
  FORMAT: "$('rgba16f' if dtype == 'float16' else 'rgba32f')"
  XLOCAL: $XLOCAL
  YLOCAL: $YLOCAL
  ZLOCAL: $ZLOCAL
  RELU: $(activation == 'relu')
  RELU6: $(activation == 'relu6')

# Unused input channels are multiplied in: both factors must be finite, and one of them zero.
tensors:
  src:
    shape: [IC, H, W]
    axes: [c, h, w]
    dtype: $dtype
    storage: image3d
    layout: c/4 h w c%4
    padding: &margins [[0, 4 * margin], [0, margin], [0, margin]]
    lane_value: finite
  weights:
    shape: [OC, IC]
    axes: [o, i]
    dtype: $dtype
    storage: image3d
    layout: 1 o/4 (i/4 i%4) o%4
    padding: [[0, 4 * margin], [0, 4 * margin]]
    lane_value: 0
  bias: {shape: [OC], axes: [o], dtype: float32, layout: o/4 o%4}
  dst:
    shape: [OC, H, W]
    axes: [c, h, w]
    dtype: $dtype
    role: output
    storage: image3d
    layout: c/4 h w c%4
    padding: *margins

args:
  uInput: src
  uKernel: weights
  uOutput: dst
  uUnroll: 4
  uInputSize: [W, H, I4]
  uOutputSize: [W, H, O4]
global: ["cdiv(W, 4)", H, O4]

checks:
  nan: activation == 'none'  # max and clamp may drop a NaN, and NumPy keeps it

expect:
  dst: ref.conv1x1(src, weights, bias, activation)

cases:
  - name: formats
    description: Every activation and texture format.
    params:
      activation: [none, relu, relu6]
      dtype: [float32, float16]

  - name: es_mediump
    description: The same in the ES language, where the whole sum may be in half precision.
    params:
      version: 310 es
      activation: [none, relu, relu6]
      dtype: [float32, float16]
      IC: [6, 256]
    domain:
      IC: {min: 1, max: 256}
    tensors:
      dst:
        # A term is rounded up to six times by half an eps: two factors, their product, and three
        # additions in its block. The additions of the I4 blocks add up as a random walk.
        tolerance:
          precision: float16
          bound: (3 + np.sqrt(I4)) * eps * ref.partial_sum_size(src, weights, bias)

  - name: es_highp
    description: Full precision in the ES language.
    params: {version: 310 es, precision: highp, dtype: [float32, float16]}

  - name: widths
    description: Every remainder of the four texels that one invocation computes.
    params: {W: [1, 2, 3, 4, 5, 6, 8, 17], H: [1, 4]}

  - name: channels
    description: Every remainder of the four channels in a texel, on both sides.
    params: {IC: [1, 2, 3, 4, 9], OC: [1, 2, 4, 11]}

  - name: zeroed_input
    description: The zeros for unused channels are in the input, and the weights there hold junk.
    params: {IC: [1, 6, 11]}
    tensors:
      src: {lane_value: 0}
      weights: {lane_value: finite}

  - name: groups
    description: Group sizes that overhang the output, or cover it in one group.
    params: {W: [5, 37], H: 5, OC: 18}
    sets:
      - {XLOCAL: 1, YLOCAL: 1, ZLOCAL: [1, 5]}
      - {XLOCAL: 2, YLOCAL: 3, ZLOCAL: 4}
      - {XLOCAL: 8, YLOCAL: 8, ZLOCAL: 1}

  - name: oversized
    description: Textures larger than the tensors, so that an access past an edge is not discarded.
    params: {W: [8, 16], IC: 8, OC: 12, dtype: [float32, float16], margin: 2, XLOCAL: 2, YLOCAL: 2}
    domain:
      W: [8, 16, 32]
      IC: [4, 8, 12, 32]
      OC: [4, 8, 12, 32]

  - name: deep
    description: Long sums, where rounding errors add up.
    params: {IC: [67, 256], dtype: [float32, float16], activation: [none, relu6]}
    domain:
      IC: {min: 1, max: 256}
