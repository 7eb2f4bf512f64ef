"""Finds the Vulkan devices, and what each can do."""

from collections.abc import Iterator
from typing import Any

from kharness.devices.protocol import Identity, Unsupported
from kharness.devices.vulkan.api import INSTALL, vk
from kharness.devices.vulkan.spirv.capabilities import SUBGROUP_FEATURES

LAVAPIPE_SUBGROUPS = (4, 8, 16)
"""It takes one of these when it is loaded."""
_SUBGROUP_SIZES = tuple(2**power for power in range(8))
_VERSION_1_2, _VERSION_1_3 = (vk.VK_MAKE_VERSION(1, minor, 0) for minor in (2, 3))
# Extensions that a compute shader may need, each with the struct that has its features.
_EXTENSIONS = {
    "VK_EXT_robustness2": "Robustness2FeaturesEXT",
    "VK_EXT_shader_atomic_float": "ShaderAtomicFloatFeaturesEXT",
    "VK_EXT_shader_atomic_float2": "ShaderAtomicFloat2FeaturesEXT",
    "VK_EXT_shader_subgroup_ballot": None,
    "VK_EXT_shader_subgroup_vote": None,
    "VK_KHR_cooperative_matrix": "CooperativeMatrixFeaturesKHR",
    "VK_KHR_portability_subset": None,
    "VK_KHR_shader_clock": "ShaderClockFeaturesKHR",
    "VK_KHR_shader_non_semantic_info": None,
    "VK_KHR_shader_subgroup_uniform_control_flow": "ShaderSubgroupUniformControlFlowFeaturesKHR",
    "VK_KHR_workgroup_memory_explicit_layout": "WorkgroupMemoryExplicitLayoutFeaturesKHR",
}
_PORTABLE = {"fp16": "shaderFloat16", "fp64": "shaderFloat64", "subgroups": "subgroupBasic"}
_ROBUST_BUFFERS = ("robustBufferAccess", "robustBufferAccess2")


def new_instance(**more: Any) -> Any:
    application = vk.VkApplicationInfo(pApplicationName="kharness", apiVersion=_VERSION_1_3)
    try:
        return vk.vkCreateInstance(
            vk.VkInstanceCreateInfo(pApplicationInfo=application, **more), None
        )
    except vk.VkError as error:
        raise Unsupported(f"no Vulkan driver ({type(error).__name__}); {INSTALL}") from None


def adapters(instance: Any) -> dict[Identity, "Adapter"]:
    """Raises Unsupported if there are none."""
    try:
        handles = vk.vkEnumeratePhysicalDevices(instance)
    except vk.VkError:  # which is how the loader says that no driver has a device
        handles = []
    found = [
        Adapter(instance, handle, index)
        for index, handle in enumerate(handles)
        if vk.vkGetPhysicalDeviceProperties(handle).apiVersion >= _VERSION_1_2
    ]
    if not found:
        raise Unsupported(f"no Vulkan 1.2 device; {INSTALL}")
    return {adapter.identity: adapter for adapter in found}


class Adapter:
    """What Vulkan calls a physical device."""

    def __init__(self, instance: Any, handle: Any, index: int) -> None:
        self.instance, self.handle = instance, handle
        self.properties = vk.vkGetPhysicalDeviceProperties(handle)
        self.limits = self.properties.limits
        self._levels = ["Vulkan11", "Vulkan12"]
        if self.properties.apiVersion >= _VERSION_1_3:
            self._levels.append("Vulkan13")
        self._properties = _chain("Properties2", *(f"{one}Properties" for one in self._levels))
        vk.vkGetPhysicalDeviceProperties2(handle, vk.ffi.addressof(self._properties[0]))
        driver = vk.StrWrap(self._properties[2])
        self.is_lavapipe = driver.driverID == vk.VK_DRIVER_ID_MESA_LLVMPIPE
        self.subgroup_size: int = self._properties[1].subgroupSize
        listed = vk.vkEnumerateDeviceExtensionProperties(handle, None)
        self._extensions = {one.extensionName for one in listed}
        self._wanted = [name for name in _EXTENSIONS if name in self._extensions]
        self._features = _chain(
            "Features2",
            *(f"{level}Features" for level in self._levels),
            *filter(None, map(_EXTENSIONS.get, self._wanted)),
        )
        vk.vkGetPhysicalDeviceFeatures2(handle, vk.ffi.addressof(self._features[0]))
        self.features = frozenset(self._feature_names())
        offered = {self.subgroup_size, *filter(self.offers_subgroups_of, _SUBGROUP_SIZES)}
        self.identity = Identity(
            "vulkan",
            index,
            self.properties.deviceName,
            f"{driver.driverName} {driver.driverInfo}",
            self.properties.deviceType != vk.VK_PHYSICAL_DEVICE_TYPE_CPU,
            LAVAPIPE_SUBGROUPS if self.is_lavapipe else tuple(sorted(offered)),
        )

    def offers_subgroups_of(self, size: int, invocations: int = 1) -> bool:
        """Whether there is a choice, and a pipeline with groups so large may ask for that size."""
        if "subgroupSizeControl" not in self.features:
            return False
        control = self._properties[3]
        if control.minSubgroupSize == control.maxSubgroupSize:
            return False
        if invocations > size * control.maxComputeWorkgroupSubgroups:
            return False
        is_offered = control.minSubgroupSize <= size <= control.maxSubgroupSize
        in_compute = control.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
        return bool(is_offered and in_compute and size in _SUBGROUP_SIZES)

    def open(self, is_robust: bool) -> tuple[Any, int]:
        """A device with every feature on, and its queue's family.

        A robust one drops accesses outside a buffer's range, where another may be lost by them.
        """
        for struct in self._feature_structs():
            for name in _ROBUST_BUFFERS:
                if not is_robust and hasattr(struct, name):
                    setattr(struct, name, False)
        families = vk.vkGetPhysicalDeviceQueueFamilyProperties(self.handle)
        family = next(i for i, f in enumerate(families) if f.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
        self.timestamp_bits: int = families[family].timestampValidBits
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        wanted = vk.VkDeviceCreateInfo(
            pNext=self._features[0], pQueueCreateInfos=[queue], ppEnabledExtensionNames=self._wanted
        )
        try:
            return vk.vkCreateDevice(self.handle, wanted, None), family
        except vk.VkError as error:
            raise Unsupported(f"cannot open {self.identity.name}: {type(error).__name__}") from None

    def _feature_structs(self) -> list[Any]:
        return [self._features[0].features, *self._features[1:]]

    def _feature_names(self) -> set[str]:
        names = {"images", *self._extensions, *(f"vulkan1.{one[-1]}" for one in self._levels)}
        for struct in self._feature_structs():
            names.update(_flags(struct))
        names.update(name for name in _flags(self._properties[2]) if name.startswith("shader"))
        subgroups = self._properties[1]
        operations = subgroups.subgroupSupportedOperations
        names.update(name for bit, name in enumerate(SUBGROUP_FEATURES) if operations >> bit & 1)
        return names | {name for name, own in _PORTABLE.items() if own in names}


def _chain(*names: str) -> list[Any]:
    """Structs to be filled in, each pointing to the next."""
    chain: list[Any] = [None]
    for name in reversed(names):
        chain.insert(0, getattr(vk, f"VkPhysicalDevice{name}")(pNext=chain[0]))
    return chain[:-1]


def _flags(struct: Any) -> Iterator[str]:
    return (name for name in dir(struct) if getattr(struct, name) == vk.VK_TRUE)
