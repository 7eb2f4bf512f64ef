// Attention, losses and recurrent cells. FAULT 0 is correct; 1 and 2 each select a bug.

#define WG 64
#define MAX_D 64
#define MAX_KEYS 256

float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }

// Online softmax, one work-item to a query. The queries are the last of the keys.
__kernel void causal_attention(__global const float *q, __global const float *k,
                               __global const float *v, __global float *out, int queries,
                               int keys, int d) {
    int i = get_global_id(0), head = get_global_id(1), base = (head * queries + i) * d;
    if (i >= queries) return;
#if FAULT == 1  // The mask is aligned to the first key, ignoring the cached ones.
    int last = i;
#else
    int last = i + keys - queries;
#endif
    float acc[MAX_D], peak = -INFINITY, sum = 0.0f, scale = rsqrt((float)d);
    for (int c = 0; c < d; c++) acc[c] = 0.0f;
    for (int j = 0; j <= last; j++) {
        int at = (head * keys + j) * d;
        float score = 0.0f;
        for (int c = 0; c < d; c++) score = fma(q[base + c], k[at + c], score);
        score *= scale;
        float next = fmax(peak, score), shrink = exp(peak - next), p = exp(score - next);
        sum = fma(sum, shrink, p);
#if FAULT == 2  // The accumulator is not rescaled when the maximum rises.
        for (int c = 0; c < d; c++) acc[c] += p * v[at + c];
#else
        for (int c = 0; c < d; c++) acc[c] = acc[c] * shrink + p * v[at + c];
#endif
        peak = next;
    }
    float inverse = 1.0f / sum;
    for (int c = 0; c < d; c++) out[base + c] = acc[c] * inverse;
}

// One query for each head, over a half-precision cache that neighbouring heads share.
__kernel void decode_attention(__global const float *q, __global const half *k,
                               __global const half *v, __global const int *lengths,
                               __global float *out, int heads, int kv_heads, int capacity, int d) {
    __local float scores[MAX_KEYS];
    int lid = get_local_id(0), head = get_group_id(0), batch = get_group_id(1);
#if FAULT == 1  // Heads share the cache in turns instead of in runs.
    int owner = head % kv_heads;
#else
    int owner = head / (heads / kv_heads);
#endif
    int count = lengths[batch], base = (batch * heads + head) * d;
    int cache = (batch * kv_heads + owner) * capacity * d;
    for (int t = lid; t < capacity; t += WG) {
        float score = 0.0f;
        for (int c = 0; c < d; c++) score += q[base + c] * vload_half(cache + t * d + c, k);
        score *= rsqrt((float)d);
#if FAULT == 2  // The mask is a finite penalty, which a large score can outweigh.
        scores[t] = t < count ? score : score - 10000.0f;
#else
        scores[t] = t < count ? score : -INFINITY;
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid >= d) return;
    float peak = -INFINITY, sum = 0.0f, acc = 0.0f;
    for (int t = 0; t < capacity; t++) peak = fmax(peak, scores[t]);
    for (int t = 0; t < capacity; t++) {
        float p = exp(scores[t] - peak);
        sum += p;
        acc = fma(p, vload_half(cache + t * d + lid, v), acc);
    }
    out[base + lid] = acc / sum;
}

// In place. The first 2 * pairs features of each head turn, paired half against half.
__kernel void rotary(__global half *x, __global const float *cosines, __global const float *sines,
                     __global const int *positions, int heads, int d, int pairs) {
    int i = get_global_id(0), head = get_global_id(1), token = get_global_id(2);
    int first = (token * heads + head) * d + i;
#if FAULT == 1  // The partner is half a head away, although only part of the head turns.
    int second = first + d / 2;
#else
    int second = first + pairs;
#endif
    float c = cosines[positions[token] * pairs + i], s = sines[positions[token] * pairs + i];
    float a = vload_half(first, x), b = vload_half(second, x);
    vstore_half(a * c - b * s, first, x);
#if FAULT == 2  // The second half is formed from the first half's new value.
    a = vload_half(first, x);
#endif
    vstore_half(b * c + a * s, second, x);
}

// With label smoothing; a row labelled -1 is ignored.
__kernel void cross_entropy(__global const float *logits, __global const int *labels,
                            __global float *loss, int classes, float smoothing) {
    __local float peaks[WG];
    __local float2 sums[WG];
    int lid = get_local_id(0), row = get_group_id(0);
    __global const float *x = logits + row * classes;
    float peak = -INFINITY;
    for (int j = lid; j < classes; j += WG) peak = fmax(peak, x[j]);
    peaks[lid] = peak;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < WG; j++) peak = fmax(peak, peaks[j]);
    float2 sum = 0.0f;
    for (int j = lid; j < classes; j += WG) sum += (float2)(exp(x[j] - peak), x[j] - peak);
    sums[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid != 0) return;
    for (int j = 1; j < WG; j++) sum += sums[j];
    int label = labels[row];
    if (label < 0) {
#if FAULT != 1  // Fault 1: an ignored row's loss is left unwritten.
        loss[row] = 0.0f;
#endif
        return;
    }
#if FAULT == 2  // The smoothing term is averaged over one class too few.
    float average = sum.y / (classes - 1);
#else
    float average = sum.y / classes;
#endif
    loss[row] = log(sum.x) - (1.0f - smoothing) * (x[label] - peak) - smoothing * average;
}

// From logits, with a weight on the positive class; gives the loss and its gradient.
__kernel void binary_cross_entropy(__global const float *x, __global const float *target,
                                   __global float *loss, __global float *grad, int n,
                                   float weight) {
    int i = get_global_id(0);
    if (i >= n) return;
    float z = x[i], positive = weight * target[i], negative = 1.0f - target[i];
#if FAULT == 1  // The logarithms are taken of a sigmoid that rounds to zero or one.
    loss[i] = -positive * log(sigmoid(z)) - negative * log(1.0f - sigmoid(z));
#else
    float soft = log1p(exp(-fabs(z)));
    loss[i] = positive * (soft + fmax(-z, 0.0f)) + negative * (soft + fmax(z, 0.0f));
#endif
#if FAULT == 2  // The gradient weights only the target, not the whole positive term.
    grad[i] = sigmoid(z) - positive;
#else
    grad[i] = negative * sigmoid(z) - positive * sigmoid(-z);
#endif
}

// The gates come in the order input, forget, candidate, output.
__kernel void lstm_cell(__global const float *gates, __global float *cell, __global float *h,
                        int units, float forget_bias) {
    int u = get_global_id(0), batch = get_global_id(1), at = batch * units + u;
    if (u >= units) return;
    __global const float *g = gates + batch * 4 * units + u;
#if FAULT == 1  // The forget bias is added outside the sigmoid.
    float forget = sigmoid(g[units]) + forget_bias;
#else
    float forget = sigmoid(g[units] + forget_bias);
#endif
    float next = fma(forget, cell[at], sigmoid(g[0]) * tanh(g[2 * units]));
#if FAULT == 2  // tanh is a ratio of exponentials, which overflow for a large cell.
    float squashed = (exp(next) - exp(-next)) / (exp(next) + exp(-next));
#else
    float squashed = tanh(next);
#endif
    h[at] = sigmoid(g[3 * units]) * squashed;
    cell[at] = next;
}

// In place, one group to a sample. The gates come in the order reset, update, candidate.
__kernel void gru_cell(__global const float *projected, __global const float *weight,
                       __global const float *bias, __global float *h, int units) {
    int u = get_local_id(0), batch = get_group_id(0);
    __global const float *x = projected + batch * 3 * units + u;
    h += batch * units;
    float3 sum = 0.0f;
    for (int j = 0; j < units; j++) {
        int at = u * units + j, plane = units * units;
        sum += (float3)(weight[at], weight[plane + at], weight[2 * plane + at]) * h[j];
    }
    float reset = sigmoid(x[0] + sum.x + bias[u]);
    float update = sigmoid(x[units] + sum.y + bias[units + u]);
#if FAULT == 1  // The candidate's recurrent bias escapes the reset gate.
    float candidate = tanh(x[2 * units] + reset * sum.z + bias[2 * units + u]);
#else
    float candidate = tanh(x[2 * units] + reset * (sum.z + bias[2 * units + u]));
#endif
#if FAULT != 2  // Fault 2: the state is overwritten while other units still read it.
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    h[u] = (1.0f - update) * candidate + update * h[u];
}

// A gated linear recurrence over time, whose state carries over between calls.
__kernel void gated_scan(__global const float *x, __global const float *keep,
                         __global float *state, __global float *y, int steps, int d) {
    int c = get_global_id(0), batch = get_global_id(1);
    if (c >= d) return;
#if FAULT == 1  // Every sample starts from the first sample's state.
    float s = state[c];
#else
    float s = state[batch * d + c];
#endif
    for (int t = 0; t < steps; t++) {
        int at = (batch * steps + t) * d + c;
#if FAULT == 2  // The state is saved before the step, so it ends one step behind.
        state[batch * d + c] = s;
#endif
        s = fma(keep[at], s, (1.0f - keep[at]) * x[at]);
        y[at] = s;
    }
#if FAULT != 2
    state[batch * d + c] = s;
#endif
}
