version: 2
backend: opencl
source: defines.cl
kernel: scale
checks: {nan: false}
# The faulty variant has correct ones on both sides of it.
sets:
  - {fault: false, W: 8}
  - {fault: true, W: 9}
  - {fault: false, W: 10}
defines: {WIDTH: $W, SCALE: 2.0f, RELU: true}
tensors:
  src: {shape: [W], dtype: float32}
  dst: {shape: [W], dtype: float32, role: output}
global: [16]
expect: {dst: "np.maximum(2 * src, 0)"}

cases:
  - name: switch_missing
    tags: ["kind:mismatch"]
    defines: {RELU: $(not fault)}

  - name: constant_missing
    tags: ["kind:build-error"]
    defines: {SCALE: $(null if fault else 2)}
