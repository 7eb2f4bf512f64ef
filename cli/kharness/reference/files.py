"""Reads a tensor's values from a `.npy` or `.npz` file, or from a dump of its bytes."""

from dataclasses import replace
from typing import Any

import numpy as np

from kharness.core.errors import InputError, shown
from kharness.tensors.dtypes import Array
from kharness.tensors.layout import make_layout
from kharness.tensors.spec import DataFile, Tensor
from kharness.tensors.view import stored_words

_NUMPY_SIGNATURES = (np.lib.format.MAGIC_PREFIX, b"PK\x03\x04")


def read_values(file: DataFile, tensor: Tensor) -> Any:
    """As a reference would give them."""
    with file.path.open("rb") as stream:
        is_numpy = stream.read(8).startswith(_NUMPY_SIGNATURES)
    if is_numpy or file.path.suffix.lower() in (".npy", ".npz"):
        loaded = np.load(file.path, allow_pickle=False)
    else:
        loaded = _from_dump(np.fromfile(file.path, np.uint8), file, tensor)
    if isinstance(loaded, np.ndarray):
        if file.member is not None:
            raise InputError(f"names a 'member', but '{shown(file.path)}' is no .npz file")
        return loaded
    with loaded:
        return loaded[_member(list(loaded), file, tensor)]


def _member(names: list[str], file: DataFile, tensor: Tensor) -> str:
    """The one that is stated, or the one with the tensor's or the field's name, or the only one."""
    wanted = [tensor.name, tensor.owner, tensor.field.name if tensor.field else ""]
    if file.member is not None:
        wanted = [file.member]
    elif len(names) == 1:
        return names[0]
    for name in wanted:
        if name in names:
            return name
    listed = f"give as 'member' one of {', '.join(names)}"
    raise InputError(f"is not in '{shown(file.path)}', which has no '{wanted[0]}'; {listed}")


def _from_dump(content: Array, file: DataFile, tensor: Tensor) -> Array:
    """The whole buffer as the kernel sees it, or else the logical elements in row-major order."""
    shape = tensor.layout.shape
    dense = replace(tensor, layout=make_layout(shape, ((0, 0),) * len(shape), (), None))
    for one in (tensor, dense):
        if content.size == one.nbytes:
            values = one.codec.decode(one.layout.read(stored_words(one, content).load()))
            return one.codec.for_reference(values) if one.codec.inner else values
    sizes = f"{tensor.nbytes:,}"
    if dense.nbytes != tensor.nbytes:
        sizes += f" as it is stored, or {dense.nbytes:,} when dense"
    raise InputError(
        f"has {content.size:,} bytes in '{shown(file.path)}', but '{tensor.owner}' takes {sizes}"
    )
