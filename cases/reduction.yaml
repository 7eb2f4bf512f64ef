# Reductions on RGBA images: four OpenCL entry points, one case each, named after the axis reduced.
#
# The interface is that of MNN's image back end, so `--source` can run its reduction.cl too.
#
#   length       of the reduced axis; the others have the sizes below
#   L            work-items in the local-memory tree; 0 is the serial loop
#   dtype        of the images
#   half         half arithmetic; without it float16 images are reduced in float
#   bare         half arithmetic by casts and operators alone, as NVIDIA has no half built-ins
version: 2
backend: opencl
source: ../kernels/reduction.cl
kernel: reduct_$axis
references: {ref: ../references/reduction.py}
requires: {images: true, fp16: half, cl_khr_fp16: half and not bare}

params:
  {batches: 2, channels: 10, height: 7, width: 5, dtype: float32, half: false, bare: false, L: 0}

# Lengths leave every remainder by four, for the channels of the last pixel. A tree is shorter than
# the axis, as long, or longer.
sets:
  - {op: sum, length: [1, 7]}
  - {op: mean, length: 10}
  - {op: product, length: 5}
  - {op: max, length: 8}
  - {op: min, length: 6}
  - {op: sum, L: 16, length: 150}
  - {op: mean, L: 8, length: 5}
  - {op: product, L: 2, length: 15}
  - {op: max, L: 64, length: 64}
  - {op: min, L: 4, length: 21}
  - {op: sum, dtype: int32, L: 32, length: 267}
  - {op: mean, dtype: int32, L: [0, 1], length: 7}
  - {op: product, dtype: int32, length: 6}
  - {op: max, dtype: int32, L: 8, length: 3}
  - {op: min, dtype: int32, length: 9}
  - {op: sum, dtype: float16, L: 4, length: 40}
  - {op: mean, dtype: float16, length: 11}
  - {op: product, dtype: float16, length: 4}
  - {op: max, dtype: float16, length: 13}
  - {op: min, dtype: float16, L: 2, length: 14}
  - {op: sum, dtype: float16, half: true, length: 7}
  - {op: mean, dtype: float16, half: true, L: 4, length: 22}
  - {op: product, dtype: float16, half: true, length: 5}
  - {op: max, dtype: float16, half: true, L: 8, length: 36}
  - {op: min, dtype: float16, half: true, length: 6}
  - {op: sum, dtype: float16, half: true, bare: true, length: 6}
  - {op: product, dtype: float16, half: true, bare: true, L: 2, length: 5}
  - {op: max, dtype: float16, half: true, bare: true, L: 4, length: 19}

let:
  N: length if axis == 'batch' else batches
  C: length if axis == 'channel' else channels
  H: length if axis == 'height' else height
  W: length if axis == 'width' else width
  C4: cdiv(C, 4)
  team: max(L, 1)
  integer: dtype == 'int32'
  T: "'int' if integer else 'half' if half else 'float'"
  identity: >-
    {'sum': '0', 'mean': '0', 'product': '1',
     'max': '(-2147483647-1)' if integer else '-FLT_MAX',
     'min': '2147483647' if integer else 'FLT_MAX'}[op]
  operate: >-
    {'sum': '(a+b)', 'mean': '(a+b)', 'product': '(a*b)',
     'max': '((a)>(b)?(a):(b))' if bare else 'max(a,b)',
     'min': '((a)<(b)?(a):(b))' if bare else 'min(a,b)'}[op]
  # The largest input with which no order of evaluation overflows; null is the type's usual range.
  reach: >-
    (3 if integer else 1.5) if op == 'product'
    else 2147483647 // length if integer and op in ['sum', 'mean']
    else null

where:
  - dtype == 'float16' or not half
  - half or not bare
  - op != 'product' or length <= 15   # longer ones overflow or vanish
  - not half or op in ['max', 'min'] or length <= 8 * team   # half loses a long chain's low terms

domain:
  length: {min: 1, max: 80}
  batches: {min: 1, max: 3}
  channels: {min: 1, max: 13}
  height: {min: 1, max: 6}
  width: {min: 1, max: 9}
  op: [sum, max, min, mean, product]
  dtype: [float32, int32, float16]
  half: [false, true]
  bare: [false, true]
  L: [0, 1, 2, 4, 8, 16, 32, 64]

defines:
  OPERATE(a,b): $operate
  VALUE: $identity
  GET_AVG: $(op == 'mean')
  LOCAL_SIZE: $L
  MNN_SUPPORT_FP16: $half
  INPUT_TYPE_I: $T
  INPUT_TYPE_I4: ${T}4
  OUTPUT_TYPE_I4: $('float' if bare else T)4
  CONVERT_OUTPUT_I4: $('TO_FLOAT4' if bare else 'convert_' + T + '4')
  RI_DATA: $('READ_HALF4' if bare else 'read_image' + T[0])
  WI_DATA: write_image$('f' if bare else T[0])
  CAST4(T,T4,v): (T4)((T)(v).x, (T)(v).y, (T)(v).z, (T)(v).w)
  TO_FLOAT4(v): CAST4(float, float4, v)
  READ_HALF4(image,sampler,at): CAST4(half, half4, read_imagef(image, sampler, at))

x-image: &image
  axes: [n, c, h, w]
  dtype: $dtype
  storage: image2d
  layout: (n h) (c/4 w) c%4

tensors:
  input:
    <<: *image
    shape: [N, C, H, W]
    data: {min: reach and -reach, max: reach}
  output:
    <<: *image
    role: output
    tolerance: {exact: "integer or op in ['max', 'min']"}

args:
  global_size_dim0: items[0]
  global_size_dim1: items[1]
  global_size_dim2: items[2]
  inputWidth: W
  inputHeight: H
  inputChannel: C
  inputBatch: N
  inputChannelBlock: C4
  oututWidth: output.shape[3]   # spelled so in the interface
  outputHeight: output.shape[2]
  outputChannel: output.shape[1]
  outputChannelBlock: cdiv(output.shape[1], 4)

global: items
local: "[L, 1, 1] if L else null"

expect: {output: "ref.reduce(input, axis, op)"}

checks:
  nan: op not in ('max', 'min')  # fmax and fmin drop a NaN, and NumPy keeps it
  races: not half  # Oclgrind has no half arithmetic, and checks the same tree in float

cases:
  - name: width
    params: {axis: width}
    domain: {width: null}
    let: {items: "[team, H, N * C4]"}
    tensors: {output: {shape: [N, C, H, 1]}}

  - name: height
    params: {axis: height}
    domain: {height: null}
    let: {items: "[W * team, 1, N * C4]"}
    tensors: {output: {shape: [N, C, 1, W]}}

  - name: channel
    description: The result is stored as (result, 0, 0, 0), so all four lanes are compared
    params: {axis: channel}
    domain: {channels: null}
    let: {items: "[W * team, H, N]"}
    tensors: {output: {shape: [N, 4, H, W]}}
    args: {outputChannel: 1}
    expect: {output: "ref.fill_pixel(ref.reduce(input, axis, op))"}

  - name: batch
    params: {axis: batch}
    domain: {batches: null}
    let: {items: "[W * team, H, C4]"}
    tensors: {output: {shape: [1, C, H, W]}}
