"""What a driver's answers about a program and its kernels mean."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kharness.devices.opencl.numbers import ACCESS_NONE, ADDRESS_SPACES
from kharness.devices.protocol import Interface, Parameter

WITH_ARGUMENTS = "-cl-kernel-arg-info"
_POCL_PREFIX = "_cl_"  # PoCL's macros put it on any name that a built-in has, such as `step`


class ArgumentInfo(NamedTuple):
    name: str
    type_name: str
    address_qualifier: int
    access_qualifier: int


def symbols(kernel_names: str) -> dict[str, str]:
    """Each entry point's name in the source, and the driver's name for it."""
    return {name.removeprefix(_POCL_PREFIX): name for name in kernel_names.split(";") if name}


def interface(
    arguments: Iterable[ArgumentInfo] | None, required_group: Sequence[int], local_bytes: int
) -> Interface:
    parameters = None if arguments is None else tuple(map(_parameter, arguments))
    is_required = bool(required_group) and all(required_group)
    return Interface(parameters, tuple(required_group) if is_required else None, local_bytes)


def _parameter(info: ArgumentInfo) -> Parameter:
    """Of kind `other-image` for any image, and `value` for a sampler: the type's name tells."""
    name, declared = info.name.removeprefix(_POCL_PREFIX), info.type_name
    space = ADDRESS_SPACES.get(info.address_qualifier, "")
    if space == "global" and "*" not in declared and info.access_qualifier != ACCESS_NONE:
        return Parameter(name, "other-image", declared)
    if not space:
        return Parameter(name, "value", declared)
    return Parameter(name, "local" if space == "local" else "buffer", declared, space)


def sure_subgroup_size(
    size_for: Callable[[tuple[int, ...]], int | None],
    group_size: tuple[int, ...] | None,
    largest_group: int,
) -> int | None:
    """Where the driver chooses the group, there is an answer only if its choice cannot matter."""
    sizes = set(map(size_for, [group_size] if group_size else [(1,), (largest_group,)]))
    return sizes.pop() if len(sizes) == 1 else None
