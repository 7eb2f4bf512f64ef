"""Vulkan under Khronos's validation layer, which instruments shaders and reports bad accesses.

What it finds depends on its version and on the driver, so each kind of fault is first planted in a
small shader. A layer that misses a stray write is of no use; one that misses a race says so.
"""

import os
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from kharness.devices import protocol
from kharness.devices.protocol import Unsupported
from kharness.devices.vulkan.adapters import adapters, new_instance
from kharness.devices.vulkan.api import vk
from kharness.devices.vulkan.device import Vulkan, chosen_adapter
from kharness.devices.vulkan.messages import report
from kharness.devices.vulkan.spirv.for_validation import for_validation
from kharness.devices.vulkan.spirv.module import Module
from kharness.devices.vulkan.spirv.probes import with_probes

_LAYER = "VK_LAYER_KHRONOS_validation"
_FIRST_WITH_RACES = vk.VK_MAKE_VERSION(1, 4, 354)  # some earlier ones report races that are none
_NEEDS_NEWER = "short of version 1.4.354 of Vulkan's validation layer"
_MISSING = "Vulkan's validation layer is not installed; 'apt install vulkan-validationlayers'"
_SETTINGS = {
    "VK_LAYER_DUPLICATE_MESSAGE_LIMIT": "0",  # or the planted faults would use it up
    "VK_LAYER_GPUAV_SAFE_MODE": "1",  # a bad access is left out, where new layers would make it
    "VK_LAYER_GPUAV_SHADER_SANITIZER": "0",  # it objects to max() on the poison in unused lanes
}
_PLANTED = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };
shared uint word;
void main() { uint item = gl_LocalInvocationID.x; %s }
"""
_STRAY_WRITE = "words[item + 1] = item;"
_RACE = "word = item; words[item] = word;"
_PLANTED_ITEMS = 64


def _version() -> int | None:
    layers = vk.vkEnumerateInstanceLayerProperties()
    return next((layer.specVersion for layer in layers if layer.layerName == _LAYER), None)


def _name(version: int | None) -> str:
    """Raises Unsupported if there is no layer."""
    if version is None:
        raise Unsupported(_MISSING)
    return f"validation layer {version >> 22}.{version >> 12 & 0x3FF}.{version & 0xFFF}"


def devices() -> list[protocol.Identity]:
    layer = _name(_version())
    found = adapters(new_instance())
    return [replace(one, backend="vk-layer", driver=f"{one.driver}, {layer}") for one in found]


def connect(request: protocol.DeviceRequest) -> Vulkan:
    version = _version()
    may_find_races = version and version >= _FIRST_WITH_RACES
    if request.only_races and not may_find_races:  # barriers are checked with no layer
        return _without_races(Vulkan(chosen_adapter(request)), _NEEDS_NEWER)
    device = Validated(request, _name(version))
    if "stray-write" not in device.finds(_STRAY_WRITE):
        raise Unsupported(f"Vulkan's {_name(version)} misses a stray write on this driver")
    if not may_find_races:
        return _without_races(device, _NEEDS_NEWER)
    return device if "race" in device.finds(_RACE) else _without_races(device, "on this driver")


def _without_races(device: Vulkan, why: str) -> Vulkan:
    device.description = replace(device.description, no_race_detector=why)
    return device


class Validated(Vulkan):
    def __init__(self, request: protocol.DeviceRequest, layer: str) -> None:
        self._messages: list[str] = []
        self._only_races = request.only_races
        os.environ.update(_SETTINGS)
        wanted = vk.VkValidationFeaturesEXT(
            pEnabledValidationFeatures=[
                vk.VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT,
                vk.VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_RESERVE_BINDING_SLOT_EXT,
            ]
        )
        adapter = chosen_adapter(
            request,
            pNext=wanted,
            ppEnabledLayerNames=[_LAYER],
            ppEnabledExtensionNames=["VK_EXT_debug_utils", "VK_EXT_validation_features"],
        )
        listener = vk.VkDebugUtilsMessengerCreateInfoEXT(
            messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
            pfnUserCallback=self._note,
        )
        listen = vk.vkGetInstanceProcAddr(adapter.instance, "vkCreateDebugUtilsMessengerEXT")
        listen(adapter.instance, listener, None)
        super().__init__(adapter, is_robust=False)  # the layer excuses a robust device
        identity = replace(adapter.identity, driver=f"{adapter.identity.driver}, {layer}")
        # No fingerprint, as the modules have no guards.
        self.description = replace(
            self.description, identity=identity, fingerprint=None, sanitizes=True
        )

    def finds(self, fault: str) -> set[str]:
        """The kinds of report that a shader with this statement gets."""
        program = self.compile(_PLANTED % fault, ()).program
        nbytes = 4 * _PLANTED_ITEMS
        words = protocol.Range(self.allocate(protocol.Buffer(nbytes)), 0, nbytes)
        reports = self._reports(protocol.Dispatch(program, "main", (words,), (1,), None))[1]
        self.release(program)
        self.release(words.allocation)
        return {report.kind for report in reports}

    def load(self, binary: bytes, options: Sequence[str]) -> protocol.Built:
        return super().load(for_validation(with_probes(Module(binary))), options)

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        found = list(map(self._reports, dispatches))
        reports = [report for _, own in found for report in own]
        wanted = (one for one in reports if one.kind == "race" or not self._only_races)
        seconds = sum(seconds for seconds, _ in found)
        # Not every version honours the wish for no limit on its messages.
        return protocol.Completion(seconds, tuple(wanted), is_last=bool(reports))

    def _reports(self, dispatch: protocol.Dispatch) -> tuple[float, list[protocol.Report]]:
        """With them are any on what was done since the last dispatch."""
        seconds = super().dispatch([dispatch]).seconds
        shader = self.shader(dispatch.program, dispatch.entry).reflection
        messages, self._messages = self._messages, []
        reports = (report(message, shader) for message in messages)
        is_blind = self.description.no_race_detector
        return seconds, [one for one in reports if not (is_blind and one.kind == "race")]

    def _note(self, severity: int, kinds: int, data: Any, user: Any) -> bool:
        self._messages.append(vk.ffi.string(data.pMessage).decode(errors="replace"))
        return False
