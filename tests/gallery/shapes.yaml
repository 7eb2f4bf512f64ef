version: 2
backend: opencl
source: shapes.cl
params: {fault: [false, true], N: 3, H: 6, W: 11}
domain: {N: {min: 1, max: 4}, H: {min: 1, max: 16}, W: {min: 1, max: 32}}
defines: {FAULT: $fault}
tensors:
  src: {shape: [N, H, W], axes: [n, h, w], dtype: float32}
  dst: {shape: [N, H, W], axes: [n, h, w], dtype: float32, role: output}
global: [W, H, N]
expect: {dst: src + 1}
tags: ["kind:mismatch"]

cases:
  - {name: tail_columns_wrong, kernel: tail_columns_wrong, expect: {dst: src**2 + 1}}

  - name: border_wrong
    kernel: border_wrong
    expect:
      dst: >-
        np.lib.stride_tricks.sliding_window_view(
        np.pad(src, [(0, 0), (1, 1), (1, 1)]), (3, 3), axis=(1, 2)).sum(axis=(3, 4))

  - {name: later_batches_wrong, kernel: later_batches_wrong}
  - {name: shifted_in_x, kernel: shifted_in_x}
  - {name: axes_swapped, kernel: axes_swapped, params: {H: 7, W: 7}}

  - name: four_times_too_large
    kernel: four_times_too_large
    tensors: {src: {shape: [N, 2 * H, 2 * W]}}
    expect: {dst: "src.reshape(N, H, 2, W, 2).mean(axis=(2, 4))"}

  - {name: rounded_to_half, kernel: rounded_to_half, expect: {dst: 3 * src}}

  - name: pitch_ignored
    kernel: pitch_ignored
    tags: ["kind:stray-read"]
    params: {border: 2}
    domain: {border: {min: 0, max: 4}}
    tensors: {src: {padding: [[0, 0], [0, 0], [0, border]]}}
    args: {pitch: "src.stride[1]"}
    checks: {gaps: false}  # so that the fault needs a border

  - name: wrong_element_moved
    kernel: wrong_element_moved
    tensors: {src: {shape: [N, H, 2 * W]}, dst: {tolerance: exact}}
    expect: {dst: "src[..., ::2]"}

  - name: padding_dilated
    kernel: padding_dilated
    params: {dilation: 3, pad: 2}
    domain: {dilation: {min: 1, max: 4}, pad: {min: 0, max: 3}}
    let: {OW: W + 2 * pad - 2 * dilation}
    where: [OW > 0]
    tensors: {dst: {shape: [N, H, OW]}}
    global: [OW, H, N]
    expect:
      dst: >-
        np.lib.stride_tricks.sliding_window_view(
        np.pad(src, [(0, 0), (0, 0), (pad, pad)]), 2 * dilation + 1, axis=2
        )[..., ::dilation].sum(axis=3)
