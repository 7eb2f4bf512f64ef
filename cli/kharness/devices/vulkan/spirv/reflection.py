"""What an entry point takes from the host, and where each value goes.

A parameter binds by the names that the module has kept, and always by a number too: `constant_3`,
`push_0`, `binding_2`, `set_1_binding_2`, or `binding_2_0` for a uniform block's first member.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from kharness.core.budget import spend
from kharness.devices.protocol import BuildError, Interface, Parameter, Unsupported
from kharness.devices.vulkan.spirv import numbers
from kharness.devices.vulkan.spirv.blocks import Field, member_fields, scalar, storage_members
from kharness.devices.vulkan.spirv.constants import Constants
from kharness.devices.vulkan.spirv.module import Module, Variable, pointers, reading
from kharness.devices.vulkan.spirv.numbers import Decoration, Op, Storage

DescriptorType = Literal[
    "STORAGE_BUFFER",
    "UNIFORM_BUFFER",
    "STORAGE_IMAGE",
    "SAMPLED_IMAGE",
    "COMBINED_IMAGE_SAMPLER",
    "SAMPLER",
    "STORAGE_TEXEL_BUFFER",
    "UNIFORM_TEXEL_BUFFER",
]

_BOUND = (Storage.UniformConstant, Storage.Uniform, Storage.StorageBuffer)
# By dimension and whether it is an array: the kind of tensor, and the end of GLSL's name.
_IMAGES = {
    (0, 0): ("image1d", "1D"),
    (0, 1): ("image1d_array", "1DArray"),
    (1, 0): ("image2d", "2D"),
    (1, 1): ("image2d_array", "2DArray"),
    (2, 0): ("image3d", "3D"),
    (5, 0): ("image1d_buffer", "Buffer"),
}


class Binding(NamedTuple):
    set: int
    number: int

    @property
    def name(self) -> str:
        return f"set_{self.set}_binding_{self.number}" if self.set else f"binding_{self.number}"


class Descriptor(NamedTuple):
    """A parameter that is a buffer, an image or a sampler."""

    binding: Binding
    element: int
    """In an array of them."""


class InBlock(NamedTuple):
    """A parameter in a uniform block, or with no descriptor, in the push constants."""

    descriptor: Descriptor | None
    field: Field


class Specialised(NamedTuple):
    number: int


Target = Descriptor | InBlock | Specialised | None


class Reflection:
    def __init__(self, module: Module, entry: str) -> None:
        """Raises BuildError or Unsupported."""
        self.module, self.entry, self.code = module, entry, module.code(entry)
        self.constants = Constants(module)
        self.used = {pointer for instruction in self.code for pointer in pointers(instruction)}
        self.layout: dict[Binding, tuple[DescriptorType, int]] = {}
        """The type and number of the descriptors at each binding in use."""
        self.block_sizes: dict[Descriptor | None, int] = defaultdict(int)
        self.image_formats: dict[str, str] = {}
        self.shared = [
            variable
            for variable in module.variables
            if variable.storage == Storage.Workgroup and variable.id in self.used
        ]
        with reading():
            self.group_size = self._group_size()
            self.targets = [*self._resources(), *self._push_constants(), *self._specialised()]

    def interface(self) -> Interface:
        names = {t.number: p.name for p, t in self.targets if isinstance(t, Specialised)}
        return Interface(
            tuple(parameter for parameter, _ in self.targets),
            self.group_size_with(self.constants),
            group_size_from=tuple(names.get(number, "") for number in self._size_numbers()),
        )

    def group_size_with(self, constants: Constants) -> tuple[int, ...]:
        is_literal, sizes = self.group_size
        return sizes if is_literal else tuple(map(constants.integer, sizes))

    def _size_numbers(self) -> list[Any]:
        """For each axis, the specialisation constant that sets its size, or None."""
        is_literal, sizes = self.group_size
        return [None if is_literal else self.constants.number(size) for size in sizes]

    def _group_size(self) -> tuple[bool, tuple[int, ...]]:
        """Three sizes, or three constants, after whether they are the former."""
        module = self.module
        for target, decoration, *rest in module.all(Op.Decorate):
            is_size = (decoration, rest) == (Decoration.BuiltIn, [numbers.WORKGROUP_SIZE])
            if is_size and module.values[target].op != Op.Variable:
                return False, module.values[target].words[2:]
        for words in (*module.all(Op.ExecutionModeId), *module.all(Op.ExecutionMode)):
            is_size = words[1] in (numbers.LOCAL_SIZE, numbers.LOCAL_SIZE_ID)
            if is_size and words[0] == module.entries[self.entry]:
                return words[1] == numbers.LOCAL_SIZE, words[2:]
        raise BuildError("error: the module has no work-group size")

    def _specialised(self) -> Iterator[tuple[Parameter, Target]]:
        module, alike = self.module, defaultdict(list)
        for target, decoration, *rest in module.all(Op.Decorate):
            if decoration == Decoration.SpecId:
                alike[rest[0]].append(target)
        # A size that has only an id defaults to 1, which would hide every missing barrier.
        sizes = zip(self._size_numbers(), self.group_size_with(self.constants), strict=True)
        needed = {number for number, size in sizes if size == 1}
        for number, values in sorted(alike.items()):
            dtype, declared = scalar(module, module.type_of(values[0]))
            names = [*(module.names.get(value) for value in values), f"constant_{number}"]
            parameter = _named(
                names,
                "value",
                f"const {declared}",
                dtype=dtype,
                is_optional=number not in needed,
                has_default=True,
                is_constant=True,
                is_nameless=not any(names[:-1]) and number not in self._size_numbers(),
            )
            yield parameter, Specialised(number)

    def _push_constants(self) -> Iterator[tuple[Parameter, Target]]:
        for variable in self.module.variables:
            if variable.storage == Storage.PushConstant:
                yield from self._block(variable, None, "push")

    def _resources(self) -> Iterator[tuple[Parameter, Target]]:
        module, sharing = self.module, defaultdict(list)
        for variable in module.variables:
            found = module.decorations[variable.id]
            if Decoration.Binding in found:
                at = Binding(found.get(Decoration.DescriptorSet, 0), found[Decoration.Binding])
                sharing[at].append(variable)
            elif variable.storage in _BOUND and variable.id in self.used:
                raise BuildError(
                    f"error: '{self.names(variable)[0] or 'a uniform'}' has no binding, which "
                    "Vulkan needs; was the module compiled for OpenGL?"
                )
        for binding, variables in sorted(sharing.items()):
            used = [variable for variable in variables if variable.id in self.used]
            if not used:
                yield self._unused(binding, variables), None
                continue
            kind = self._common_type(used)
            if kind == "COMBINED_IMAGE_SAMPLER":
                used = [one for one in used if self._descriptor_type(one) != "SAMPLER"]
            unused = [v for v in variables if v not in used and self._descriptor_type(v) == kind]
            lengths = [self._length(variable) for variable in used]
            self.layout[binding] = kind, max(length or 1 for length in lengths)
            spend(50 * max(self.layout[binding][1], 0))
            for index in range(self.layout[binding][1]):
                suffix = f"[{index}]" if any(lengths) else ""
                yield from self._resource(used + unused, Descriptor(binding, index), suffix)

    def _common_type(self, variables: Sequence[Variable]) -> DescriptorType:
        """A texture and a sampler on one binding are the halves of one descriptor."""
        kinds = set(map(self._descriptor_type, variables))
        if len(kinds) == 1:
            return kinds.pop()
        if kinds <= {"SAMPLED_IMAGE", "SAMPLER", "COMBINED_IMAGE_SAMPLER"}:
            return "COMBINED_IMAGE_SAMPLER"
        names = " and ".join(f"'{self.names(one)[0]}'" for one in variables)
        raise BuildError(f"error: {names} are of different kinds, on one binding")

    def _unused(self, binding: Binding, variables: Sequence[Variable]) -> Parameter:
        """A host may give it something all the same."""
        names = [*(name for one in variables for name in self.names(one)), binding.name]
        return _named(names, "unused", "unused", is_optional=True)

    def _resource(
        self, variables: Sequence[Variable], at: Descriptor, suffix: str
    ) -> Iterator[tuple[Parameter, Target]]:
        kind, first = self.layout[at.binding][0], variables[0]
        if kind == "UNIFORM_BUFFER":
            for variable in variables:
                yield from self._block(variable, at, at.binding.name, suffix)
            return
        names = [*(name for one in variables for name in self.names(one)), at.binding.name]
        names = [name + suffix for name in names]
        shared: dict[str, Any] = {"slot": at.binding.name, "is_several": len(variables) > 1}
        if kind == "STORAGE_BUFFER":
            members = tuple(storage_members(self.module, self.module.element(first.type)))
            yield _named(names, "buffer", "buffer", members=members, **shared), at
        elif kind == "SAMPLER":
            yield _named(names, "sampler", "sampler", **shared), at
        else:
            yield self._image(first, names, shared), at
        if kind == "COMBINED_IMAGE_SAMPLER":
            names = [f"{name}_sampler" for name in names]
            yield _named(names, "sampler", "sampler", is_optional=True, has_default=True), at

    def _image(self, variable: Variable, names: Sequence[str], more: dict[str, Any]) -> Parameter:
        _, texel, dimension, depth, is_array, samples, sampled, stated, *_ = self._image_type(
            variable
        )
        if depth == 1 or samples or (dimension, is_array) not in _IMAGES:
            raise Unsupported(f"'{names[0]}' is a kind of image that kharness cannot bind")
        kind, ending = _IMAGES[dimension, is_array]
        dtype = scalar(self.module, texel)[0]
        declared = f"{dtype[0].strip('f')}{'image' if sampled == 2 else 'sampler'}{ending}"
        if stated:
            self.image_formats[names[0]] = numbers.IMAGE_FORMATS[stated]
        return _named(names, kind, declared, dtype=dtype, **more)

    def _block(
        self, variable: Variable, at: Descriptor | None, number: str, suffix: str = ""
    ) -> Iterator[tuple[Parameter, Target]]:
        module, struct = self.module, self.module.element(variable.type)
        owners = [module.names.get(one) for one in (variable.id, struct)]
        read = list(self._parts_read(variable))
        for index in range(len(module.types[struct].words) - 1):
            names = []
            if own := module.names.get((struct, index)):
                names = [f"{owner}{suffix}.{own}" for owner in owners if owner]
                names += [] if suffix else [own]
            names.append(f"{number}{suffix}_{index}")
            for field in member_fields(module, struct, index):
                parameter = _named(
                    (name + field.path for name in names),
                    "value",
                    field.declared,
                    dtype=field.dtype,
                    count=field.numbers,
                    is_optional=not any(_overlap(part, (index, *field.indices)) for part in read),
                )
                if variable.id in self.used:
                    self.block_sizes[at] = max(self.block_sizes[at], field.end)
                yield parameter, InBlock(at, field) if variable.id in self.used else None

    def _parts_read(self, variable: Variable) -> Iterator[list[int | None]]:
        """The indices that lead to each, in the block. None is one that may have any value."""
        values = self.module.values
        for instruction in self.code:
            if variable.id in pointers(instruction):
                op, words = instruction
                chain = words[3:] if op in (Op.AccessChain, Op.InBoundsAccessChain) else ()
                yield [
                    self.constants.integer(index) if values[index].op == Op.Constant else None
                    for index in (chain[1:] if self._length(variable) else chain)
                ]

    def names(self, variable: Variable) -> list[str]:
        """A block has its own, its instance's, and that of its first member."""
        held = self.module.element(variable.type)
        keys: list[int | tuple[int, int]] = [variable.id]
        if self.module.types[held].op == Op.TypeStruct:
            keys = [held, variable.id, (held, 0)]
        return [name for key in keys if (name := self.module.names.get(key))] or [""]

    def _length(self, variable: Variable) -> int:
        """Of an array of resources; 0 for a single one."""
        op, words = self.module.types[variable.type]
        if op not in (Op.TypeArray, Op.TypeRuntimeArray):
            return 0
        if op == Op.TypeRuntimeArray or self.module.values[words[2]].op != Op.Constant:
            raise Unsupported(f"kharness cannot bind '{self.names(variable)[0]}': no fixed length")
        return self.constants.integer(words[2])

    def _image_type(self, variable: Variable) -> tuple[int, ...]:
        op, words = self.module.types[self.module.element(variable.type)]
        return self.module.types[words[1]].words if op == Op.TypeSampledImage else words

    def _descriptor_type(self, variable: Variable) -> DescriptorType:
        op = self.module.types[self.module.element(variable.type)].op
        if op == Op.TypeStruct:
            return "STORAGE_BUFFER" if self.module.is_storage_block(variable) else "UNIFORM_BUFFER"
        if op == Op.TypeSampler:
            return "SAMPLER"
        image = self._image_type(variable)
        is_storage = image[6] == 2
        if _IMAGES.get((image[2], image[4])) == _IMAGES[5, 0]:
            return "STORAGE_TEXEL_BUFFER" if is_storage else "UNIFORM_TEXEL_BUFFER"
        if op == Op.TypeSampledImage:
            return "COMBINED_IMAGE_SAMPLER"
        return "STORAGE_IMAGE" if is_storage else "SAMPLED_IMAGE"


def _overlap(part: Sequence[int | None], indices: Sequence[int]) -> bool:
    """Whether one lies in the other."""
    return all(one in (None, other) for one, other in zip(part, indices, strict=False))


def _named(names: Iterable[str | None], kind: Any, declared: str, **more: Any) -> Parameter:
    name, *aliases = dict.fromkeys(filter(None, names))
    return Parameter(name, kind, declared, aliases=tuple(aliases), **more)
