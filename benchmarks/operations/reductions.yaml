version: 2
backend: opencl
source: reductions.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: row_sum
    kernel: row_sum
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 5, cols: 37, gap: 3, team: 32}
      - {rows: 12, cols: 3000, gap: 0, team: 96}
    tensors:
      x: {shape: [rows, cols], dtype: float32, padding: [[0, 0], [0, gap]]}
      y: {shape: [rows], dtype: float32, role: output}
    args: {pitch: "x.stride[0]", part: "local(team, 'float32')"}
    groups: [rows]
    local: [team]
    expect: {y: x.sum(axis=1)}

  - name: argmax
    kernel: argmax
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 6, cols: 10}
      - {rows: 8, cols: 1001}
    tensors:
      x: {shape: [rows, cols], dtype: float32}
      value: {shape: [rows], dtype: float32, role: output}
      index: {shape: [rows], dtype: int32, role: output}
    groups: [rows]
    local: [64]
    expect: {value: x.max(axis=1), index: x.argmax(axis=1)}

  - name: block_range
    kernel: block_range
    params: {fault: [0, 1, 2], n: [100, 5000, 32768]}
    let: {blocks: "cdiv(n, 128)"}
    tensors:
      x: {shape: [n], dtype: float16}
      low: {shape: [blocks], dtype: float32, role: output}
      high: {shape: [blocks], dtype: float32, role: output}
    groups: [blocks]
    local: [64]
    expect:
      low: np.minimum.reduceat(x, np.arange(0, n, 128))
      high: np.maximum.reduceat(x, np.arange(0, n, 128))

  - name: column_mean
    kernel: column_mean
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 16, cols: 16}
      - {rows: 3136, cols: 24}
    tensors:
      x: {shape: [rows, cols], dtype: float16}
      y: {shape: [cols], dtype: float16, role: output}
    global: ["round_up(cols, 32)"]
    local: [32]
    expect: {y: x.mean(axis=0)}

  - name: cumulative_sum
    kernel: cumulative_sum
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 3, cols: 17}
      - {rows: 2, cols: 128}
      - {rows: 4, cols: 2000}
    tensors:
      x: {shape: [rows, cols], dtype: float32}
      y: {shape: [rows, cols], dtype: float32, role: output}
    groups: [rows]
    local: [64]
    expect: {y: "np.cumsum(x, axis=1)"}

  - name: log_sum_exp
    kernel: log_sum_exp
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 7, cols: 5}
      - {rows: 100, cols: 512}
    tensors:
      x: {shape: [rows, cols], dtype: float32}
      y: {shape: [rows], dtype: float32, role: output}
    global: ["round_up(rows, 32)"]
    local: [32]
    expect: {y: ref.log_sum_exp(x)}

  - name: histogram
    kernel: histogram
    params: {fault: [0, 1, 2], n: [200, 76800]}
    tensors:
      x: {shape: [n], dtype: uint8}
      counts: {shape: [256], dtype: uint32, role: output, prefill: 0}
    groups: ["cdiv(n, 2048)"]
    local: [64]
    expect: {counts: "np.bincount(x, minlength=256)"}

  - name: segment_mean
    kernel: segment_mean
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 23, segments: 4, d: 5}
      - {rows: 600, segments: 32, d: 64}
    tensors:
      x: {shape: [rows, d], dtype: float32}
      offsets:
        shape: [segments + 1]
        dtype: int32
        data: np.r_[0, np.sort(rng.integers(0, rows + 1, segments - 1)), rows]
      y: {shape: [segments, d], dtype: float32, role: output}
    global: ["round_up(d, 32)", segments]
    local: [32, 1]
    expect: {y: "ref.segment_mean(x, offsets)"}
