// Reductions and scans. FAULT 0 is correct; 1 and 2 each select a bug.

#define WG 64

__kernel void row_sum(__global const float *x, __global float *y, int cols, int pitch,
                      __local float *part) {
    int lid = get_local_id(0), size = get_local_size(0), row = get_group_id(0);
    __global const float *p = x + row * pitch;
    float4 lanes = 0.0f;
    for (int j = lid; j < cols / 4; j += size) lanes += vload4(j, p);
    float sum = (lanes.x + lanes.y) + (lanes.z + lanes.w);
    if (lid < cols % 4) sum += p[cols / 4 * 4 + lid];
    part[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int live = size; live > 1;) {
#if FAULT == 1  // The tree takes the group size to be a power of two.
        int next = live / 2;
        if (lid < next) part[lid] += part[lid + next];
#else
        int next = (live + 1) / 2;
        if (lid + next < live) part[lid] += part[lid + next];
#endif
        live = next;
#if FAULT == 2  // The last steps count on work-items running in lockstep.
        if (live > 32) barrier(CLK_LOCAL_MEM_FENCE);
#else
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (lid == 0) y[row] = part[0];
}

// The first of equal maxima wins.
__kernel void argmax(__global const float *x, __global float *value, __global int *index,
                     int cols) {
    __local float values[WG];
    __local int places[WG];
    int lid = get_local_id(0), row = get_group_id(0), place = 0;
#if FAULT == 1  // The search starts from zero.
    float best = 0.0f;
#else
    float best = -INFINITY;
#endif
    for (int j = lid; j < cols; j += WG) {
        float v = x[row * cols + j];
        if (v > best) {
            best = v;
            place = j;
        }
    }
    values[lid] = best;
    places[lid] = place;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = WG / 2; s > 0; s >>= 1) {
        if (lid < s) {
            bool take = values[lid + s] > values[lid];
#if FAULT != 2  // Fault 2: the tree does not break ties by index.
            take |= values[lid + s] == values[lid] && places[lid + s] < places[lid];
#endif
            if (take) {
                values[lid] = values[lid + s];
                places[lid] = places[lid + s];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0) {
        value[row] = values[0];
        index[row] = places[0];
    }
}

// The range of each block of 2 * WG values.
__kernel void block_range(__global const half *x, __global float *low, __global float *high,
                          int n) {
    __local float lows[WG], highs[WG];
    int lid = get_local_id(0), block = get_group_id(0), i = block * 2 * WG + lid;
#if FAULT == 1  // Places past the end are filled with zero.
    float a = i < n ? vload_half(i, x) : 0.0f, b = i + WG < n ? vload_half(i + WG, x) : 0.0f;
#else
    float a = vload_half(min(i, n - 1), x), b = vload_half(min(i + WG, n - 1), x);
#endif
    lows[lid] = fmin(a, b);
    highs[lid] = fmax(a, b);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = WG / 2; s > 0; s >>= 1) {
        if (lid < s) {
            lows[lid] = fmin(lows[lid], lows[lid + s]);
            highs[lid] = fmax(highs[lid], highs[lid + s]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0) {
#if FAULT == 2  // The first work-item stores its own minimum instead of the group's.
        low[block] = fmin(a, b);
#else
        low[block] = lows[0];
#endif
        high[block] = highs[0];
    }
}

// Kahan summation down each column.
__kernel void column_mean(__global const half *x, __global half *y, int rows, int cols) {
    int col = get_global_id(0);
    if (col >= cols) return;
    float sum = 0.0f, lost = 0.0f;
    for (int r = 0; r < rows; r++) {
        float term = vload_half(r * cols + col, x) - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
#if FAULT == 1  // The sum passes through the half output, where it can overflow, before scaling.
    vstore_half(sum, col, y);
    sum = vload_half(col, y);
#endif
#if FAULT == 2  // The divisor is the length of the other axis.
    vstore_half(sum / cols, col, y);
#else
    vstore_half(sum / rows, col, y);
#endif
}

// An inclusive scan of each row, a tile at a time.
__kernel void cumulative_sum(__global const float *x, __global float *y, int cols) {
    __local float tile[WG];
    int lid = get_local_id(0), base = get_group_id(0) * cols;
    float carry = 0.0f;
    for (int start = 0; start < cols; start += WG) {
        int j = start + lid;
        tile[lid] = j < cols ? x[base + j] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int s = 1; s < WG; s <<= 1) {
            float left = lid >= s ? tile[lid - s] : 0.0f;
            barrier(CLK_LOCAL_MEM_FENCE);
            tile[lid] += left;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (j < cols) y[base + j] = carry + tile[lid];
#if FAULT == 1  // The carry holds the previous tile only.
        carry = tile[WG - 1];
#else
        carry += tile[WG - 1];
#endif
#if FAULT != 2  // Fault 2: the next tile is loaded while the total is still being read.
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

// One pass, one work-item to a row.
__kernel void log_sum_exp(__global const float *x, __global float *y, int rows, int cols) {
    int row = get_global_id(0);
    if (row >= rows) return;
    float peak = x[row * cols], sum = 1.0f;
#if FAULT == 1  // The first element, which seeds the sum, is counted again.
    for (int j = 0; j < cols; j++) {
#else
    for (int j = 1; j < cols; j++) {
#endif
        float v = x[row * cols + j];
#if FAULT == 2  // The shift stays at the first element instead of following the maximum.
        sum += exp(v - peak);
#else
        float e = exp(-fabs(v - peak));
        sum = v > peak ? fma(sum, e, 1.0f) : sum + e;
        peak = fmax(peak, v);
#endif
    }
    y[row] = peak + log(sum);
}

// The host clears the counts.
__kernel void histogram(__global const uchar *x, __global uint *counts, int n) {
    __local uint bins[256];
    int lid = get_local_id(0);
#if FAULT == 1  // Only as many bins are cleared as there are work-items.
    bins[lid] = 0;
#else
    for (int b = lid; b < 256; b += WG) bins[b] = 0;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&bins[x[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int b = lid; b < 256; b += WG) {
#if FAULT == 2  // Groups merge their counts without an atomic.
        counts[b] += bins[b];
#else
        if (bins[b]) atomic_add(&counts[b], bins[b]);
#endif
    }
}

// An empty segment gives zero.
__kernel void segment_mean(__global const float *x, __global const int *offsets,
                           __global float *y, int d) {
    int col = get_global_id(0), segment = get_global_id(1);
    if (col >= d) return;
    int begin = offsets[segment], end = offsets[segment + 1], r = begin;
    float even = 0.0f, odd = 0.0f;
    for (; r + 1 < end; r += 2) {
        even += x[r * d + col];
        odd += x[(r + 1) * d + col];
    }
#if FAULT == 1  // The remainder is decided by the parity of the end instead of the length.
    if (end & 1) even += x[r * d + col];
#else
    if (r < end) even += x[r * d + col];
#endif
#if FAULT == 2  // An empty segment divides by zero.
    y[segment * d + col] = (even + odd) / (end - begin);
#else
    y[segment * d + col] = (even + odd) / max(end - begin, 1);
#endif
}
