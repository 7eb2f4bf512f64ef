version: 1
cases:
- name: lanes_reversed
  description: gl_textures/lanes_reversed[fault=true] on 'mixed' data, seed 0
  backend: gl
  params:
    fault: [true]
    C: 8
    H: 3
    W: 5
  tensors:
    src:
      shape: [C, H, W]
      dtype: float32
      axes: [c, h, w]
      layout: c/4 h w c%4
      storage: image3d
      data: {file: data/src.npy}
    dst:
      shape: [C, H, W]
      dtype: float32
      role: output
      axes: [c, h, w]
      layout: c/4 h w c%4
      storage: image3d
      tolerance: {bound: saved.load("dst.limit")}
  source: src/gl_textures.comp
  defines: {FAULT: $fault, FORMAT: rgba32f, ENTRY: lanes_reversed}
  global: [W, H, 'cdiv(dst.shape[0], 4)']
  references: {saved: saved.py}
  expect: {dst: saved.load("dst.expected")}
