version: 2
backend: opencl
source: quantised.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: quantise
    kernel: quantise
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 77, scale: 0.0625, zero: 128}
      - {n: 12544, scale: 0.03125, zero: 114}
    tensors:
      x: {shape: [n], dtype: float32}
      q: {shape: [n], dtype: uint8, role: output}
    global: ["round_up(n, 64)"]
    local: [64]
    expect: {q: "np.clip(np.rint(x / scale) + zero, 0, 255)"}

  - name: dequantise
    kernel: dequantise
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 8, cols: 27}
      - {rows: 64, cols: 576}
    tensors:
      q: {shape: [rows, cols], dtype: int8}
      scale: {shape: [rows], dtype: float32, data: {min: 0.0001, max: 1}}
      zero: {shape: [rows], dtype: int8}
      y: {shape: [rows, cols], dtype: float32, role: output}
    global: ["cdiv(cols, 4)", rows]
    expect: {y: "(q.astype(np.int32) - zero[:, None]) * scale[:, None]"}

  - name: integer_gemm
    kernel: integer_gemm
    params: {fault: [0, 1, 2]}
    sets:
      - {m: 5, n: 6, k: 27, zero_a: 121, zero_b: -3}
      - {m: 32, n: 48, k: 512, zero_a: 128, zero_b: 0}
    tensors:
      a: {shape: [m, k], dtype: uint8}
      b: {shape: [n, k], dtype: int8}
      c: {shape: [m, n], dtype: int32, role: output}
    global: [n, m]
    expect: {c: (a.astype(np.int64) - zero_a) @ (b.astype(np.int64) - zero_b).T}

  - name: requantise
    kernel: requantise
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 101, multiplier: 1518500250, shift: 3, zero: -5}
      - {n: 25088, multiplier: 1301957423, shift: 9, zero: 12}
    tensors:
      acc: {shape: [n], dtype: int32}
      q: {shape: [n], dtype: int8, role: output}
    global: ["round_up(n, 64)"]
    local: [64]
    expect: {q: "ref.requantise(acc, multiplier, shift, zero)"}

  - name: quantised_add
    kernel: quantised_add
    params:
      fault: [0, 1, 2]
      n: [45, 18816]
      zero_a: 127
      zero_b: 119
      zero_y: 131
      gain_a: 47186
      gain_b: 38011
    tensors:
      a: {shape: [n], dtype: uint8}
      b: {shape: [n], dtype: uint8}
      y: {shape: [n], dtype: uint8, role: output}
    global: ["round_up(cdiv(n, 8), 32)"]
    local: [32]
    expect: {y: "ref.quantised_add(a, b, zero_a, zero_b, zero_y, gain_a, gain_b)"}

  - name: block_gemv
    kernel: block_gemv
    params: {fault: [0, 1, 2]}
    sets:
      - {m: 5, k: 576}
      - {m: 48, k: 2048}
    tensors:
      weight: {shape: [m, k], dtype: int8}
      scales: {shape: [m, k // 32], dtype: float16, data: {min: 0, max: 1}}
      x: {shape: [k], dtype: float32}
      y: {shape: [m], dtype: float32, role: output}
    groups: [m]
    local: [16]
    expect: {y: "ref.block_gemv(weight, scales, x)"}

  - name: quantised_pool
    kernel: quantised_pool
    params: {fault: [0, 1, 2]}
    sets:
      - {pixels: 49, c: 100}
      - {pixels: 784, c: 40}
    tensors:
      x: {shape: [pixels, c], dtype: int8}
      y: {shape: [c], dtype: int8, role: output}
    global: ["round_up(c, 32)"]
    local: [32]
    expect: {y: "ref.divide_rounding(x.astype(np.int64).sum(axis=0), pixels)"}

  - name: quantised_conv
    kernel: quantised_conv
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 3, h: 5, w: 6, zero: 128}
      - {c: 16, h: 28, w: 28, zero: 110}
    tensors:
      x: {shape: [c, h, w], dtype: uint8}
      weight: {shape: [c, 3, 3], dtype: int8}
      bias: {shape: [c], dtype: int16}
      y: {shape: [c, h, w], dtype: int32, role: output}
    global: [w, h, c]
    expect: {y: "ref.quantised_conv(x, weight, bias, zero)"}
