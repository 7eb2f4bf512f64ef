"""Loads the arrays that were saved with this reproduction."""

from pathlib import Path

import numpy as np


def load(name):
    return np.load(Path(__file__).parent / "data" / f"{name}.npy")
