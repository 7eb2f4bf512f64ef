"""A linked compute shader: its interface as the driver reports it, and binding to it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kharness.devices.gl import api
from kharness.devices.protocol import LaunchRefused, Member, Parameter, Range, Unsupported, Value

_UNIFORM_KEYS = ("type", "length", "offset", "block", "array_stride", "matrix_stride", "row_major")


class _StorageBlock(NamedTuple):
    binding: int


class _Texture(NamedTuple):
    unit: int
    is_image: bool


class _Uniform(NamedTuple):
    kind: api.ValueType
    properties: dict[str, int]


class Shader:
    """It renumbers every binding and texture unit, since a host may assign them itself."""

    def __init__(self, handle: Any) -> None:
        self.handle, self.program = handle, handle.glo
        self.group_size = api.local_size(self.program)
        self._blocks = list(api.resources(self.program, api.UNIFORM_BLOCK, "nbytes", "binding"))
        for index in range(len(self._blocks)):
            api.function("glUniformBlockBinding")(self.program, index, index)
        self.targets = dict([*self._storage_blocks(), *self._uniforms()])

    def bind(self, values: Sequence[Value], memories: Mapping[int, Any]) -> list[bytearray]:
        """Gives the content of each uniform block, in the order of their bindings."""
        blocks = [bytearray(found["nbytes"]) for _, found in self._blocks]
        for (parameter, target), value in zip(self.targets.items(), values, strict=True):
            if isinstance(target, _Uniform):
                assert isinstance(value, bytes)
                self._set(target, value, blocks)
                continue
            if not isinstance(value, Range):
                raise LaunchRefused(f"the shader uses '{parameter}', so it cannot be null")
            memory = memories[value.allocation]
            if isinstance(target, _StorageBlock):
                memory.bind_to_storage_buffer(target.binding, offset=value.offset, size=value.size)
            elif target.is_image:
                memory.handle.bind_to_image(target.unit, format=memory.format)
            else:
                memory.handle.use(target.unit)
        return blocks

    def _set(self, uniform: _Uniform, value: bytes, blocks: list[bytearray]) -> None:
        kind, found = uniform
        if found["block"] < 0:
            api.set_uniform(self.program, found["location"], kind, found["length"], value)
            return
        shape = (found["length"], kind.columns, kind.rows)
        inner = (found["matrix_stride"], np.dtype(kind.dtype).itemsize)
        strides = (found["array_stride"], *(inner[::-1] if found["row_major"] else inner))
        block = blocks[found["block"]]
        member: Any = np.ndarray(shape, kind.dtype, block, found["offset"], strides)
        member[...] = np.frombuffer(value, kind.dtype).reshape(shape)

    def _storage_blocks(self) -> Iterator[tuple[Parameter, _StorageBlock | _Texture | _Uniform]]:
        keys = ("block", "offset", "length", "array_stride", "top_length", "top_stride")
        variables = list(api.resources(self.program, api.BUFFER_VARIABLE, *keys))
        variables.sort(key=lambda variable: variable[1]["offset"])
        blocks = api.resources(self.program, api.STORAGE_BLOCK, "binding")
        for index, (block, own) in enumerate(blocks):
            api.function("glShaderStorageBlockBinding")(self.program, index, index)
            prefix = f"{block.partition('[')[0]}."
            members: dict[str, Member] = {}
            for name, found in variables:
                if found["block"] == index or name.startswith(prefix):
                    top = re.split(r"[.\[]", name.removeprefix(prefix))[0]
                    members.setdefault(top, Member(top, found["offset"], _unsized_stride(found)))
            parameter = Parameter(
                block,
                "buffer",
                "buffer",
                aliases=tuple(members)[:1],
                members=tuple(members.values()),
                slot=f"storage block binding {own['binding']}",
            )
            yield parameter, _StorageBlock(index)

    def _uniforms(self) -> Iterator[tuple[Parameter, _Texture | _Uniform]]:
        used = {"image": 0, "sampler": 0}
        for name, found in api.resources(self.program, api.UNIFORM, *_UNIFORM_KEYS, "location"):
            if found["type"] in api.VALUE_TYPES:
                if not name.startswith("gl_"):
                    yield self._value(name, found)
            elif found["type"] in api.TEXTURE_TYPES and found["length"] == 1:
                declared, kind, dtype = api.TEXTURE_TYPES[found["type"]]
                family = "image" if "image" in declared else "sampler"
                slot = f"{family} binding {api.texture_unit(self.program, found['location'])}"
                api.function("glProgramUniform1i")(self.program, found["location"], used[family])
                parameter = Parameter(name, kind, declared, dtype=dtype, slot=slot)
                yield parameter, _Texture(used[family], family == "image")
                used[family] += 1
            else:
                raise Unsupported(
                    f"uniform '{name}' has a type that kharness cannot bind; of opaque types, "
                    "GL has single samplers and images that are 2D, 2DArray or 3D"
                )

    def _value(self, name: str, found: dict[str, int]) -> tuple[Parameter, _Uniform]:
        kind, is_array = api.VALUE_TYPES[found["type"]], name.endswith("[0]")
        name, slot = name.removesuffix("[0]"), ""
        aliases: tuple[str, ...] = ()
        if found["block"] >= 0:
            block, own = self._blocks[found["block"]]
            aliases = (name.removeprefix(f"{block}."),)
            name, slot = f"{block}.{aliases[0]}", f"uniform block binding {own['binding']}"
        parameter = Parameter(
            name,
            "value",
            f"{kind.name}[{found['length']}]" if is_array else kind.name,
            aliases=aliases,
            dtype=kind.dtype,
            count=kind.rows * kind.columns * found["length"],
            may_shrink=is_array and not slot,
            slot=slot,
        )
        return parameter, _Uniform(kind, found)


def _unsized_stride(member: dict[str, int]) -> int:
    if member["top_stride"]:
        return 0 if member["top_length"] else member["top_stride"]
    # Mesa gives top-level figures only for arrays of structs and of arrays.
    return 0 if member["length"] else member["array_stride"]
