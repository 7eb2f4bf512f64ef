# Softmax along w in three stages. Each stage's result is checked, so a failure names its stage.
version: 2
backend: gl
source: ../shaders/softmax.comp
references: {ref: ../references/softmax.py}

params:
  N: 1
  Z: 2
  H: 3
  W: 7
  dtype: float32
  # Arm's source pastes tokens, which Mesa forbids in ES. Ours also runs with --set 'version=310 es'.
  version: "430"
  border: 0
  LY: 1
  LZ: 1
  folded: false  # true: one launch covers all batches, as further planes

domain:
  N: {min: 1, max: 3}
  Z: {min: 1, max: 4}
  H: {min: 1, max: 8}
  W: {min: 1, max: 130}
  dtype: [float32, float16]
  version: ["430", 310 es]
  border: [0, 1, 2]
  LY: [1, 2]
  LZ: [1, 2]
  folded: [false, true]

# The shaders are told no height or depth, so groups must not overhang.
where: [H % LY == 0, Z % LZ == 0]

let:
  lanes: 4 // sizeof(dtype)
  planes: N * Z if folded else Z

glsl: $version
defines:
  DATA_TYPE_FP32: $(dtype == 'float32')
  DATA_TYPE_FP16: $(dtype == 'float16')
  NON_MULTIPLE_OF_4: $(W % 4 != 0)
  LOCAL_SIZE_X: 1
  LOCAL_SIZE_Y: $LY
  LOCAL_SIZE_Z: $LZ

# Rows start on a 32-bit word, and those that the last stage touches hold a multiple of four
# elements. Each tensor has its own border, so that using another's descriptor shows.
x-rows: &rows
  shape: [N, Z, H, W]
  axes: [n, z, h, w]
  dtype: $dtype
  layout: n z h w/$lanes w%$lanes
tensors:
  logits:
    <<: *rows
    padding: [[0, 0], [0, 0], [border, 0], [2 * border, 3 * border]]
  peak:
    <<: *rows
    shape: [N, Z, H, 1]
    role: scratch
    padding: [[0, 0], [0, 0], [border, border], [2 * border, 0]]
    tolerance: exact
  exps:
    <<: *rows
    role: scratch
    layout: n z h w/4 w%4
    padding: [[0, 0], [0, 0], [2 * border, border], [4 * border, 0]]
  total:
    <<: *rows
    shape: [N, Z, H, 1]
    role: scratch
    padding: [[0, 0], [0, 0], [0, border], [4 * border, 0]]
  probs:
    <<: *rows
    role: output
    layout: n z h w/4 w%4
    padding: [[0, 0], [0, 0], [0, 2 * border], [8 * border, 0]]

convention: arm
repeat: {batch: 1 if folded else N}
global: [1, H, planes]
stages:
  - name: max
    defines: {SOFTMAX_LAYER_MAX: true}
    args: {src: "logits[batch]", dst: "peak[batch]", width: W}
  - name: exp_sum
    defines: {SOFTMAX_LAYER_SHIFT_EXP_SUM: true}
    args:
      src: logits[batch]
      max: peak[batch]
      dst: exps[batch]
      sum: total[batch]
      width: W
  - name: norm
    defines: {SOFTMAX_LAYER_NORM: true, NON_MULTIPLE_OF_4: false}
    args: {src: "exps[batch].step(x=4)", sum: "total[batch]", dst: "probs[batch].step(x=4)"}
    global: ["cdiv(W, 4)", H, planes]

checks:
  constant: W > 1  # over one element it is always 1
  nan: false  # max may drop a NaN, and NumPy keeps it

expect:
  peak: ref.row_max(logits)
  exps: ref.shifted_exp(logits)
  total: ref.exp_sum(logits)
  probs: ref.softmax(logits)

cases:
  - name: widths
    description: Every remainder by four, with and without a whole vector before it.
    params: {W: [1, 2, 3, 4, 5, 6, 7, 8, 17, 34], dtype: [float32, float16]}

  - name: borders
    description: Offsets and strides that differ from tensor to tensor.
    params: {W: [2, 5, 11, 16], dtype: [float32, float16], border: 1}

  - name: batches
    description: One launch for each batch with raised offsets, or one for all.
    params: {N: 3, dtype: [float32, float16], border: [0, 2], folded: [false, true]}

  - name: groups
    description: Several rows and planes to a work group.
    params: {H: 6, Z: 4, dtype: [float32, float16]}
    sets:
      - {LY: 3, LZ: 1}
      - {LY: 2, LZ: 4}

  - name: long_rows
    description: As many classes as an image classifier has.
    params: {Z: 1, W: [128, 1001], dtype: [float32, float16]}
    domain:
      W: {min: 1, max: 1024}

  - name: large_logits
    description: Unless it is shifted by the row's own maximum, exp overflows or vanishes.
    params: {W: 13, dtype: [float32, float16]}
    sets:
      - {low: 100, high: 108}
      - {low: -1008, high: -1000}
      - {low: -30000, high: 30000}
    tensors:
      logits: {data: {min: low, max: high}}

  - name: masked
    description: Logits of minus infinity, as attention masks use, get a probability of zero.
    params: {W: [6, 9], dtype: [float32, float16]}
    tensors:
      logits:
        data: np.where(rng.permuted(np.indices(shape)[-1], axis=-1) % 2, -np.inf, rng.normal(size=shape))
