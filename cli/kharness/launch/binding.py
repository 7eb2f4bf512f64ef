"""Binds a kernel's parameters by name, and converts each value to the declared type."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kharness.catalogue.values import LocalMemory, Sampler, View
from kharness.catalogue.variant import Launch, Stage, Variant
from kharness.core.errors import InputError, suggestion
from kharness.languages.glsl.formats import require_format
from kharness.languages.opencl.arguments import Parameter, elements, pack_opencl
from kharness.launch.conventions import ARM_FIELD, CONVENTIONS
from kharness.tensors.spec import Tensor

Value = bytes | Tensor | LocalMemory | Sampler | None
_UNBOUND = object()


class Argument(NamedTuple):
    parameter: Parameter
    value: Value
    given: Any
    """The value before conversion."""

    def __str__(self) -> str:
        return f"{self.parameter} = {self.given!r}"


def bind(
    signature: Sequence[Parameter], launch: Launch, stage: Stage, variant: Variant
) -> list[Argument]:
    views = {name: View(tensor) for name, tensor in variant.tensors.items()}
    names = {**variant.values, **dict.fromkeys(variant.absent), **views, **launch.args}
    found = {one: _find(one, names, launch, stage, signature) for one in signature}
    unbound = [one for one in signature if found[one][1] is _UNBOUND]
    arguments = []
    for parameter in signature:
        key, given = found[parameter]
        try:
            if given is _UNBOUND:
                listing = "".join(
                    f"\n    {each}" + "  <- not bound" * (each in unbound) for each in signature
                )
                raise InputError(
                    f"is not bound; {_remedy(parameter, names, stage)}"
                    f"\n  the signature of {stage.kernel}:{listing}"
                )
            arguments.append(Argument(parameter, _converted(parameter, given, stage), given))
        except InputError as error:
            place = stage.arg_places.get(key.partition(".")[0], stage.arg_places[""])
            raise InputError(f"argument '{parameter}': {error.message}", place) from None
    return arguments


def _remedy(parameter: Parameter, names: Mapping[str, Any], stage: Stage) -> str:
    for match in filter(None, map(ARM_FIELD.fullmatch, (parameter.name, *parameter.aliases))):
        if not stage.convention and isinstance(names.get(match["tensor"]), View):
            return "add it to 'args', or bind Arm's tensor descriptors with 'convention: arm'"
    return f"add it to 'args'{suggestion(parameter.name, names)}"


def unused_entries(stage: Stage, signature: Sequence[Parameter]) -> list[str]:
    """Entries of `args` that name nothing in the signature, nor anywhere in the source."""
    taken = " ".join(name for each in signature for name in (each.name, *each.aliases))
    entries = [name for name in stage.arg_places if name not in taken]
    return [name for name in entries if name not in stage.program.unit.text]


def _find(
    parameter: Parameter,
    names: Mapping[str, Any],
    launch: Launch,
    stage: Stage,
    signature: Sequence[Parameter],
) -> tuple[str, Any]:
    keys = (parameter.name, *parameter.aliases)
    for key in keys:
        if key in launch.args:
            return key, launch.args[key]
    for key in keys:
        if key in names:
            return key, names[key]
        if (
            stage.convention
            and (value := CONVENTIONS[stage.convention](key, names.get, signature)) is not None
        ):
            return key, value
    return "", _UNBOUND


def _converted(parameter: Parameter, given: Any, stage: Stage) -> Value:
    if parameter.kind == "value":
        if parameter.dtype:
            return elements(given, parameter.dtype, parameter.count, parameter.may_shrink)
        return pack_opencl(given, parameter.declared, stage.types)
    if parameter.kind == "local":
        if not isinstance(given, LocalMemory) or given.nbytes < 1:
            raise InputError(f"needs local memory, such as local(64, 'float32'), not {given!r}")
        return given
    if parameter.kind == "sampler":
        if not isinstance(given, Sampler):
            raise InputError(f"needs sampler(...), not {given!r}")
        return given
    if given is None:
        if parameter.kind != "buffer":
            raise InputError("an image cannot be null; if it is unused, pass any image tensor")
        return None
    tensor = _tensor(parameter, given)
    if stage.program.version and parameter.kind != "buffer":
        require_format(stage.program, parameter.name, tensor)
    return tensor


def _tensor(parameter: Parameter, given: Any) -> Tensor:
    if not isinstance(given, View):
        raise InputError(f"needs a tensor, not {given!r}")
    tensor = given.tensor
    if given.index:
        raise InputError(f"needs a whole tensor; pass {tensor.name}, and {given}.offset beside it")
    if tensor.storage != parameter.kind:
        raise InputError(f"needs 'storage: {parameter.kind}', but '{given}' has {tensor.storage}")
    if parameter.dtype and parameter.dtype[0] != tensor.dtype[0]:
        raise InputError(f"reads {parameter.dtype} values, but '{given}' holds {tensor.dtype}")
    return tensor
