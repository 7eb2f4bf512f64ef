version: 2
backend: opencl
source: models.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: causal_attention
    kernel: causal_attention
    params: {fault: [0, 1, 2]}
    sets:
      - {heads: 2, queries: 5, keys: 13, d: 8}
      - {heads: 4, queries: 64, keys: 64, d: 64}
    tensors:
      q: {shape: [heads, queries, d], dtype: float32}
      k: {shape: [heads, keys, d], dtype: float32}
      v: {shape: [heads, keys, d], dtype: float32}
      out: {shape: [heads, queries, d], dtype: float32, role: output}
    global: ["round_up(queries, 16)", heads]
    local: [16, 1]
    expect: {out: "ref.causal_attention(q, k, v)"}

  - name: decode_attention
    kernel: decode_attention
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 3, heads: 2, kv_heads: 1, capacity: 19, d: 16}
      - {n: 2, heads: 8, kv_heads: 2, capacity: 160, d: 64}
    tensors:
      q: {shape: [n, heads, d], dtype: float32}
      k: {shape: [n, kv_heads, capacity, d], dtype: float16}
      v: {shape: [n, kv_heads, capacity, d], dtype: float16}
      lengths: {shape: [n], dtype: int32, data: {min: 1, max: capacity}}
      out: {shape: [n, heads, d], dtype: float32, role: output}
    groups: [heads, n]
    local: [64, 1]
    expect: {out: "ref.decode_attention(q, k, v, lengths)"}

  - name: rotary
    kernel: rotary
    params: {fault: [0, 1, 2]}
    sets:
      - {tokens: 5, heads: 3, d: 20, pairs: 4, context: 32}
      - {tokens: 32, heads: 8, d: 64, pairs: 32, context: 512}
    tensors:
      x: {shape: [tokens, heads, d], dtype: float16, role: inout}
      cosines: {shape: [context, pairs], dtype: float32, data: {min: -1, max: 1}}
      sines: {shape: [context, pairs], dtype: float32, data: {min: -1, max: 1}}
      positions: {shape: [tokens], dtype: int32, data: {min: 0, max: context - 1}}
    global: [pairs, heads, tokens]
    expect: {x: "ref.rotary(x, cosines, sines, positions)"}

  - name: cross_entropy
    kernel: cross_entropy
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 12, classes: 10, smoothing: 0.0}
      - {rows: 32, classes: 1000, smoothing: 0.1}
    tensors:
      logits: {shape: [rows, classes], dtype: float32}
      labels: {shape: [rows], dtype: int32, data: {min: -1, max: classes - 1}}
      loss: {shape: [rows], dtype: float32, role: output}
    groups: [rows]
    local: [64]
    expect: {loss: "ref.cross_entropy(logits, labels, smoothing)"}

  - name: binary_cross_entropy
    kernel: binary_cross_entropy
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 37, weight: 1.0}
      - {n: 10240, weight: 3.0}
    tensors:
      x: {shape: [n], dtype: float32}
      target: {shape: [n], dtype: float32, data: {min: 0, max: 1}}
      loss: {shape: [n], dtype: float32, role: output}
      grad: {shape: [n], dtype: float32, role: output}
    global: ["round_up(n, 64)"]
    local: [64]
    expect:
      loss: ref.binary_cross_entropy(x, target, weight)
      grad: (weight * target + 1 - target) * ref.sigmoid(x) - weight * target

  - name: lstm_cell
    kernel: lstm_cell
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 3, units: 20, forget_bias: 0.0}
      - {n: 16, units: 256, forget_bias: 1.0}
    tensors:
      gates: {shape: [n, 4 * units], dtype: float32}
      h: {shape: [n, units], dtype: float32, role: output}
      cell: {shape: [n, units], dtype: float32, role: inout}
    global: ["round_up(units, 64)", n]
    local: [64, 1]
    expect:
      h: ref.lstm_cell(gates, cell, forget_bias)[0]
      cell: ref.lstm_cell(gates, cell, forget_bias)[1]

  - name: gru_cell
    kernel: gru_cell
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 2, units: 12}
      - {n: 8, units: 128}
    tensors:
      projected: {shape: [n, 3 * units], dtype: float32}
      weight: {shape: [3 * units, units], dtype: float32}
      bias: {shape: [3 * units], dtype: float32}
      h: {shape: [n, units], dtype: float32, role: inout}
    groups: [n]
    local: [units]
    expect: {h: "ref.gru_cell(projected, weight, bias, h)"}

  - name: gated_scan
    kernel: gated_scan
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 3, steps: 7, d: 10}
      - {n: 1, steps: 256, d: 96}
    tensors:
      x: {shape: [n, steps, d], dtype: float32}
      keep: {shape: [n, steps, d], dtype: float32, data: {min: 0, max: 1}}
      y: {shape: [n, steps, d], dtype: float32, role: output}
      state: {shape: [n, d], dtype: float32, role: inout}
    global: ["round_up(d, 32)", n]
    local: [32, 1]
    expect:
      y: ref.gated_scan(x, keep, state)
      state: ref.gated_scan(x, keep, state)[:, -1]
