version: 2
backend: vulkan
source: sweep.comp
references: {ref: sweep.py}

cases:
  - name: patches
    params:
      H: 9
      W: [7, 8, 9, 12, 16]
      C: [1, 3, 4, 8]
      K: [1, 3, 5]
      S: [1, 2]
      P: [0, 1]
    let:
      OH: (H + 2 * P - K) // S + 1
      OW: (W + 2 * P - K) // S + 1
    defines: {HEIGHT: $H, WIDTH: $W, CHANNELS: $C, WINDOW: $K, STRIDE: $S, PAD: $P, OUT_WIDTH: $OW}
    tensors:
      src: {shape: [C, H, W], dtype: float32}
      dst: {shape: [OH * OW, C * K * K], dtype: float32, role: output}
    global: [OW, OH, C]
    expect:
      dst: ref.patches(src, K, S, P)
