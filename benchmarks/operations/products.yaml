version: 2
backend: opencl
source: products.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: gemm
    kernel: gemm
    params: {fault: [0, 1, 2], beta: 0.5}
    sets:
      - {m: 13, n: 9, k: 21, alpha: 1.0}
      - {m: 64, n: 96, k: 256, alpha: 0.75}
    tensors:
      a: {shape: [m, k], dtype: float32}
      b: {shape: [k, n], dtype: float32}
      c: {shape: [m, n], dtype: float32, role: inout}
    global: ["round_up(n, 8)", "round_up(m, 8)"]
    local: [8, 8]
    expect: {c: alpha * (a @ b) + beta * c}

  - name: gemv
    kernel: gemv
    params: {fault: [0, 1, 2]}
    sets:
      - {m: 7, k: 131, gap: 5}
      - {m: 40, k: 4096, gap: 0}
    tensors:
      a: {shape: [m, k], dtype: float16, padding: [[0, 0], [0, gap]]}
      x: {shape: [k], dtype: float16}
      y: {shape: [m], dtype: float16, role: output}
    args: {lda: "a.stride[0]"}
    groups: [m]
    local: [32]
    expect: {y: a @ x}

  - name: batched_nt
    kernel: batched_nt
    params: {fault: [0, 1, 2]}
    sets:
      - {batches: 3, m: 5, n: 7, k: 11}
      - {batches: 4, m: 32, n: 32, k: 64}
    tensors:
      a: {shape: [batches, m, k], dtype: float32}
      b: {shape: [batches, n, k], dtype: float32}
      c: {shape: [batches, m, n], dtype: float32, role: output}
    global: [n, "cdiv(m, 2)", batches]
    expect: {c: "a @ b.transpose(0, 2, 1)"}

  - name: conv2d
    kernel: conv2d
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 3, o: 4, h: 11, w: 15, size: 5, stride: 2, pad: 2}
      - {c: 32, o: 16, h: 14, w: 14, size: 3, stride: 1, pad: 1}
    let:
      oh: (h + 2 * pad - size) // stride + 1
      ow: (w + 2 * pad - size) // stride + 1
    tensors:
      x: {shape: [c, h, w], dtype: float32}
      weight: {shape: [o, c, size, size], dtype: float32}
      bias: {shape: [o], dtype: float32}
      y: {shape: [o, oh, ow], dtype: float32, role: output}
    global: [ow, oh, o]
    expect: {y: "ref.conv2d(x, weight, bias, stride, pad)"}

  - name: depthwise
    kernel: depthwise
    params: {fault: [0, 1, 2]}
    sets:
      - {h: 5, w: 7, c: 4}
      - {h: 28, w: 28, c: 32}
    tensors:
      x: {shape: [h, w, c], dtype: float32}
      weight: {shape: [3, 3, c], dtype: float32}
      y: {shape: [h, w, c], dtype: float32, role: output}
    global: [c // 4, w, h]
    expect: {y: "ref.depthwise(x, weight)"}

  - name: causal_conv
    kernel: causal_conv
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 3, steps: 29, taps: 3, dilation: 4}
      - {c: 48, steps: 512, taps: 4, dilation: 1}
    tensors:
      x: {shape: [c, steps], dtype: float32}
      weight: {shape: [c, taps], dtype: float32}
      y: {shape: [c, steps], dtype: float32, role: output}
    global: ["round_up(steps, 32)", c]
    local: [32, 1]
    expect: {y: "ref.causal_conv(x, weight, dilation)"}

  - name: transposed_conv
    kernel: transposed_conv
    params: {fault: [0, 1, 2]}
    sets:
      - {cin: 3, cout: 2, steps: 9, taps: 3, stride: 2, pad: 1}
      - {cin: 32, cout: 16, steps: 50, taps: 8, stride: 4, pad: 2}
    let: {span: (steps - 1) * stride + taps - 2 * pad}
    tensors:
      x: {shape: [cin, steps], dtype: float32}
      weight: {shape: [cin, cout, taps], dtype: float32}
      y: {shape: [cout, span], dtype: float32, role: output}
    global: [span, cout]
    expect: {y: "ref.transposed_conv(x, weight, stride, pad)"}

  - name: sparse_gemv
    kernel: sparse_gemv
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 19, cols: 30, slots: 4}
      - {rows: 2048, cols: 2048, slots: 9}
    tensors:
      values: {shape: [slots, rows], dtype: float32}
      columns: {shape: [slots, rows], dtype: int32, data: {min: -1, max: cols - 1}}
      x: {shape: [cols], dtype: float32}
      y: {shape: [rows], dtype: float32, role: output}
    global: ["round_up(rows, 32)"]
    local: [32]
    expect: {y: "np.where(columns >= 0, values * x[columns], 0).sum(axis=0)"}
