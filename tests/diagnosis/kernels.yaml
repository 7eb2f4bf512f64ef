version: 2
backend: opencl
source: kernels.cl
params: {H: 6, W: 9}
tensors:
  src: {shape: [H, W], dtype: float32}
  dst: {shape: [H, W], dtype: float32, role: output}
global: [W, H]
expect: {dst: src}

x-between: &between {between: {shape: [H, W], dtype: float32, role: scratch}}
x-stages: &stages
  - {name: first, kernel: doubles, args: {dst: between}}
  - {name: second, kernel: copies, args: {src: between}}

cases:
  - {name: blocks_of_4, kernel: whole_blocks_only, params: {W: [9, 10, 12], block: 4}}
  - {name: blocks_of_8, kernel: whole_blocks_only, params: {block: 8}}
  - {name: narrow_domain, kernel: whole_blocks_only, params: {block: 8}, domain: {W: [9]}}
  - {name: last_column_lost, kernel: last_column_lost}
  - {name: stops_at_eight, kernel: stops_at_eight}
  - {name: modulo_zero, kernel: modulo_zero, params: {H: 1, W: [4, 8]}}
  - {name: start_out_of_range, kernel: start_out_of_range}
  - {name: misaligned, kernel: misaligned, global: [1]}
  - {name: reads_past_the_end, kernel: reads_past_the_end, expect: {dst: "np.roll(src, -1)"}}
  - {name: padded, kernel: doubles, params: {H: 1},
     tensors: {dst: {shape: [H, W], dtype: float32, role: output, padding: [[0, 0], [0, 3]]}}}
  - {name: unchecked_stage, tensors: *between, stages: *stages}
  - {name: checked_stage, tensors: *between, stages: *stages, expect: {between: 2 * src}}
  - {name: narrow_path, kernel: narrow_path}
  - name: starved_stage
    tensors: *between
    stages: [{name: first, kernel: clears, args: {dst: between}}, {name: second, kernel: copies_if_told}]
  - {name: doubles_with_gaps, kernel: doubles_with_gaps, args: {pitch: "src.stride[0]"}}
  - {name: needs_distinct_values, kernel: needs_distinct_values}
  - {name: stated_table, kernel: needs_distinct_values,
     tensors: {src: {shape: [H, W], dtype: float32, data: "np.sqrt(2 + np.arange(H * W)).reshape(H, W)"}}}
