"""An open device and its one queue, on which commands run one submission at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kharness.devices.protocol import DeviceLost
from kharness.devices.vulkan.adapters import Adapter
from kharness.devices.vulkan.api import vk

_FOREVER = 2**64 - 1  # a hang is for the worker's parent to end


class Queue:
    def __init__(self, adapter: Adapter, is_robust: bool) -> None:
        self.adapter = adapter
        self.device, family = adapter.open(is_robust)
        self._queue = vk.vkGetDeviceQueue(self.device, family, 0)
        flags = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        pool = vk.vkCreateCommandPool(
            self.device, vk.VkCommandPoolCreateInfo(flags=flags, queueFamilyIndex=family), None
        )
        wanted = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        self._buffers = vk.vkAllocateCommandBuffers(self.device, wanted)
        self._submission = vk.VkSubmitInfo(commandBufferCount=1, pCommandBuffers=self._buffers)
        self._begin = vk.VkCommandBufferBeginInfo()
        self._fences = [vk.vkCreateFence(self.device, vk.VkFenceCreateInfo(), None)]
        writes = vk.VK_ACCESS_MEMORY_WRITE_BIT
        self._barrier = vk.VkMemoryBarrier(
            srcAccessMask=writes, dstAccessMask=writes | vk.VK_ACCESS_MEMORY_READ_BIT
        )
        stamps = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)
        self._stamps = vk.vkCreateQueryPool(self.device, stamps, None)

    @contextmanager
    def commands(self) -> Iterator[Any]:
        """What is recorded has run by the end, and all that follows sees it. Raises DeviceLost."""
        buffer = self._buffers[0]
        vk.vkBeginCommandBuffer(buffer, self._begin)
        yield buffer
        stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        later = stages | vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(buffer, stages, later, 0, 1, self._barrier, 0, None, 0, None)
        try:
            vk.vkEndCommandBuffer(buffer)
            vk.vkQueueSubmit(self._queue, 1, self._submission, self._fences[0])
            vk.vkWaitForFences(self.device, 1, self._fences, vk.VK_TRUE, _FOREVER)
            vk.vkResetFences(self.device, 1, self._fences)
        except vk.VkError as error:
            raise DeviceLost(f"the Vulkan device was lost ({type(error).__name__})") from None

    @contextmanager
    def timed(self, buffer: Any) -> Iterator[None]:
        """Brackets commands, for `seconds`."""
        vk.vkCmdResetQueryPool(buffer, self._stamps, 0, 2)
        vk.vkCmdWriteTimestamp(buffer, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, self._stamps, 0)
        yield
        vk.vkCmdWriteTimestamp(buffer, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._stamps, 1)

    def seconds(self) -> float:
        """By the device's own clock."""
        ticks = vk.ffi.new("uint64_t[2]")
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        vk.vkGetQueryPoolResults(self.device, self._stamps, 0, 2, 16, ticks, 8, flags)
        elapsed = (ticks[1] - ticks[0]) % 2**self.adapter.timestamp_bits
        return float(elapsed * self.adapter.limits.timestampPeriod * 1e-9)
