"""NumPy references for the benchmark's operations."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Elementwise


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def swiglu(x):
    gate, up = np.split(x, 2, axis=-1)
    return gate * sigmoid(gate) * up


def adamw(w, g, m, v, lr, beta1, beta2, eps, decay, t):
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    update = m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + eps)
    return w - lr * (update + decay * w), m, v


def nesterov(w, g, velocity, lr, momentum, decay):
    g = g + decay * w
    velocity = momentum * velocity + g
    return w - lr * (g + momentum * velocity), velocity


def hardswish_backward(x, dy):
    return dy * np.where(x <= -3, 0, np.where(x >= 3, 1, x / 3 + 0.5))


# Normalisation


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def standardise(x, eps):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + eps)


def group_norm(x, gamma, beta, groups, eps):
    y = standardise(x.reshape(len(x), groups, -1), eps).reshape(x.shape)
    return y * gamma[:, None] + beta[:, None]


# Reductions


def log_sum_exp(x):
    peak = x.max(axis=-1)
    return peak + np.log(np.exp(x - peak[..., None]).sum(axis=-1))


def segment_mean(x, offsets):
    out = np.zeros((len(offsets) - 1, x.shape[1]))
    for i in range(len(out)):
        if offsets[i + 1] > offsets[i]:
            out[i] = x[offsets[i] : offsets[i + 1]].mean(axis=0)
    return out


# Products


def windows(x, size, stride, pad, **padding):
    """The square windows over the last two axes, as two further axes."""
    padded = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(pad, pad)] * 2, **padding)
    return sliding_window_view(padded, (size, size), axis=(-2, -1))[..., ::stride, ::stride, :, :]


def conv2d(x, weight, bias, stride, pad):
    patches = windows(x, weight.shape[-1], stride, pad)
    return np.einsum("chwij,ocij->ohw", patches, weight) + bias[:, None, None]


def depthwise(x, weight):
    return np.einsum("chwij,ijc->hwc", windows(x.transpose(2, 0, 1), 3, 1, 1), weight)


def causal_conv(x, weight, dilation):
    taps, length = weight.shape[1], x.shape[1]
    padded = np.pad(x, [(0, 0), ((taps - 1) * dilation, 0)])
    return sum(weight[:, [k]] * padded[:, k * dilation :][:, :length] for k in range(taps))


def transposed_conv(x, weight, stride, pad):
    length, taps = x.shape[1], weight.shape[2]
    full = np.zeros((weight.shape[1], (length - 1) * stride + taps))
    for t in range(length):
        full[:, t * stride : t * stride + taps] += np.einsum("c,cok->ok", x[:, t], weight)
    return full[:, pad : full.shape[1] - pad]


# Imaging


def resize_bilinear(image, oh, ow):
    def taps(size, count):
        at = np.clip((np.arange(count) + 0.5) * size / count - 0.5, 0, size - 1)
        low = np.floor(at).astype(int)
        return low, np.minimum(low + 1, size - 1), at - low

    top, bottom, fy = taps(image.shape[0], oh)
    left, right, fx = taps(image.shape[1], ow)
    rows = image[top] * (1 - fy[:, None]) + image[bottom] * fy[:, None]
    return rows[:, left] * (1 - fx) + rows[:, right] * fx


def resize_nearest(image, oh, ow):
    h, w = image.shape[:2]
    return image[np.arange(oh) * h // oh][:, np.arange(ow) * w // ow]


def gaussian_blur(image):
    taps = np.array([1, 4, 6, 4, 1]) / 16
    return (windows(image, 5, 1, 2, mode="reflect") * np.outer(taps, taps)).sum(axis=(-2, -1))


def nv12_to_rgb(luma, chroma):
    y = 298 * (luma.astype(np.int64) - 16)
    uv = chroma.astype(np.int64).repeat(2, axis=0).repeat(2, axis=1) - 128
    u, v = uv[..., 0], uv[..., 1]
    rgb = np.stack([y + 409 * v, y - 100 * u - 208 * v, y + 516 * u], axis=-1)
    return np.clip((rgb + 128) >> 8, 0, 255)


def max_pool(x):
    return windows(x, 3, 2, 1, constant_values=-np.inf).max(axis=(-2, -1))


def average_pool(x, size, stride, pad):
    counts = windows(np.ones(x.shape[-2:]), size, stride, pad).sum(axis=(-2, -1))
    return windows(x, size, stride, pad).sum(axis=(-2, -1)) / counts


def sobel(image):
    taps = np.outer([1, 2, 1], [-1, 0, 1])
    patches = windows(image.astype(np.float64), 3, 1, 1, mode="edge")
    return np.hypot((patches * taps).sum(axis=(-2, -1)), (patches * taps.T).sum(axis=(-2, -1)))


def composite(top, bottom):
    front, back = top[:, 3:], bottom[:, 3:] * (1 - top[:, 3:])
    alpha = front + back
    colour = (top[:, :3] * front + bottom[:, :3] * back) / np.where(alpha > 0, alpha, 1)
    return np.hstack([colour, alpha])


# Movement


def pixel_shuffle(x, r):
    c, h, w = x.shape
    return x.reshape(-1, r, r, h, w).transpose(0, 3, 1, 4, 2).reshape(c // r**2, h * r, w * r)


def scatter_add(table, index, updates):
    out = table.copy()
    np.add.at(out, index, updates)
    return out


def append_to_cache(cache, fresh, start):
    out = cache.copy()
    out[:, (start + np.arange(len(fresh))) % cache.shape[1]] = fresh.transpose(1, 0, 2)
    return out


def pack_channels(x):
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % 4), (0, 0)])
    return padded.reshape(len(x), -1, 4, x.shape[2]).transpose(0, 1, 3, 2)


# Quantised


def divide_rounding(x, divisor):
    """Integer division to the nearest, with halves away from zero."""
    return np.sign(x) * ((np.abs(x) + divisor // 2) // divisor)


def requantise(acc, multiplier, shift, zero):
    scaled = divide_rounding(acc.astype(np.int64) * multiplier, 1 << (31 + shift))
    return np.clip(scaled + zero, -128, 127)


def quantised_add(a, b, zero_a, zero_b, zero_y, gain_a, gain_b):
    total = (a.astype(np.int64) - zero_a) * gain_a + (b.astype(np.int64) - zero_b) * gain_b
    return np.clip(((total + (1 << 15)) >> 16) + zero_y, 0, 255)


def block_gemv(weight, scales, x):
    blocks = weight.reshape(*scales.shape, -1) * scales[..., None]
    return blocks.reshape(weight.shape) @ x


def quantised_conv(x, weight, bias, zero):
    patches = windows(x.astype(np.int64) - zero, 3, 1, 1)
    return np.einsum("chwij,cij->chw", patches, weight.astype(np.int64)) + bias[:, None, None]


# Models


def causal_attention(q, k, v):
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[-1])
    queries, keys = scores.shape[1:]
    return softmax(np.where(np.tri(queries, keys, keys - queries, dtype=bool), scores, -np.inf)) @ v


def decode_attention(q, k, v, lengths):
    share = q.shape[1] // k.shape[1]
    k, v = k.repeat(share, axis=1), v.repeat(share, axis=1)
    scores = np.einsum("bhd,bhtd->bht", q, k) / np.sqrt(q.shape[-1])
    live = np.arange(k.shape[2]) < lengths[:, None, None]
    return np.einsum("bht,bhtd->bhd", softmax(np.where(live, scores, -np.inf)), v)


def rotary(x, cosines, sines, positions):
    pairs = cosines.shape[1]
    c, s = cosines[positions][:, None], sines[positions][:, None]
    a, b, rest = np.split(x, [pairs, 2 * pairs], axis=-1)
    return np.concatenate([a * c - b * s, b * c + a * s, rest], axis=-1)


def cross_entropy(logits, labels, smoothing):
    logs = log_softmax(logits)
    loss = -(1 - smoothing) * logs[np.arange(len(labels)), labels] - smoothing * logs.mean(axis=1)
    return np.where(labels >= 0, loss, 0)


def binary_cross_entropy(x, target, weight):
    return weight * target * np.logaddexp(0, -x) + (1 - target) * np.logaddexp(0, x)


def lstm_cell(gates, cell, forget_bias):
    i, f, g, o = np.split(gates, 4, axis=1)
    cell = sigmoid(f + forget_bias) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


def gru_cell(projected, weight, bias, h):
    xr, xz, xn = np.split(projected, 3, axis=1)
    hr, hz, hn = np.split(h @ weight.T + bias, 3, axis=1)
    z = sigmoid(xz + hz)
    return (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn) + z * h


def gated_scan(x, keep, state):
    out = np.empty_like(x)
    for t in range(x.shape[1]):
        state = keep[:, t] * state + (1 - keep[:, t]) * x[:, t]
        out[:, t] = state
    return out
