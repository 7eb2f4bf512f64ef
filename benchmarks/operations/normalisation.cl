// Normalisation layers. FAULT 0 is correct; 1 and 2 each select a bug.

#define WG 64

// The caller needs a barrier before it uses `part` again.
float group_sum(float value, __local float *part) {
    int lid = get_local_id(0);
    part[lid] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = WG / 2; s > 0; s >>= 1) {
        if (lid < s) part[lid] += part[lid + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return part[0];
}

// Online softmax, one group to a row.
__kernel void softmax(__global const float *x, __global float *y, int cols) {
    __local float peaks[WG], sums[WG];
    int lid = get_local_id(0), base = get_group_id(0) * cols;
#if FAULT == 1  // FLT_MIN is taken for the lowest float.
    float peak = FLT_MIN;
#else
    float peak = -FLT_MAX;
#endif
    float sum = 0.0f;
    for (int j = lid; j < cols; j += WG) {
        float v = x[base + j], next = fmax(peak, v);
#if FAULT == 2  // The running sum is not rescaled when the maximum rises.
        sum += exp(v - next);
#else
        sum = sum * exp(peak - next) + exp(v - next);
#endif
        peak = next;
    }
    peaks[lid] = peak;
    sums[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = WG / 2; s > 0; s >>= 1) {
        if (lid < s) {
            float a = peaks[lid], b = peaks[lid + s], top = fmax(a, b);
            sums[lid] = sums[lid] * exp(a - top) + sums[lid + s] * exp(b - top);
            peaks[lid] = top;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float inverse = 1.0f / sums[0];
    for (int j = lid; j < cols; j += WG) y[base + j] = exp(x[base + j] - peaks[0]) * inverse;
}

// Welford's method, one group to a row. The statistics are saved for the backward pass.
__kernel void layer_norm(__global const float *x, __global const float *gamma,
                         __global const float *beta, __global float *y, __global float *mean,
                         __global float *rstd, int cols, float eps) {
    __local float counts[WG], means[WG], squares[WG];
    int lid = get_local_id(0), row = get_group_id(0), base = row * cols;
    float count = 0.0f, mu = 0.0f, m2 = 0.0f;
    for (int j = lid; j < cols; j += WG) {
        float v = x[base + j], delta = v - mu;
        count += 1.0f;
        mu += delta / count;
        m2 += delta * (v - mu);
    }
    counts[lid] = count;
    means[lid] = mu;
    squares[lid] = m2;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int s = WG / 2; s > 0; s >>= 1) {
        if (lid < s && counts[lid + s] > 0.0f) {
            float total = counts[lid] + counts[lid + s], delta = means[lid + s] - means[lid];
#if FAULT == 1  // The merge takes both halves to hold equally many values.
            float share = 0.5f;
#else
            float share = counts[lid + s] / total;
#endif
            means[lid] += delta * share;
            squares[lid] += squares[lid + s] + delta * delta * counts[lid] * share;
            counts[lid] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    mu = means[0];
#if FAULT == 2  // Epsilon is added to the deviation instead of the variance.
    float r = 1.0f / (sqrt(squares[0] / cols) + eps);
#else
    float r = rsqrt(squares[0] / cols + eps);
#endif
    for (int j = lid; j < cols; j += WG) y[base + j] = (x[base + j] - mu) * r * gamma[j] + beta[j];
    if (lid == 0) {
        mean[row] = mu;
        rstd[row] = r;
    }
}

__kernel void rms_norm(__global const half *x, __global const half *weight, __global half *y,
                       int cols, int pitch, float eps) {
    __local float part[WG];
    int lid = get_local_id(0), row = get_group_id(0);
    float sum = 0.0f;
    for (int j = lid; j < cols; j += WG) {
        float v = vload_half(row * pitch + j, x);
#if FAULT == 1  // Each square is formed in half precision, which overflows from 256 on.
        ushort bits;
        vstore_half(v * v, 0, (__private half *)&bits);
        sum += vload_half(0, (__private half *)&bits);
#else
        sum += v * v;
#endif
    }
#if FAULT == 2  // The mean is taken over the pitch instead of the row's length.
    float r = rsqrt(group_sum(sum, part) / pitch + eps);
#else
    float r = rsqrt(group_sum(sum, part) / cols + eps);
#endif
    for (int j = lid; j < cols; j += WG) {
        vstore_half(vload_half(row * pitch + j, x) * r * vload_half(j, weight), row * cols + j, y);
    }
}

// Inference, channels last.
__kernel void batch_norm(__global const float *x, __global const float *mean,
                         __global const float *var, __global const float *gamma,
                         __global const float *beta, __global float *y, int c, float eps) {
    int ch = get_global_id(0) * 4, base = get_global_id(1) * c;
#if FAULT == 1  // A partial vector takes the vector path.
    bool whole = ch < c;
#else
    bool whole = ch + 4 <= c;
#endif
#if FAULT == 2  // Epsilon is a constant instead of the layer's own.
    eps = 1e-5f;
#endif
    if (whole) {
        float4 scale = vload4(0, gamma + ch) * rsqrt(vload4(0, var + ch) + eps);
        float4 centred = vload4(0, x + base + ch) - vload4(0, mean + ch);
        vstore4(fma(centred, scale, vload4(0, beta + ch)), 0, y + base + ch);
    } else {
        for (; ch < c; ch++) {
            y[base + ch] = fma(x[base + ch] - mean[ch], gamma[ch] * rsqrt(var[ch] + eps), beta[ch]);
        }
    }
}

// Two passes, one work-group to each sample's group of channels.
__kernel void group_norm(__global const float *x, __global const float *gamma,
                         __global const float *beta, __global float *y, int c, int hw, int parts,
                         float eps) {
    __local float part[WG];
    int lid = get_local_id(0), block = get_group_id(0);
    int width = c / parts, size = width * hw, base = block * size;
    float pivot = x[base], sum = 0.0f;
    for (int j = lid; j < size; j += WG) sum += x[base + j] - pivot;
    float mu = pivot + group_sum(sum, part) / size;
#if FAULT != 1  // Fault 1: the buffer is reused while others may still read the first sum.
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    sum = 0.0f;
    for (int j = lid; j < size; j += WG) sum += (x[base + j] - mu) * (x[base + j] - mu);
    float r = rsqrt(group_sum(sum, part) / size + eps);
    for (int j = lid; j < size; j += WG) {
#if FAULT == 2  // The affine terms are indexed by group instead of by channel.
        int ch = block % parts;
#else
        int ch = block % parts * width + j / hw;
#endif
        y[base + j] = (x[base + j] - mu) * r * gamma[ch] + beta[ch];
    }
}

// In place, one work-item to a row.
__kernel void l2_normalise(__global float *x, int rows, int cols, float eps) {
    int row = get_global_id(0);
    if (row >= rows) return;
    __global float *p = x + row * cols;
    float4 lanes = 0.0f;
    int j = 0;
    for (; j + 4 <= cols; j += 4) lanes = fma(vload4(0, p + j), vload4(0, p + j), lanes);
    float sum = lanes.x + lanes.y + lanes.z + lanes.w;
#if FAULT != 1  // Fault 1: the tail is left out of the norm.
    for (; j < cols; j++) sum = fma(p[j], p[j], sum);
#endif
#if FAULT == 2  // Nothing guards against a row of zeros.
    float inverse = rsqrt(sum);
#else
    float inverse = 1.0f / fmax(sqrt(sum), eps);
#endif
    for (j = 0; j < cols; j++) p[j] *= inverse;
}

// Along the channels of an NCHW tensor.
__kernel void log_softmax(__global const float *x, __global float *y, int c, int hw) {
    int pixel = get_global_id(0);
    if (pixel >= hw) return;
    int base = get_global_id(1) * c * hw + pixel;
    float peak = x[base], sum = 0.0f;
#if FAULT == 1  // The search for the maximum forgets the channel stride.
    for (int k = 1; k < c; k++) peak = fmax(peak, x[base + k]);
#else
    for (int k = 1; k < c; k++) peak = fmax(peak, x[base + k * hw]);
#endif
    for (int k = 0; k < c; k++) sum += exp(x[base + k * hw] - peak);
    for (int k = 0; k < c; k++) {
#if FAULT == 2  // The logarithm is taken of a probability that can underflow.
        y[base + k * hw] = log(exp(x[base + k * hw] - peak) / sum);
#else
        y[base + k * hw] = (x[base + k * hw] - peak) - log(sum);
#endif
    }
}

// The running statistics of batch normalisation in training, one group to a channel.
__kernel void running_stats(__global const float *x, __global float *mean, __global float *var,
                            int n, int c, int hw, float momentum) {
    __local float first[WG], second[WG];
    int lid = get_local_id(0), ch = get_group_id(0), count = n * hw;
    float sum = 0.0f, squares = 0.0f;
    for (int j = lid; j < count; j += WG) sum += x[(j / hw * c + ch) * hw + j % hw];
    float mu = group_sum(sum, first) / count;
    for (int j = lid; j < count; j += WG) {
        float v = x[(j / hw * c + ch) * hw + j % hw];
#if FAULT == 1  // The variance is the mean square less the squared mean, which cancels.
        squares += v * v;
    }
    float m2 = group_sum(squares, second) - count * mu * mu;
#else
        squares += (v - mu) * (v - mu);
    }
    float m2 = group_sum(squares, second);
#endif
    if (lid != 0) return;
    mean[ch] = (1.0f - momentum) * mean[ch] + momentum * mu;
#if FAULT == 2  // The running variance takes the biased estimate.
    var[ch] = (1.0f - momentum) * var[ch] + momentum * m2 / count;
#else
    var[ch] = (1.0f - momentum) * var[ch] + momentum * m2 / (count - 1);
#endif
}
