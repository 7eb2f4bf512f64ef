"""Resolves what one variant asks of its outputs and of its device."""

from collections.abc import Iterable, Iterator, Mapping

from kharness.catalogue.contents import data_file
from kharness.catalogue.expressions import parse
from kharness.catalogue.features import SUBGROUP_SIZE, SUBGROUPS
from kharness.catalogue.schema import CaseModel
from kharness.catalogue.scope import Scope
from kharness.tensors.spec import DataFile, Generated, Python, Tensor


def expected_of(
    model: CaseModel, tensors: Mapping[str, Tensor], scope: Scope
) -> dict[str, Python | DataFile]:
    found: dict[str, Python | DataFile] = {}
    for key, name in _covered(model.expect, tensors):
        raw, path = model.expect[key], ("expect", key)
        if isinstance(raw, str):
            found[name] = Python(raw, scope.locate(path))
            continue
        found[name] = data_file(raw, path, scope)
        for tensor in filter(_is_random, tensors.values()):
            message = f"a file holds the answer to one input, so '{tensor.name}' needs fixed 'data'"
            raise scope.error(message, path)
    return found


def checks_of(model: CaseModel, tensors: Mapping[str, Tensor], scope: Scope) -> dict[str, Python]:
    covered = _covered(model.check, tensors)
    return {name: Python(model.check[key], scope.locate(("check", key))) for key, name in covered}


def _covered(keys: Iterable[str], tensors: Mapping[str, Tensor]) -> Iterator[tuple[str, str]]:
    """Each key with the tensors that it is for. A struct's is for the fields that have none."""
    keys = list(keys)
    for key in keys:
        for name, tensor in tensors.items():
            if name == key or (tensor.owner == key and name not in keys):
                yield key, name


def _is_random(tensor: Tensor) -> bool:
    data = tensor.data
    draws = isinstance(data, Python) and "rng" in parse(data.text).names
    return tensor.is_read and (draws or isinstance(data, Generated))


def requirements(model: CaseModel, scope: Scope) -> tuple[tuple[str, ...], int | None]:
    """The features, and the subgroup size."""
    listed = model.requires
    needs = dict(listed) if isinstance(listed, dict) else dict.fromkeys(listed, True)
    path = ("requires", SUBGROUP_SIZE)
    size = scope.value(needs.pop(SUBGROUP_SIZE, None), path)
    if size is True or isinstance(size, list | tuple):
        raise scope.error(f"give one size, such as requires: {{{SUBGROUP_SIZE}: 32}}", path)
    count = scope.value(needs.get(SUBGROUPS), ("requires", SUBGROUPS))
    if isinstance(count, int | float) and count > 1:
        message = f"'{SUBGROUPS}' is true or false; for a size, write {SUBGROUP_SIZE}: {count}"
        raise scope.error(message, ("requires", SUBGROUPS))
    features = tuple(name for name, raw in needs.items() if scope.flag(raw, ("requires", name)))
    return features, scope.whole(size, path, 1)[0] if size else None
