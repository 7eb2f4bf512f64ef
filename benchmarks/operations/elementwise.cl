// Activations and optimiser updates. FAULT 0 is correct; 1 and 2 each select a bug.

float gelu_one(float x) {
#if FAULT == 1  // tanh is built from an exponential that overflows to inf / inf.
    float e = exp(2.0f * 0.7978845608f * (x + 0.044715f * x * x * x));
    return 0.5f * x * (1.0f + (e - 1.0f) / (e + 1.0f));
#elif FAULT == 2  // A digit is missing from the cubic coefficient.
    return 0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.04715f * x * x * x)));
#else
    return 0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
#endif
}

__kernel void gelu(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0) * 4;
    if (i + 4 <= n) {
        float4 v = vload4(0, x + i);
        vstore4((float4)(gelu_one(v.x), gelu_one(v.y), gelu_one(v.z), gelu_one(v.w)), 0, y + i);
    } else {
        for (; i < n; i++) y[i] = gelu_one(x[i]);
    }
}

__kernel void softplus(__global const float *x, __global float *y, int n, float beta) {
    int i = get_global_id(0);
    if (i >= n) return;
    float z = beta * x[i];
#if FAULT == 1  // The linear shortcut tests x instead of beta * x.
    y[i] = x[i] > 20.0f ? x[i] : log1p(exp(z)) / beta;
#elif FAULT == 2  // The linear shortcut returns the scaled input.
    y[i] = z > 20.0f ? z : log1p(exp(z)) / beta;
#else
    y[i] = z > 20.0f ? x[i] : log1p(exp(z)) / beta;
#endif
}

// Each row of x holds the gate and then the up projection.
__kernel void swiglu(__global const half *x, __global half *y, int d, int pitch) {
    int col = get_global_id(0), row = get_global_id(1);
    if (col >= d) return;
#if FAULT == 1  // The rows are taken to be contiguous.
    int base = row * 2 * d;
#else
    int base = row * pitch;
#endif
    float gate = vload_half(base + col, x), up = vload_half(base + d + col, x);
#if FAULT == 2  // The sigmoid's argument is clamped, and the clamped value is reused as the gate.
    gate = clamp(gate, -10.0f, 10.0f);
#endif
    vstore_half(gate / (1.0f + exp(-gate)) * up, row * d + col, y);
}

// The host works out the complements of the betas and the bias corrections.
__kernel void adamw(__global float *w, __global const float *g, __global float *m,
                    __global float *v, int n, float lr, float rate1, float rate2, float eps,
                    float decay, float correction1, float correction2) {
    int i = get_global_id(0);
    if (i >= n) return;
    float grad = g[i];
    float first = m[i] + rate1 * (grad - m[i]);
    float second = v[i] + rate2 * (grad * grad - v[i]);
#if FAULT == 1  // Epsilon is added under the square root.
    float denominator = sqrt(second / correction2 + eps);
#else
    float denominator = sqrt(second) * rsqrt(correction2) + eps;
#endif
    float step_size = lr / correction1;
#if FAULT == 2  // Weight decay uses the bias-corrected step size.
    w[i] = w[i] * (1.0f - step_size * decay) - step_size * first / denominator;
#else
    w[i] = w[i] * (1.0f - lr * decay) - step_size * first / denominator;
#endif
    m[i] = first;
    v[i] = second;
}

__kernel void nesterov(__global float *w, __global const float *g, __global float *velocity,
                       int n, float lr, float momentum, float decay) {
#if FAULT == 1  // The grid-stride loop steps by the group size, so updates are repeated.
    int stride = get_local_size(0);
#else
    int stride = get_global_size(0);
#endif
    for (int i = get_global_id(0); i < n; i += stride) {
        float grad = fma(decay, w[i], g[i]);
        float next = fma(momentum, velocity[i], grad);
#if FAULT == 2  // The look-ahead uses the raw gradient, without weight decay.
        w[i] -= lr * fma(momentum, next, g[i]);
#else
        w[i] -= lr * fma(momentum, next, grad);
#endif
        velocity[i] = next;
    }
}

__kernel void prelu(__global const float *x, __global const float *slope, __global float *y,
                    int n, int c, int hw) {
    int i = get_global_id(0);
    if (i >= n * c * hw) return;
#if FAULT == 1  // The channel index does not wrap for later batches.
    float a = slope[i / hw];
#else
    float a = slope[i / hw % c];
#endif
#if FAULT == 2  // The max shortcut holds only for slopes of at most one.
    y[i] = fmax(x[i], a * x[i]);
#else
    y[i] = x[i] > 0.0f ? x[i] : a * x[i];
#endif
}

__kernel void hardswish_backward(__global const float *x, __global const float *dy,
                                 __global float *dx, int n) {
    int i = get_global_id(0);
#if FAULT == 1  // The guard lets one work-item too many through.
    if (i > n) return;
#else
    if (i >= n) return;
#endif
    float v = x[i], slope = fma(v, 1.0f / 3.0f, 0.5f);
#if FAULT == 2  // The derivative is clamped as the forward gate is.
    slope = clamp(slope, 0.0f, 1.0f);
#else
    slope = v <= -3.0f ? 0.0f : v >= 3.0f ? 1.0f : slope;
#endif
    dx[i] = dy[i] * slope;
}

// In place: x = relu6(x + bias + skip).
__kernel void bias_add_relu6(__global float *x, __global const float *bias,
                             __global const float *skip, int cols) {
    int col = get_global_id(0) * 4, base = get_global_id(1) * cols;
    if (col + 4 <= cols) {
        float4 v = vload4(0, x + base + col) + vload4(0, bias + col) + vload4(0, skip + base + col);
        vstore4(clamp(v, 0.0f, 6.0f), 0, x + base + col);
        return;
    }
    for (int j = col; j < cols; j++) {
#if FAULT == 1  // The tail applies a plain ReLU.
        x[base + j] = fmax(x[base + j] + bias[j] + skip[base + j], 0.0f);
#elif FAULT == 2  // The tail uses its first column's bias throughout.
        x[base + j] = clamp(x[base + j] + bias[col] + skip[base + j], 0.0f, 6.0f);
#else
        x[base + j] = clamp(x[base + j] + bias[j] + skip[base + j], 0.0f, 6.0f);
#endif
    }
}
