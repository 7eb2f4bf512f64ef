version: 2
backend: opencl
source: movement.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: transpose
    kernel: transpose
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 19, cols: 37}
      - {rows: 256, cols: 128}
    tensors:
      src: {shape: [rows, cols], dtype: float32}
      dst: {shape: [cols, rows], dtype: float32, role: output}
    global: ["round_up(cols, 16)", "round_up(rows, 16)"]
    local: [16, 16]
    expect: {dst: src.T}

  - name: reflect_pad
    kernel: reflect_pad
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 2, h: 5, w: 7, top: 1, bottom: 2, left: 2, right: 3}
      - {c: 3, h: 64, w: 64, top: 3, bottom: 3, left: 3, right: 3}
    let: {oh: top + h + bottom, ow: left + w + right}
    tensors:
      src: {shape: [c, h, w], dtype: float32}
      dst: {shape: [c, oh, ow], dtype: float32, role: output}
    global: [ow, oh, c]
    expect:
      dst: np.pad(src, [(0, 0), (top, bottom), (left, right)], mode="reflect")

  - name: gather_rows
    kernel: gather_rows
    params: {fault: [0, 1, 2]}
    sets:
      - {entries: 11, d: 7, n: 6}
      - {entries: 500, d: 128, n: 64}
      - {entries: 50000, d: 4, n: 256}
    tensors:
      table: {shape: [entries, d], dtype: float16}
      index: {shape: [n], dtype: int32, data: {min: -entries, max: entries - 1}}
      out: {shape: [n, d], dtype: float32, role: output}
    global: ["cdiv(d, 4)", n]
    expect: {out: "table[index]"}

  - name: concat
    kernel: concat
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 5, ca: 6, cb: 9}
      - {rows: 196, ca: 64, cb: 64}
    tensors:
      a: {shape: [rows, ca], dtype: float32}
      b: {shape: [rows, cb], dtype: float32}
      y: {shape: [rows, ca + cb], dtype: float32, role: output}
    global: ["cdiv(ca + cb, 4)", rows]
    expect: {y: "np.concatenate([a, b], axis=1)"}

  - name: pixel_shuffle
    kernel: pixel_shuffle
    params: {fault: [0, 1, 2]}
    sets:
      - {c: 1, h: 4, w: 5, r: 3}
      - {c: 3, h: 32, w: 32, r: 2}
    tensors:
      src: {shape: [c * r * r, h, w], dtype: float32}
      dst: {shape: [c, h * r, w * r], dtype: float32, role: output}
    global: [w * r, h * r, c]
    expect: {dst: "ref.pixel_shuffle(src, r)"}

  - name: scatter_add
    kernel: scatter_add
    params: {fault: [0, 1, 2]}
    sets:
      - {entries: 10, d: 5, n: 7}
      - {entries: 200, d: 64, n: 96}
    tensors:
      table: {shape: [entries, d], dtype: float32, role: inout}
      index: {shape: [n], dtype: int32, data: {min: 0, max: entries - 1}}
      updates: {shape: [n, d], dtype: float32}
    global: ["round_up(d, 32)", entries]
    local: [32, 1]
    expect: {table: "ref.scatter_add(table, index, updates)"}

  - name: append_to_cache
    kernel: append_to_cache
    params: {fault: [0, 1, 2]}
    sets:
      - {tokens: 5, heads: 2, capacity: 12, d: 8, start: 21}
      - {tokens: 1, heads: 4, capacity: 128, d: 64, start: 77}
    tensors:
      fresh: {shape: [tokens, heads, d], dtype: float32}
      cache: {shape: [heads, capacity, d], dtype: float16, role: inout}
    global: [d, heads, tokens]
    expect: {cache: "ref.append_to_cache(cache, fresh, start)"}

  - name: pack_channels
    kernel: pack_channels
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 2, c: 3, hw: 35}
      - {n: 1, c: 32, hw: 784}
    tensors:
      src: {shape: [n, c, hw], dtype: float32}
      dst: {shape: [n, "cdiv(c, 4)", hw, 4], dtype: float32, role: output}
    global: ["round_up(hw, 32)", "cdiv(c, 4)", n]
    local: [32, 1, 1]
    expect: {dst: ref.pack_channels(src)}
