// Copies that rearrange data. FAULT 0 is correct; 1 and 2 each select a bug.

#define TILE 16

__kernel void transpose(__global const float *src, __global float *dst, int rows, int cols) {
    __local float tile[TILE][TILE + 1];
    int lx = get_local_id(0), ly = get_local_id(1);
    int x0 = get_group_id(0) * TILE, y0 = get_group_id(1) * TILE;
    bool inside = x0 + lx < cols && y0 + ly < rows;
    if (inside) tile[ly][lx] = src[(y0 + ly) * cols + x0 + lx];
#if FAULT == 1  // A memory fence stands where a barrier is needed.
    mem_fence(CLK_LOCAL_MEM_FENCE);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
#if FAULT != 2  // Fault 2: the store reuses the guard of the load.
    inside = x0 + ly < cols && y0 + lx < rows;
#endif
    if (inside) dst[(x0 + ly) * rows + y0 + lx] = tile[lx][ly];
}

__kernel void reflect_pad(__global const float *src, __global float *dst, int h, int w, int top,
                          int left) {
    int x = get_global_id(0), y = get_global_id(1), ch = get_global_id(2);
#if FAULT == 1  // The vertical offset is the left padding.
    int sx = abs(x - left), sy = abs(y - left);
#else
    int sx = abs(x - left), sy = abs(y - top);
#endif
#if FAULT == 2  // The first column past the edge is not reflected.
    if (sx > w) sx = 2 * (w - 1) - sx;
#else
    if (sx >= w) sx = 2 * (w - 1) - sx;
#endif
    if (sy >= h) sy = 2 * (h - 1) - sy;
    dst[(ch * get_global_size(1) + y) * get_global_size(0) + x] = src[(ch * h + sy) * w + sx];
}

// A negative index counts from the end.
__kernel void gather_rows(__global const half *table, __global const int *index,
                          __global float *out, int entries, int d) {
    int col = get_global_id(0) * 4, i = get_global_id(1);
#if FAULT == 1  // The index is narrowed to sixteen bits.
    int row = (short)index[i];
#else
    int row = index[i];
#endif
#if FAULT == 2  // Index zero is wrapped along with the negative ones.
    row = row > 0 ? row : row + entries;
#else
    row = row >= 0 ? row : row + entries;
#endif
    if (col + 4 <= d) {
        vstore4(vload_half4(0, table + row * d + col), 0, out + i * d + col);
    } else {
        for (; col < d; col++) out[i * d + col] = vload_half(row * d + col, table);
    }
}

// Along the last axis, four columns to a work-item.
__kernel void concat(__global const float *a, __global const float *b, __global float *y, int ca,
                     int cb) {
    int col = get_global_id(0) * 4, row = get_global_id(1), width = ca + cb;
    a += row * ca;
#if FAULT == 1  // The second input takes the first one's row length.
    b += row * ca;
#else
    b += row * cb;
#endif
    y += row * width;
#if FAULT == 2  // A vector that straddles the seam is copied from the first input.
    if (col < ca) {
#else
    if (col + 4 <= ca) {
#endif
        vstore4(vload4(0, a + col), 0, y + col);
    } else if (col >= ca && col + 4 <= width) {
        vstore4(vload4(0, b + col - ca), 0, y + col);
    } else {
        for (int j = col; j < min(col + 4, width); j++) y[j] = j < ca ? a[j] : b[j - ca];
    }
}

__kernel void pixel_shuffle(__global const float *src, __global float *dst, int c, int h, int w,
                            int r) {
    int x = get_global_id(0), y = get_global_id(1), ch = get_global_id(2);
#if FAULT == 1  // A mask stands for the remainder, which needs a power of two.
    int phase = (y & (r - 1)) * r + (x & (r - 1));
#else
    int phase = y % r * r + x % r;
#endif
#if FAULT == 2  // The channels are taken in depth-to-space order.
    int plane = phase * c + ch;
#else
    int plane = ch * r * r + phase;
#endif
    dst[(ch * h * r + y) * w * r + x] = src[(plane * h + y / r) * w + x / r];
}

// A work-item owns one element of the table, so no atomics are needed.
__kernel void scatter_add(__global float *table, __global const int *index,
                          __global const float *updates, int n, int d) {
    int col = get_global_id(0), row = get_global_id(1);
    if (col >= d) return;
    float sum = 0.0f;
    bool touched = false;
    for (int i = 0; i < n; i++) {
        if (index[i] != row) continue;
        sum += updates[i * d + col];
        touched = true;
#if FAULT == 1  // The search stops at the first match, losing repeated indices.
        break;
#endif
    }
#if FAULT == 2  // The sum replaces the old contents.
    if (touched) table[row * d + col] = sum;
#else
    if (touched) table[row * d + col] += sum;
#endif
}

// Writes [tokens, heads, d] into a ring buffer of [heads, capacity, d].
__kernel void append_to_cache(__global const float *fresh, __global half *cache, int heads,
                              int capacity, int d, int start) {
    int col = get_global_id(0), head = get_global_id(1), token = get_global_id(2);
#if FAULT == 1  // Only the start is wrapped, not each token's slot.
    int slot = start % capacity + token;
#else
    int slot = (start + token) % capacity;
#endif
#if FAULT == 2  // The new values are read with the heads outermost.
    float v = fresh[(head * get_global_size(2) + token) * d + col];
#else
    float v = fresh[(token * heads + head) * d + col];
#endif
    vstore_half(v, (head * capacity + slot) * d + col, cache);
}

// NCHW to NC4HW4; spare lanes are zero.
__kernel void pack_channels(__global const float *src, __global float4 *dst, int c, int hw) {
    int pixel = get_global_id(0), block = get_global_id(1), batch = get_global_id(2);
    if (pixel >= hw) return;
    int blocks = (c + 3) / 4;
#if FAULT == 1  // The source's batch stride uses the padded channel count.
    src += batch * blocks * 4 * hw + pixel;
#else
    src += batch * c * hw + pixel;
#endif
    float lanes[4];
    for (int k = 0; k < 4; k++) {
        int ch = block * 4 + k;
#if FAULT == 2  // Spare lanes repeat the last channel instead of holding zero.
        lanes[k] = src[min(ch, c - 1) * hw];
#else
        lanes[k] = ch < c ? src[ch * hw] : 0.0f;
#endif
    }
    dst[(batch * blocks + block) * hw + pixel] = vload4(0, lanes);
}
