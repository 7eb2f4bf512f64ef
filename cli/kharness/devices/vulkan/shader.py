"""One entry point on the device: its layout, and a pipeline for each specialisation."""

from collections import Counter, OrderedDict
from collections.abc import Mapping
from math import prod
from typing import Any

from kharness.devices.protocol import BuildError, LaunchRefused, Unsupported
from kharness.devices.vulkan.api import vk
from kharness.devices.vulkan.memory import Owner
from kharness.devices.vulkan.queue import Queue
from kharness.devices.vulkan.spirv.constants import Constants
from kharness.devices.vulkan.spirv.module import reading
from kharness.devices.vulkan.spirv.numbers import Op
from kharness.devices.vulkan.spirv.reflection import Reflection

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_KEPT_PIPELINES = 64
# The descriptors that count towards each `maxPerStageDescriptor...` limit.
_LIMITS = {
    "StorageBuffers": ("STORAGE_BUFFER",),
    "UniformBuffers": ("UNIFORM_BUFFER",),
    "StorageImages": ("STORAGE_IMAGE", "STORAGE_TEXEL_BUFFER"),
    "SampledImages": ("SAMPLED_IMAGE", "COMBINED_IMAGE_SAMPLER", "UNIFORM_TEXEL_BUFFER"),
    "Samplers": ("SAMPLER", "COMBINED_IMAGE_SAMPLER"),
}


def descriptor_type(name: str) -> Any:
    return getattr(vk, f"VK_DESCRIPTOR_TYPE_{name}")


class Shader(Owner):
    """No driver checks a limit, and going past one is undefined. So they are checked here."""

    def __init__(self, queue: Queue, binary: bytes, reflection: Reflection) -> None:
        """Raises Unsupported."""
        super().__init__(queue)
        self.reflection, self.limits = reflection, queue.adapter.limits
        self._pipelines: OrderedDict[Any, tuple[Any, tuple[int, ...]]] = OrderedDict()
        self.push_bytes = -(-reflection.block_sizes.get(None, 0) // 4) * 4
        set_count = max((binding.set + 1 for binding in reflection.layout), default=0)
        counts: Counter[str] = Counter()
        for kind, count in reflection.layout.values():
            counts[kind] += count
        self._require("maxPushConstantsSize", self.push_bytes)
        self._require("maxBoundDescriptorSets", set_count)
        for limit, kinds in _LIMITS.items():
            self._require(f"maxPerStageDescriptor{limit}", sum(counts[kind] for kind in kinds))
        self._module = self.create("ShaderModule", codeSize=len(binary), pCode=binary)
        layouts = [self._set_layout(number) for number in range(set_count)]
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, self.push_bytes)] if self.push_bytes else []
        self.layout = self.create("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=ranges)
        self.sets: Any = []
        if layouts:
            sizes = [vk.VkDescriptorPoolSize(descriptor_type(k), n) for k, n in counts.items()]
            pool = self.create("DescriptorPool", maxSets=set_count, pPoolSizes=sizes)
            wanted = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
            self.sets = vk.vkAllocateDescriptorSets(self.device, wanted)

    def close(self) -> None:
        self._keep_at_most(0)
        super().close()

    def pipeline(
        self, given: Mapping[int, bytes], subgroup_size: int | None
    ) -> tuple[Any, tuple[int, ...]]:
        """For these specialisation constants, with its group size."""
        key = (subgroup_size, *given.items())
        if key not in self._pipelines:
            group_size = self._checked_size(Constants(self.reflection.module, given))
            if not self.queue.adapter.offers_subgroups_of(subgroup_size or 0, prod(group_size)):
                subgroup_size = None
            self._keep_at_most(_KEPT_PIPELINES - 1)
            self._pipelines[key] = self._new_pipeline(given, subgroup_size), group_size
        self._pipelines.move_to_end(key)
        return self._pipelines[key]

    def _keep_at_most(self, count: int) -> None:
        while len(self._pipelines) > count:
            vk.vkDestroyPipeline(self.device, self._pipelines.popitem(last=False)[1][0], None)

    def _require(self, limit: str, needed: int) -> None:
        if needed > (most := getattr(self.limits, limit)):
            raise Unsupported(f"the device's {limit} is {most:,}, and the shader needs {needed:,}")

    @reading()
    def _checked_size(self, constants: Constants) -> tuple[int, ...]:
        size = self.reflection.group_size_with(constants)
        most = tuple(self.limits.maxComputeWorkGroupSize)
        in_all = self.limits.maxComputeWorkGroupInvocations
        if min(size) < 1 or prod(size) > in_all or any(map(int.__gt__, size, most)):
            raise LaunchRefused(
                f"the group size is {size}; the device allows {most}, and {in_all} in all"
            )
        lengths = (constants.integer(words[2]) for words in constants.module.all(Op.TypeArray))
        if not all(0 < length < 2**31 for length in lengths):  # an unsigned one wraps round
            raise LaunchRefused("the specialisation constants leave an array with no elements")
        shared = [constants.nbytes(variable.type) for variable in self.reflection.shared]
        self._require("maxComputeSharedMemorySize", sum(shared))
        return size

    def _set_layout(self, number: int) -> Any:
        bindings = [
            vk.VkDescriptorSetLayoutBinding(binding.number, descriptor_type(kind), count, COMPUTE)
            for binding, (kind, count) in self.reflection.layout.items()
            if binding.set == number
        ]
        return self.create("DescriptorSetLayout", pBindings=bindings)

    def _new_pipeline(self, given: Mapping[int, bytes], subgroup_size: int | None) -> Any:
        entries, content = [], b""
        for number, value in given.items():
            entries.append(vk.VkSpecializationMapEntry(number, len(content), len(value)))
            content += value
        data = vk.ffi.from_buffer(content)
        constants = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=len(content), pData=data)
        subgroups = None
        if subgroup_size:
            subgroups = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
                requiredSubgroupSize=subgroup_size
            )
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=subgroups,
            stage=COMPUTE,
            module=self._module,
            pName=self.reflection.entry,
            pSpecializationInfo=constants,
        )
        wanted = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout)
        try:
            return vk.vkCreateComputePipelines(self.device, None, 1, wanted, None)[0]
        except vk.VkError as error:
            raise BuildError(
                f"error: the driver made no pipeline: {type(error).__name__}"
            ) from None
