"""Puts the values of one dispatch where the shader takes them, and runs it."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from kharness.devices.protocol import Dispatch, LaunchRefused, Parameter, Range, Sampler, Value
from kharness.devices.vulkan.api import vk
from kharness.devices.vulkan.memory import Buffer, Image, Memory, Owner, TexelBuffer
from kharness.devices.vulkan.shader import COMPUTE, Shader, descriptor_type
from kharness.devices.vulkan.spirv.reflection import Descriptor, InBlock, Specialised

_ADDRESS_MODES = {
    "none": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "clamp": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
    "clamp_to_edge": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "repeat": vk.VK_SAMPLER_ADDRESS_MODE_REPEAT,
    "mirrored_repeat": vk.VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
}
_BLOCK_ALIGNMENT = 16  # a driver may load a whole vec4 for any part of it


class Launch(Owner):
    """Owns the samplers and uniform buffers that it makes."""

    def __init__(self, shader: Shader, dispatch: Dispatch, memories: Mapping[int, Memory]) -> None:
        super().__init__(shader.queue)
        self.shader, self.dispatch, self.memories = shader, dispatch, memories
        self.constants: dict[int, bytes] = {}
        self.ranges: dict[Descriptor, Range] = {}
        self.samplers: dict[Descriptor, Sampler] = {}
        self.blocks = {
            descriptor: bytearray(-(-size // _BLOCK_ALIGNMENT) * _BLOCK_ALIGNMENT)
            for descriptor, size in shader.reflection.block_sizes.items()
        }
        targets = shader.reflection.targets
        for (parameter, target), value in zip(targets, dispatch.values, strict=True):
            if isinstance(target, Descriptor):
                self._take(parameter, target, value)
            elif isinstance(target, Specialised) and isinstance(value, bytes):
                self.constants[target.number] = value
            elif isinstance(target, InBlock) and isinstance(value, bytes):
                target.field.put(value, self.blocks[target.descriptor])

    def prepare(self) -> None:
        """Sets the descriptors. Raises LaunchRefused, Unsupported or BuildError."""
        shader = self.shader
        self._pipeline, group_size = shader.pipeline(self.constants, self.dispatch.subgroup_size)
        sizes = zip((*self.dispatch.work_items, 1, 1), group_size, strict=False)
        self._groups = tuple(-(-items // size) for items, size in sizes)
        most = tuple(shader.limits.maxComputeWorkGroupCount)
        if any(map(int.__gt__, self._groups, most)):
            raise LaunchRefused(f"that is {self._groups} groups, and the device allows {most}")
        if writes := list(self._writes()):
            vk.vkUpdateDescriptorSets(self.device, len(writes), writes, 0, None)

    def run(self) -> float:
        """As often as wanted, until the shader gets another launch. Gives the seconds."""
        shader, point = self.shader, vk.VK_PIPELINE_BIND_POINT_COMPUTE
        with self.queue.commands() as commands:
            vk.vkCmdBindPipeline(commands, point, self._pipeline)
            if count := len(shader.sets):
                vk.vkCmdBindDescriptorSets(
                    commands, point, shader.layout, 0, count, shader.sets, 0, None
                )
            if shader.push_bytes:
                pushed = vk.ffi.from_buffer(self.blocks[None])
                vk.vkCmdPushConstants(
                    commands, shader.layout, COMPUTE, 0, shader.push_bytes, pushed
                )
            with self.queue.timed(commands):
                vk.vkCmdDispatch(commands, *self._groups)
        return self.queue.seconds()

    def _take(self, parameter: Parameter, at: Descriptor, value: Value) -> None:
        if isinstance(value, Range):
            self.ranges[at] = value
        elif isinstance(value, Sampler):
            self.samplers[at] = value
        elif not parameter.is_optional:
            raise LaunchRefused(
                f"the shader uses '{parameter}', so it cannot be null; "
                "if this launch does not reach that use, pass any tensor"
            )

    def _writes(self) -> Iterator[Any]:
        for binding, (kind, count) in self.shader.reflection.layout.items():
            for element in range(count):
                yield vk.VkWriteDescriptorSet(
                    dstSet=self.shader.sets[binding.set],
                    dstBinding=binding.number,
                    dstArrayElement=element,
                    descriptorType=descriptor_type(kind),
                    **self._content(Descriptor(binding, element), kind),
                )

    def _content(self, at: Descriptor, kind: str) -> dict[str, list[Any]]:
        if kind == "SAMPLER":
            return {"pImageInfo": [vk.VkDescriptorImageInfo(self._sampler(self.samplers[at]))]}
        if kind == "UNIFORM_BUFFER":
            return {"pBufferInfo": [self._uniform_buffer(self.blocks[at])]}
        given = self.ranges[at]
        memory = self.memories[given.allocation]
        if kind == "STORAGE_BUFFER":
            alignment = self.shader.limits.minStorageBufferOffsetAlignment
            if given.offset % alignment:
                raise LaunchRefused(f"the device binds buffers at multiples of {alignment} bytes")
            info = vk.VkDescriptorBufferInfo(memory.handle, given.offset, given.size)
            return {"pBufferInfo": [info]}
        assert isinstance(memory, Image | TexelBuffer)
        memory.texels.require(kind)
        if isinstance(memory, TexelBuffer):
            return {"pTexelBufferView": [memory.view]}
        sampler = None
        if kind == "COMBINED_IMAGE_SAMPLER":
            wanted = self.samplers.get(at, Sampler("clamp_to_edge", None, None))
            wanted = replace(wanted, filter=wanted.filter or memory.texels.filter)
            if wanted.filter == "linear":
                memory.texels.require("linear filtering")
            sampler = self._sampler(wanted, memory.texels.is_integer)
        info = vk.VkDescriptorImageInfo(sampler, memory.view, vk.VK_IMAGE_LAYOUT_GENERAL)
        return {"pImageInfo": [info]}

    def _uniform_buffer(self, content: bytearray) -> Any:
        usage = vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        buffer = Buffer(self.queue, len(content), usage, is_mapped=True)
        self._owned.callback(buffer.close)
        buffer.content[:] = content
        return vk.VkDescriptorBufferInfo(buffer.handle, 0, len(content))

    def _sampler(self, wanted: Sampler, is_integer: bool = False) -> Any:
        is_in_texels = wanted.normalized is False
        if is_in_texels and "repeat" in wanted.address:
            raise LaunchRefused("a sampler that repeats needs normalized=true")
        filtering = getattr(vk, f"VK_FILTER_{(wanted.filter or 'nearest').upper()}")
        border = f"VK_BORDER_COLOR_{'INT' if is_integer else 'FLOAT'}_TRANSPARENT_BLACK"
        return self.create(
            "Sampler",
            magFilter=filtering,
            minFilter=filtering,
            borderColor=getattr(vk, border),
            unnormalizedCoordinates=is_in_texels,
            **{f"addressMode{axis}": _ADDRESS_MODES[wanted.address] for axis in "UVW"},
        )
