import numpy as np


def quantised(values):
    scale = np.abs(values).max(axis=-1) / 127
    steps = values / np.where(scale > 0, scale, 1)[..., None]
    return {"scale": scale, "weights": np.rint(steps)}
