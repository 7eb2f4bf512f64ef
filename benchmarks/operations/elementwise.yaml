version: 2
backend: opencl
source: elementwise.cl
references: {ref: references.py}
defines: {FAULT: $fault}

cases:
  - name: gelu
    kernel: gelu
    params: {fault: [0, 1, 2], n: [7, 1023, 49152]}
    tensors:
      x: {shape: [n], dtype: float32}
      y: {shape: [n], dtype: float32, role: output}
    global: ["round_up(cdiv(n, 4), 64)"]
    local: [64]
    expect: {y: ref.gelu(x)}

  - name: softplus
    kernel: softplus
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 100, beta: 1.0}
      - {n: 4097, beta: 5.0}
    tensors:
      x: {shape: [n], dtype: float32}
      y: {shape: [n], dtype: float32, role: output}
    global: ["round_up(n, 64)"]
    local: [64]
    expect: {y: "np.logaddexp(0, beta * x) / beta"}

  - name: swiglu
    kernel: swiglu
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 3, d: 50, gap: 12}
      - {rows: 8, d: 2816, gap: 0}
    tensors:
      x: {shape: [rows, 2 * d], dtype: float16, padding: [[0, 0], [0, gap]]}
      y: {shape: [rows, d], dtype: float16, role: output}
    args: {pitch: "x.stride[0]"}
    global: ["round_up(d, 64)", rows]
    local: [64, 1]
    expect: {y: ref.swiglu(x)}

  - name: adamw
    kernel: adamw
    params: {fault: [0, 1, 2], lr: 0.001, beta1: 0.9, beta2: 0.999, eps: 1e-8, decay: 0.01}
    sets:
      - {n: 130, t: 2}
      - {n: 20000, t: 500}
    tensors:
      w: {shape: [n], dtype: float32, role: inout}
      g: {shape: [n], dtype: float32}
      m: {shape: [n], dtype: float32, role: inout}
      v: {shape: [n], dtype: float32, role: inout, data: {min: 0, max: 4}}
    args:
      rate1: 1 - beta1
      rate2: 1 - beta2
      correction1: 1 - beta1 ** t
      correction2: 1 - beta2 ** t
    global: ["round_up(n, 64)"]
    local: [64]
    expect:
      w: ref.adamw(w, g, m, v, lr, beta1, beta2, eps, decay, t)[0]
      m: beta1 * m + (1 - beta1) * g
      v: beta2 * v + (1 - beta2) * g * g

  - name: nesterov
    kernel: nesterov
    params: {fault: [0, 1, 2], n: [50, 10007], lr: 0.1, momentum: 0.9, decay: 0.0005}
    tensors:
      w: {shape: [n], dtype: float32, role: inout}
      g: {shape: [n], dtype: float32}
      velocity: {shape: [n], dtype: float32, role: inout}
    groups: ["min(cdiv(n, 64), 16)"]
    local: [64]
    expect:
      w: ref.nesterov(w, g, velocity, lr, momentum, decay)[0]
      velocity: momentum * velocity + g + decay * w

  - name: prelu
    kernel: prelu
    params: {fault: [0, 1, 2]}
    sets:
      - {n: 2, c: 3, hw: 35}
      - {n: 1, c: 32, hw: 784}
    tensors:
      x: {shape: [n, c, hw], dtype: float32}
      slope: {shape: [c], dtype: float32}
      y: {shape: [n, c, hw], dtype: float32, role: output}
    global: ["round_up(n * c * hw, 64)"]
    local: [64]
    expect: {y: "np.where(x > 0, x, slope[:, None] * x)"}

  - name: hardswish_backward
    kernel: hardswish_backward
    params: {fault: [0, 1, 2], n: [333, 8192]}
    tensors:
      x: {shape: [n], dtype: float32}
      dy: {shape: [n], dtype: float32}
      dx: {shape: [n], dtype: float32, role: output}
    global: ["round_up(n, 64)"]
    local: [64]
    expect: {dx: "ref.hardswish_backward(x, dy)"}

  - name: bias_add_relu6
    kernel: bias_add_relu6
    params: {fault: [0, 1, 2]}
    sets:
      - {rows: 5, cols: 19}
      - {rows: 196, cols: 96}
    tensors:
      x: {shape: [rows, cols], dtype: float32, role: inout}
      bias: {shape: [cols], dtype: float32}
      skip: {shape: [rows, cols], dtype: float32}
    global: ["cdiv(cols, 4)", rows]
    expect: {x: "np.clip(x + bias + skip, 0, 6)"}
