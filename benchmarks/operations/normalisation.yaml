version: 2
backend: opencl
source: normalisation.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: softmax
    kernel: softmax
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 4, cols: 10}
      - {rows: 16, cols: 1000}
    tensors:
      x: {shape: [rows, cols], dtype: float32}
      y: {shape: [rows, cols], dtype: float32, role: output}
    groups: [rows]
    local: [64]
    expect: {y: ref.softmax(x)}

  - name: layer_norm
    kernel: layer_norm
    params: {fault: [0, 1, 2], eps: 1e-5}
    sets:
      - {rows: 3, cols: 100}
      - {rows: 32, cols: 768}
    tensors:
      x: {shape: [rows, cols], dtype: float32}
      gamma: {shape: [cols], dtype: float32}
      beta: {shape: [cols], dtype: float32}
      y: {shape: [rows, cols], dtype: float32, role: output}
      mean: {shape: [rows], dtype: float32, role: output}
      rstd: {shape: [rows], dtype: float32, role: output}
    groups: [rows]
    local: [64]
    expect:
      y: ref.standardise(x, eps) * gamma + beta
      mean: x.mean(axis=1)
      rstd: 1 / np.sqrt(x.var(axis=1) + eps)

  - name: rms_norm
    kernel: rms_norm
    params: {fault: [0, 1, 2], eps: 1e-6}
    sets:
      - {rows: 5, cols: 250, gap: 6}
      - {rows: 4, cols: 4096, gap: 0}
    tensors:
      x: {shape: [rows, cols], dtype: float16, padding: [[0, 0], [0, gap]]}
      weight: {shape: [cols], dtype: float16}
      y: {shape: [rows, cols], dtype: float16, role: output}
    args: {pitch: "x.stride[0]"}
    groups: [rows]
    local: [64]
    expect: {y: "x / np.sqrt((x * x).mean(axis=1, keepdims=True) + eps) * weight"}

  - name: batch_norm
    kernel: batch_norm
    params: {fault: [0, 1, 2], eps: 0.001}
    sets:
      - {pixels: 15, c: 6}
      - {pixels: 784, c: 64}
    tensors:
      x: {shape: [pixels, c], dtype: float32}
      mean: {shape: [c], dtype: float32}
      var: {shape: [c], dtype: float32, data: {min: 0, max: 10}}
      gamma: {shape: [c], dtype: float32}
      beta: {shape: [c], dtype: float32}
      y: {shape: [pixels, c], dtype: float32, role: output}
    global: ["cdiv(c, 4)", pixels]
    expect: {y: (x - mean) / np.sqrt(var + eps) * gamma + beta}

  - name: group_norm
    kernel: group_norm
    params: {fault: [0, 1, 2], eps: 1e-5}
    sets:
      - {n: 2, c: 6, hw: 25, parts: 3}
      - {n: 1, c: 128, hw: 256, parts: 32}
    tensors:
      x: {shape: [n, c, hw], dtype: float32}
      gamma: {shape: [c], dtype: float32}
      beta: {shape: [c], dtype: float32}
      y: {shape: [n, c, hw], dtype: float32, role: output}
    groups: [n * parts]
    local: [64]
    expect: {y: "ref.group_norm(x, gamma, beta, parts, eps)"}

  - name: l2_normalise
    kernel: l2_normalise
    params: {fault: [0, 1, 2], eps: 1e-12}
    sets:
      - {rows: 9, cols: 3}
      - {rows: 40, cols: 50}
      - {rows: 64, cols: 384}
    tensors:
      x: {shape: [rows, cols], dtype: float32, role: inout}
    global: ["round_up(rows, 32)"]
    local: [32]
    expect: {x: "x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), eps)"}

  - name: log_softmax
    kernel: log_softmax
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 2, c: 3, hw: 35}
      - {n: 1, c: 21, hw: 1024}
    tensors:
      x: {shape: [n, c, hw], dtype: float32}
      y: {shape: [n, c, hw], dtype: float32, role: output}
    global: ["round_up(hw, 64)", n]
    local: [64, 1]
    expect: {y: "ref.log_softmax(x, axis=1)"}

  - name: running_stats
    kernel: running_stats
    params: {fault: [0, 1, 2], momentum: 0.1}
    sets:
      - {n: 4, c: 5, hw: 49}
      - {n: 8, c: 16, hw: 784}
    tensors:
      x: {shape: [n, c, hw], dtype: float32}
      mean: {shape: [c], dtype: float32, role: inout}
      var: {shape: [c], dtype: float32, role: inout, data: {min: 0, max: 10}}
    groups: [c]
    local: [64]
    expect:
      mean: (1 - momentum) * mean + momentum * x.mean(axis=(0, 2))
      var: (1 - momentum) * var + momentum * x.var(axis=(0, 2), ddof=1)
