// Matrix products and convolutions. FAULT 0 is correct; 1 and 2 each select a bug.

#define TILE 8
#define WG 32

// c = alpha * a * b + beta * c
__kernel void gemm(__global const float *a, __global const float *b, __global float *c, int m,
                   int n, int k, float alpha, float beta) {
    __local float left[TILE][TILE], right[TILE][TILE];
    int tx = get_local_id(0), ty = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int t = 0; t < k; t += TILE) {
        left[ty][tx] = row < m && t + tx < k ? a[row * k + t + tx] : 0.0f;
#if FAULT == 1  // Only one tile is guarded along k, trusting its zeros to cancel the other.
        right[ty][tx] = col < n ? b[(t + ty) * n + col] : 0.0f;
#else
        right[ty][tx] = col < n && t + ty < k ? b[(t + ty) * n + col] : 0.0f;
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++) sum = fma(left[ty][i], right[i][tx], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row >= m || col >= n) return;
#if FAULT == 2  // Alpha scales the old contents too.
    c[row * n + col] = alpha * (sum + beta * c[row * n + col]);
#else
    c[row * n + col] = alpha * sum + beta * c[row * n + col];
#endif
}

__kernel void gemv(__global const half *a, __global const half *x, __global half *y, int k,
                   int lda) {
    __local float part[WG];
    int lid = get_local_id(0), row = get_group_id(0);
    __global const half *p = a + row * lda;
    float sum = 0.0f;
    for (int j = lid; j < k / 4; j += WG) {
        sum += dot(vload_half4(j, p), vload_half4(j, x));
#if FAULT == 1  // The accumulator is kept in half precision.
        ushort bits;
        vstore_half(sum, 0, (__private half *)&bits);
        sum = vload_half(0, (__private half *)&bits);
#endif
    }
#if FAULT == 2  // Every work-item adds the whole tail.
    for (int j = k & ~3; j < k; j++) sum += vload_half(j, p) * vload_half(j, x);
#else
    for (int j = (k & ~3) + lid; j < k; j += WG) sum += vload_half(j, p) * vload_half(j, x);
#endif
    part[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = WG / 2; s > 0; s >>= 1) {
        if (lid < s) part[lid] += part[lid + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0) vstore_half(part[0], row, y);
}

// c = a * transpose(b) for each batch; a work-item makes two rows of one column.
__kernel void batched_nt(__global const float *a, __global const float *b, __global float *c,
                         int m, int n, int k) {
    int col = get_global_id(0), row = get_global_id(1) * 2, batch = get_global_id(2);
    a += batch * m * k;
#if FAULT == 1  // The second operand takes the first one's batch stride.
    b += batch * m * k;
#else
    b += batch * n * k;
#endif
    c += batch * m * n;
    int below = min(row + 1, m - 1);
    float2 sum = 0.0f;
    for (int i = 0; i < k; i++) sum += (float2)(a[row * k + i], a[below * k + i]) * b[col * k + i];
    c[row * n + col] = sum.x;
#if FAULT == 2  // The second row is stored even when it does not exist.
    c[(row + 1) * n + col] = sum.y;
#else
    if (row + 1 < m) c[(row + 1) * n + col] = sum.y;
#endif
}

__kernel void conv2d(__global const float *x, __global const float *weight,
                     __global const float *bias, __global float *y, int c, int h, int w, int size,
                     int stride, int pad) {
    int ox = get_global_id(0), oy = get_global_id(1), o = get_global_id(2);
#if FAULT == 1  // The padding is taken off before the stride is applied.
    int x0 = (ox - pad) * stride, y0 = (oy - pad) * stride;
#else
    int x0 = ox * stride - pad, y0 = oy * stride - pad;
#endif
#if FAULT == 2  // Columns are clipped against the height.
    int j1 = min(size, h - x0);
#else
    int j1 = min(size, w - x0);
#endif
    float sum = bias[o];
    for (int ch = 0; ch < c; ch++) {
        for (int i = max(0, -y0); i < min(size, h - y0); i++) {
            for (int j = max(0, -x0); j < j1; j++) {
                float tap = weight[((o * c + ch) * size + i) * size + j];
                sum = fma(x[(ch * h + y0 + i) * w + x0 + j], tap, sum);
            }
        }
    }
    y[(o * get_global_size(1) + oy) * get_global_size(0) + ox] = sum;
}

// 3 x 3 with zero padding, channels last in multiples of four.
__kernel void depthwise(__global const float *x, __global const float *weight, __global float *y,
                        int h, int w, int c) {
    int ch = get_global_id(0) * 4, ox = get_global_id(1), oy = get_global_id(2);
    float4 sum = 0.0f;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            int iy = oy + i - 1, ix = ox + j - 1, pixel = iy * w + ix;
#if FAULT == 1  // Only the flat index is checked, so the sides wrap to the next row.
            if (pixel < 0 || pixel >= h * w) continue;
#else
            if (iy < 0 || iy >= h || ix < 0 || ix >= w) continue;
#endif
#if FAULT == 2  // The filter is read transposed.
            float4 tap = vload4(0, weight + (j * 3 + i) * c + ch);
#else
            float4 tap = vload4(0, weight + (i * 3 + j) * c + ch);
#endif
            sum = fma(vload4(0, x + pixel * c + ch), tap, sum);
        }
    }
    vstore4(sum, 0, y + (oy * w + ox) * c + ch);
}

__kernel void causal_conv(__global const float *x, __global const float *weight,
                          __global float *y, int steps, int taps, int dilation) {
    int t = get_global_id(0), ch = get_global_id(1);
    if (t >= steps) return;
    float sum = 0.0f;
    for (int k = 0; k < taps; k++) {
#if FAULT == 1  // The left padding ignores the dilation.
        int from = t - (taps - 1) + k * dilation;
#else
        int from = t - (taps - 1 - k) * dilation;
#endif
#if FAULT == 2  // The first sample is taken for padding.
        if (from <= 0) continue;
#else
        if (from < 0) continue;
#endif
        sum = fma(x[ch * steps + from], weight[ch * taps + k], sum);
    }
    y[ch * steps + t] = sum;
}

// One-dimensional, written as a gather.
__kernel void transposed_conv(__global const float *x, __global const float *weight,
                              __global float *y, int cin, int cout, int steps, int taps,
                              int stride, int pad) {
    int t = get_global_id(0), o = get_global_id(1);
    float sum = 0.0f;
    for (int k = (t + pad) % stride; k < taps; k += stride) {
        int from = (t + pad - k) / stride;
#if FAULT == 1  // The upper bound lets one sample too many in.
        if (from < 0 || from > steps) continue;
#else
        if (from < 0 || from >= steps) continue;
#endif
        for (int ch = 0; ch < cin; ch++) {
#if FAULT == 2  // The weights are read in the order of a forward convolution.
            sum = fma(x[ch * steps + from], weight[(o * cin + ch) * taps + k], sum);
#else
            sum = fma(x[ch * steps + from], weight[(ch * cout + o) * taps + k], sum);
#endif
        }
    }
    y[o * get_global_size(0) + t] = sum;
}

// A sparse matrix in column-major ELLPACK form times a vector. Column -1 marks an unused slot.
__kernel void sparse_gemv(__global const float *values, __global const int *columns,
                          __global const float *x, __global float *y, int rows, int slots) {
    int row = get_global_id(0);
    if (row >= rows) return;
#if FAULT == 1  // The slot stride is taken from the rounded-up launch size.
    int stride = get_global_size(0);
#else
    int stride = rows;
#endif
    float sum = 0.0f;
    for (int s = 0; s < slots; s++) {
        int col = columns[s * stride + row];
#if FAULT == 2  // Column zero is skipped along with the unused slots.
        if (col > 0) sum = fma(values[s * stride + row], x[col], sum);
#else
        if (col >= 0) sum = fma(values[s * stride + row], x[col], sum);
#endif
    }
    y[row] = sum;
}
