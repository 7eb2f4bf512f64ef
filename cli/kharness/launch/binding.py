"""Binds a kernel's parameters by name, and converts each value to the declared type."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from kharness.catalogue.checks import warning
from kharness.catalogue.values import TensorSlice
from kharness.catalogue.variant import Launch, Stage, Variant
from kharness.core.errors import InputError, suggestion
from kharness.devices.protocol import IMAGE_KINDS, LocalMemory, Parameter, Sampler
from kharness.languages.language import Kernel, Tripwire
from kharness.launch.conventions import ARM_FIELD, CONVENTIONS, UNBOUND
from kharness.launch.oversights import oversights
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor

Value = bytes | Tensor | LocalMemory | Sampler | Tripwire | None


class Argument(NamedTuple):
    parameter: Parameter
    value: Value
    given: Any
    """The value before conversion."""
    key: str = ""
    """The name under which the catalogue gave it."""

    def __str__(self) -> str:
        return f"{self.parameter} = {self.given!r}"


class Call(NamedTuple):
    """One launch, with all but its memory."""

    kernel: Kernel
    arguments: Sequence[Argument]
    work_size: tuple[Shape, Shape | None]

    @property
    def from_catalogue(self) -> list[Argument]:
        given = (one for one in self.arguments if one.given is not UNBOUND)
        return [one for one in given if not isinstance(one.value, Tripwire)]

    @property
    def specialised(self) -> Kernel:
        """The kernel with the values that this launch gives its constants."""
        given = ((one.parameter, one.value) for one in self.arguments if one.parameter.is_constant)
        constants = {each.name: value for each, value in given if isinstance(value, bytes)}
        return replace(self.kernel, constants=constants)

    @property
    def tensors(self) -> set[str]:
        return {one.value.name for one in self.arguments if isinstance(one.value, Tensor)}

    @property
    def uses_local_memory(self) -> bool:
        is_given = any(isinstance(one.value, LocalMemory) for one in self.arguments)
        return is_given or self.kernel.uses_local_memory


def bind(kernel: Kernel, stage: Stage, variant: Variant) -> tuple[list[Call], list[str]]:
    """A call for each of the stage's launches, and warnings."""
    binder = _Binder(kernel, stage, variant)
    calls = list(map(binder.call, stage.launches))
    found = {
        "arguments": oversights(calls[0].arguments, stage, variant),
        "bindings": _clashes(calls[0]),
        "guards": kernel.blind_spots,
    }
    checks = filter(variant.checks, found)
    return calls, [warning(text, check) for check in checks for text in found[check]]


def _clashes(call: Call) -> Iterator[str]:
    """Each parameter gets a binding of its own here, which the user's host may not give it."""
    for names in call.kernel.shared_slots:
        sharing = [one for one in call.arguments if one.parameter.name in names]
        tensors = {one.value.name for one in sharing if isinstance(one.value, Tensor)}
        if len(tensors) != 1:
            yield (
                f"{' and '.join(map(repr, names))} all declare {sharing[0].parameter.slot}, but "
                "are given different memory; a host that goes by the bindings cannot do that"
            )


def _suits(value: Any, parameter: Parameter) -> bool:
    """A block `B` is not meant by a size of that name, nor a flag `bias` by a tensor."""
    is_memory = value is None or isinstance(value, TensorSlice | Tripwire)
    return is_memory != (parameter.kind in ("value", "local", "sampler"))


class _Binder:
    def __init__(self, kernel: Kernel, stage: Stage, variant: Variant) -> None:
        self.kernel, self.stage, self.language = kernel, stage, stage.program.language
        self.parameters = self.language.parameters(kernel, stage.signature, stage.types)
        tensors = {name: TensorSlice(tensor) for name, tensor in variant.declared.items()}
        self.names = {**variant.values, **dict.fromkeys(variant.absent), **tensors}

    def call(self, launch: Launch) -> Call:
        names = {**self.names, **launch.args, **self.kernel.tripwires}
        found = [self._find(parameter, names, launch) for parameter in self.parameters]
        arguments = []
        for parameter, (key, given) in zip(self.parameters, found, strict=True):
            try:
                if parameter.is_several:
                    self._require_one_memory(
                        parameter, key, launch.args if key in launch.args else names
                    )
                if given is UNBOUND and not parameter.is_optional:
                    remedy = self._remedy(parameter, names)
                    raise InputError(f"is not bound; {remedy}\n{self._listing(found)}")
                arguments.append(Argument(parameter, self._converted(parameter, given), given, key))
            except InputError as error:
                places = self.stage.arg_places
                place = places.get(key.partition(".")[0], places[""])
                raise InputError(f"argument '{parameter}': {error.message}", place) from None
        try:
            work_size = self.language.work_size(launch.size, self._group_size(arguments))
        except InputError as error:
            raise InputError(error.message, self.stage.place) from None
        return Call(self.kernel, arguments, work_size)

    def _find(
        self, parameter: Parameter, names: Mapping[str, Any], launch: Launch
    ) -> tuple[str, Any]:
        keys = (parameter.name, *parameter.aliases)
        for key in keys:
            if key in launch.args:
                return key, launch.args[key]
        convention = CONVENTIONS.get(self.stage.convention or "")
        misfits = [key for key in keys if key in names and not _suits(names[key], parameter)]
        for key in (key for key in keys if key not in misfits):
            if key in names:
                return key, names[key]
            value = convention(key, names.get, self.parameters) if convention else UNBOUND
            if value is not UNBOUND:
                return key, value
        set_by = self.kernel.interface.group_size_from
        if launch.size.local and parameter.name in set_by:
            return "local", (*launch.size.local, 1, 1)[set_by.index(parameter.name)]
        if misfits and not parameter.is_optional:
            return misfits[0], names[misfits[0]]
        return "", UNBOUND

    def _group_size(self, arguments: Sequence[Argument]) -> Shape | None:
        """What the source demands, once the arguments that have a say in it are given."""
        interface = self.kernel.interface
        if not (interface.group_size and interface.group_size_from):
            return interface.group_size
        given = {one.parameter.name: one.given for one in arguments if one.value is not None}
        pairs = zip(interface.group_size_from, interface.group_size, strict=True)
        size = tuple(int(given.get(name, default)) for name, default in pairs)
        if min(size) < 1:
            raise InputError(f"the group size is {size}, but each size must be at least 1")
        return size

    @staticmethod
    def _require_one_memory(parameter: Parameter, key: str, names: Mapping[str, Any]) -> None:
        given = (names.get(name) for name in (key, parameter.name, *parameter.aliases))
        tensors = {one.tensor.buffer: one for one in given if isinstance(one, TensorSlice)}
        if len(tensors) > 1:
            both = " and ".join(f"'{one}'" for one in tensors.values())
            raise InputError(f"its declarations share {parameter.slot}, which cannot hold {both}")

    def _listing(self, found: Sequence[tuple[str, Any]]) -> str:
        lines = [f"  the signature of {self.stage.kernel}:"]
        for parameter, (_, given) in zip(self.parameters, found, strict=True):
            if given is UNBOUND and not parameter.is_optional:
                lines.append(f"    {parameter}  <- not bound")
            elif given is not UNBOUND and not isinstance(given, Tripwire):
                lines.append(f"    {parameter}")
        return "\n".join(lines)

    def _remedy(self, parameter: Parameter, names: Mapping[str, Any]) -> str:
        for match in filter(None, map(ARM_FIELD.fullmatch, (parameter.name, *parameter.aliases))):
            is_tensor = isinstance(names.get(match["tensor"]), TensorSlice)
            if is_tensor and not (self.stage.convention or match["size"]):
                return "add it to 'args', or bind Arm's tensor descriptors with 'convention: arm'"
        if parameter.name in self.kernel.interface.group_size_from:
            return "it sets the group size, so give 'local', or add it to 'args'"
        return f"add it to 'args'{suggestion(parameter.name, names)}"

    def _converted(self, parameter: Parameter, given: Any) -> Value:
        if isinstance(given, Tripwire):
            return given
        if parameter.kind == "unused" or given is UNBOUND:
            return None
        if parameter.kind == "value":
            if isinstance(given, TensorSlice):
                raise InputError(f"needs numbers, but '{given}' is a tensor")
            return self.language.pack(given, parameter, self.stage.types)
        if parameter.kind == "local":
            if not isinstance(given, LocalMemory) or given.nbytes < 1:
                raise InputError(f"needs local memory, such as local(64, 'float32'), not {given!r}")
            return given
        if parameter.kind == "sampler":
            if not isinstance(given, Sampler):
                raise InputError(f"needs sampler(...), not {given!r}")
            return given
        if parameter.kind == "other-image":
            raise InputError(
                f"is a kind of image that kharness cannot bind; it has {', '.join(IMAGE_KINDS)}, "
                "and 'types' can say that a typedef is one of them"
            )
        if given is None:
            if parameter.kind != "buffer":
                raise InputError("an image cannot be null; if it is unused, pass any image tensor")
            return None
        return self._tensor(parameter, given)

    def _tensor(self, parameter: Parameter, given: Any) -> Tensor:
        if not isinstance(given, TensorSlice):
            raise InputError(f"needs a tensor, not {given!r}")
        tensor = given.tensor
        if given.index:
            raise InputError(
                f"needs a whole tensor; pass {tensor.name}, and {given}.offset beside it"
            )
        if tensor.storage != parameter.kind:
            raise InputError(
                f"needs 'storage: {parameter.kind}', but '{given}' has {tensor.storage}"
            )
        if parameter.dtype and parameter.dtype[0] != tensor.dtype[0]:
            held = f"'{given}' holds {tensor.element}"
            raise InputError(f"reads {parameter.dtype} values, but {held}")
        declared = self.kernel.image_formats.get(parameter.name)
        if declared and declared != self.language.image_format(tensor.channels, tensor.element):
            raise InputError(  # a GPU would misread it
                f"is declared {declared}, but '{tensor.name}' has "
                f"{tensor.channels}-channel {tensor.element} texels"
            )
        return tensor
