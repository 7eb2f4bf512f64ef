"""A linked compute shader and its interface, as the driver reports it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kharness.devices.gl import api as gl_api
from kharness.devices.protocol import GUARD_BYTES, Unsupported
from kharness.languages.glsl.guards import GUARD_MEMBER, LOOP_BLOCK
from kharness.languages.opencl.arguments import Parameter

_UNIFORM_KEYS = ("type", "length", "offset", "block", "array_stride", "matrix_stride", "row_major")


class StorageSlot(NamedTuple):
    binding: int
    has_front_guard: bool
    rear_guard: int
    """Bytes of the rear guard zone that fit whole elements of the block's last array."""


class TextureSlot(NamedTuple):
    unit: int
    is_image: bool


class UniformSlot(NamedTuple):
    kind: gl_api.ValueType
    properties: dict[str, int]


class Shader:
    """Both the built program and its one kernel. It renumbers every binding and texture unit."""

    log = ""
    entries = ("main",)

    def __init__(self, handle: Any) -> None:
        self.handle, self.program = handle, handle.glo
        self.local = gl_api.local_size(self.program)
        self.rear_guards = True
        self.loop_binding: int | None = None
        self.strides: dict[str, set[int]] = {}
        self.slots: dict[Parameter, StorageSlot | TextureSlot | UniformSlot] = {}
        blocks = list(gl_api.resources(self.program, gl_api.UNIFORM_BLOCK, "nbytes"))
        self.block_sizes = [found["nbytes"] for _, found in blocks]
        for index in range(len(blocks)):
            gl_api.function("glUniformBlockBinding")(self.program, index, index)
        self.slots.update(self._storage_blocks())
        self._uniforms([name for name, _ in blocks])

    @property
    def signature(self) -> list[Parameter]:
        return list(self.slots)

    @property
    def blind_spots(self) -> Iterator[str]:
        for parameter, slot in self.slots.items():
            if isinstance(slot, StorageSlot) and not slot.has_front_guard:
                yield f"accesses before the start of '{parameter.name}' go unseen in this shader"
        if not self.rear_guards:
            yield "accesses past the end of buffers go unseen, as a .length() cannot be traced"

    def kernel(self, entry: str) -> "Shader":
        return self

    def binary(self, needed: int) -> None:
        return None

    def _storage_blocks(self) -> Iterator[tuple[Parameter, StorageSlot]]:
        keys = ("block", "offset", "length", "array_stride", "top_length", "top_stride")
        variables = list(gl_api.resources(self.program, gl_api.BUFFER_VARIABLE, *keys))
        variables.sort(key=lambda variable: variable[1]["offset"])
        for index, (block, _) in enumerate(
            gl_api.resources(self.program, gl_api.STORAGE_BLOCK, "nbytes")
        ):
            gl_api.function("glShaderStorageBlockBinding")(self.program, index, index)
            if block == LOOP_BLOCK:
                self.loop_binding = index
                continue
            prefix = f"{block.partition('[')[0]}."
            members = {
                re.split(r"[.\[]", name.removeprefix(prefix))[0]: found
                for name, found in variables
                if found["block"] == index or name.startswith(prefix)
            }
            own = [name for name in members if not name.startswith(GUARD_MEMBER)]
            rear, stride = GUARD_BYTES, _unsized_stride(members[own[-1]]) if own else 0
            if stride:
                self.strides.setdefault(own[-1], set()).add(stride)
                rear -= rear % stride
            # Some drivers do not list the unused guard member; the offsets show it all the same.
            guarded = len(own) < len(members) or any(
                members[name]["offset"] == GUARD_BYTES for name in own[:1]
            )
            parameter = Parameter(block, "buffer", "buffer", tuple(own[:1]), itemsize=stride or 4)
            yield parameter, StorageSlot(index, guarded, rear)

    def _uniforms(self, blocks: list[str]) -> None:
        units = {True: 0, False: 0}
        for name, found in gl_api.resources(
            self.program, gl_api.UNIFORM, *_UNIFORM_KEYS, "location"
        ):
            if found["type"] in gl_api.VALUE_TYPES:
                if not name.startswith("gl_"):
                    self._value(name, found, blocks)
            elif found["type"] in gl_api.TEXTURE_TYPES and found["length"] == 1:
                declared, dtype = gl_api.TEXTURE_TYPES[found["type"]]
                slot = TextureSlot(units["image" in declared], "image" in declared)
                units[slot.is_image] += 1
                gl_api.function("glProgramUniform1i")(self.program, found["location"], slot.unit)
                kind: Any = f"image{declared[-2:].lower()}"
                self.slots[Parameter(name, kind, declared, dtype=dtype)] = slot
            else:
                raise Unsupported(f"uniform '{name}' has a type that kharness cannot bind")

    def _value(self, name: str, found: dict[str, int], blocks: list[str]) -> None:
        kind, is_array = gl_api.VALUE_TYPES[found["type"]], name.endswith("[0]")
        block = f"{blocks[found['block']]}." if found["block"] >= 0 else ""
        name = name.removesuffix("[0]").removeprefix(block)
        names = dict.fromkeys([block + name, name])
        parameter = Parameter(
            name=block + name,
            kind="value",
            declared=kind.name + f"[{found['length']}]" * is_array,
            aliases=tuple(names)[1:],
            dtype=kind.dtype,
            count=kind.rows * kind.columns * found["length"],
            may_shrink=is_array and not block,
        )
        self.slots[parameter] = UniformSlot(kind, found)


def _unsized_stride(member: dict[str, int]) -> int:
    """Bytes per element of an unsized array; 0 for any other member of a storage block."""
    if member["top_stride"]:
        return 0 if member["top_length"] else member["top_stride"]
    # Mesa gives top-level figures only for arrays of structs and of arrays.
    return 0 if member["length"] else member["array_stride"]
