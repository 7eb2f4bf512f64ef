"""Errors of the size that a narrower float type would leave."""

from collections.abc import Iterator

import numpy as np

from kharness.checks.diagnosis.scene import Scene

_NARROWER = {"float32": ("float16",), "float64": ("float16", "float32")}
_NAMES = {"float16": "half", "float32": "float"}
_FEWEST = 6


def through_narrower(scene: Scene) -> Iterator[str]:
    """Every value fits the narrower type exactly, and is about as near as that type allows."""
    for dtype in _NARROWER.get(scene.tensor.dtype, ()):
        if np.unique(scene.sample.got).size > 2 and _fits(scene, dtype) and _small(scene, dtype):
            name = _NAMES[dtype]
            yield f"errors are the size of {name} rounding, and every wrong value fits a {name}"
            return


def rounding_sized(scene: Scene) -> Iterator[str]:
    sample = scene.sample
    if scene.count < max(_FEWEST, scene.mask.size / 2):
        return
    for dtype in _NARROWER.get(scene.tensor.dtype, ()):
        typical = np.median(np.abs(sample.error) / (np.abs(sample.want) + _scale(scene)))
        if 1 / 128 <= typical / np.finfo(dtype).eps <= 1 and _small(scene, dtype):
            name = _NAMES[dtype]
            yield f"errors are the size of {name} rounding: a step may be in {name} precision"
            return


def _scale(scene: Scene) -> float:
    return float(np.median(np.nan_to_num(np.abs(scene.typical))))


def _fits(scene: Scene, dtype: str) -> bool:
    return scene.all(lambda e: e.got.astype(dtype) == e.got)


def _small(scene: Scene, dtype: str) -> bool:
    room, scale = 8 * float(np.finfo(dtype).eps), _scale(scene)
    return scene.all(lambda e: np.abs(e.error) <= room * (np.abs(e.want) + scale))
