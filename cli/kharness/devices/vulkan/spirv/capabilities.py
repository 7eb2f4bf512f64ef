"""The feature of a device that each capability of a module needs, by Vulkan's name for it."""

from collections.abc import Collection, Iterator

from kharness.devices.protocol import Unsupported
from kharness.devices.vulkan.spirv.module import Module
from kharness.devices.vulkan.spirv.numbers import Op

SUBGROUP_FEATURES = tuple(
    f"subgroup{name}"
    for name in (
        *("Basic", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative"),
        *("Clustered", "Quad"),
    )
)
"""In the order of their bits in `supportedOperations`, and of their capabilities."""

_EVERYWHERE = {0, 1, 43, 44, 46, 47, 49, 50, 51, 4437}
_FEATURES = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    12: "shaderBufferInt64Atomics",
    22: "shaderInt16",
    25: "shaderImageGatherExtended",
    28: "shaderUniformBufferArrayDynamicIndexing",
    29: "shaderSampledImageArrayDynamicIndexing",
    30: "shaderStorageBufferArrayDynamicIndexing",
    31: "shaderStorageImageArrayDynamicIndexing",
    39: "shaderInt8",
    55: "shaderStorageImageReadWithoutFormat",
    56: "shaderStorageImageWriteWithoutFormat",
    **dict(enumerate(SUBGROUP_FEATURES, 61)),
    4423: "VK_EXT_shader_subgroup_ballot",
    4428: "workgroupMemoryExplicitLayout",
    4429: "workgroupMemoryExplicitLayout8BitAccess",
    4430: "workgroupMemoryExplicitLayout16BitAccess",
    4431: "VK_EXT_shader_subgroup_vote",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4435: "storagePushConstant16",
    4441: "variablePointersStorageBuffer",
    4442: "variablePointers",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
    4450: "storagePushConstant8",
    5055: "shaderSubgroupClock",
    5301: "descriptorIndexing",
    5302: "runtimeDescriptorArray",
    5306: "shaderUniformBufferArrayNonUniformIndexing",
    5307: "shaderSampledImageArrayNonUniformIndexing",
    5308: "shaderStorageBufferArrayNonUniformIndexing",
    5309: "shaderStorageImageArrayNonUniformIndexing",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    5347: "bufferDeviceAddress",
    5612: "shaderBufferFloat32AtomicMinMax",
    5613: "shaderBufferFloat64AtomicMinMax",
    5616: "shaderBufferFloat16AtomicMinMax",
    **dict.fromkeys(range(6016, 6020), "shaderIntegerDotProduct"),
    6022: "cooperativeMatrix",
    6033: "shaderBufferFloat32AtomicAdd",
    6034: "shaderBufferFloat64AtomicAdd",
    6095: "shaderBufferFloat16AtomicAdd",
}
# Execution modes, whose capabilities are 5 higher. Each is offered for some widths of float.
_FLOAT_CONTROLS = {
    4459: "DenormPreserve",
    4460: "DenormFlushToZero",
    4461: "SignedZeroInfNanPreserve",
    4462: "RoundingModeRTE",
    4463: "RoundingModeRTZ",
}
_NEEDS_VULKAN_1_3 = (1, 6)


def require(module: Module, features: Collection[str]) -> None:
    """Raises Unsupported, naming all that the device lacks."""
    if lacking := [name for name in dict.fromkeys(_needs(module)) if name not in features]:
        raise Unsupported(f"the device lacks {', '.join(lacking)}")


def _needs(module: Module) -> Iterator[str]:
    if module.version >= _NEEDS_VULKAN_1_3:
        yield "vulkan1.3"
    for capability, *_ in module.all(Op.Capability):
        if capability in _FEATURES:
            yield _FEATURES[capability]
        elif capability not in _EVERYWHERE and capability - 5 not in _FLOAT_CONTROLS:
            raise Unsupported(f"kharness cannot enable SPIR-V capability {capability}")
    for _, mode, *operands in module.all(Op.ExecutionMode):
        if mode in _FLOAT_CONTROLS:
            yield f"shader{_FLOAT_CONTROLS[mode]}Float{operands[0]}"
