"""Buffers and images in the device's own memory, and the way that bytes get in and out."""

from contextlib import ExitStack
from math import prod
from typing import Any

from kharness.devices import protocol
from kharness.devices.protocol import Unsupported
from kharness.devices.vulkan.api import vk
from kharness.devices.vulkan.queue import Queue

_TRANSFER = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
_MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
_NUMERIC = {"float": "SFLOAT", "int": "SINT", "uint": "UINT", "unorm": "UNORM", "snorm": "SNORM"}
# The format feature behind each use of an image.
_FEATURES = {
    "STORAGE_IMAGE": vk.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT,
    "SAMPLED_IMAGE": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
    "COMBINED_IMAGE_SAMPLER": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
    "STORAGE_TEXEL_BUFFER": vk.VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT,
    "UNIFORM_TEXEL_BUFFER": vk.VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT,
    "linear filtering": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT,
}


class Owner:
    """Holds Vulkan objects, and destroys them in reverse."""

    def __init__(self, queue: Queue) -> None:
        self.queue, self.device, self._owned = queue, queue.device, ExitStack()

    def close(self) -> None:
        self._owned.close()

    def create(self, kind: str, **fields: Any) -> Any:
        """By `vkCreate<kind>`. Raises Unsupported, and is then closed."""
        wanted = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        try:
            made = getattr(vk, f"vkCreate{kind}")(self.device, wanted, None)
        except vk.VkError as error:
            raise self.refusal(type(error).__name__) from None
        return self.own(getattr(vk, f"vkDestroy{kind}"), made)

    def own(self, destroy: Any, made: Any) -> Any:
        self._owned.callback(destroy, self.device, made, None)
        return made

    def refusal(self, reason: str) -> Unsupported:
        self.close()
        return Unsupported(reason)

    def allocate(self, needs: Any, is_mapped: bool = False) -> Any:
        required = _MAPPED if is_mapped else 0
        wished = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        if is_mapped:
            wished = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
        offered = vk.vkGetPhysicalDeviceMemoryProperties(self.queue.adapter.handle)
        flags = {
            index: offered.memoryTypes[index].propertyFlags
            for index in range(offered.memoryTypeCount)
            if needs.memoryTypeBits >> index & 1
        }
        usable = [index for index in flags if flags[index] & required == required]
        best = max(usable, key=lambda index: flags[index] & wished)
        wanted = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=best)
        try:
            return self.own(vk.vkFreeMemory, vk.vkAllocateMemory(self.device, wanted, None))
        except vk.VkError as error:
            raise self.refusal(type(error).__name__) from None


class Buffer(Owner):
    def __init__(self, queue: Queue, nbytes: int, usage: int, is_mapped: bool = False) -> None:
        super().__init__(queue)
        self.nbytes, self.is_mapped = nbytes, is_mapped
        self.handle = self.create("Buffer", size=nbytes, usage=usage | _TRANSFER)
        needs = vk.vkGetBufferMemoryRequirements(self.device, self.handle)
        memory = self.allocate(needs, is_mapped)
        vk.vkBindBufferMemory(self.device, self.handle, memory, 0)
        if is_mapped:
            self.content = memoryview(vk.vkMapMemory(self.device, memory, 0, nbytes, 0))

    def copy(self, commands: Any, staging: "Buffer", is_upload: bool) -> None:
        source, target = (staging, self) if is_upload else (self, staging)
        region = vk.VkBufferCopy(size=self.nbytes)
        vk.vkCmdCopyBuffer(commands, source.handle, target.handle, 1, region)


class Texels:
    """The format of an image or a texel buffer, and what the device can do with it."""

    def __init__(self, queue: Queue, image: protocol.Image) -> None:
        numeric = image.dtype.rstrip("0123456789")
        bits = image.dtype.removeprefix(numeric)
        lanes = "".join(f"{lane}{bits}" for lane in "RGBA"[: image.channels])
        self.name = f"VK_FORMAT_{lanes}_{_NUMERIC.get(numeric, numeric)}"
        self.is_integer, self.filter = "int" in numeric, image.filter
        self.nbytes = prod(image.extent) * image.channels * int(bits) // 8
        if not hasattr(vk, self.name):
            raise Unsupported(f"Vulkan has no {self.name}")
        self.format = getattr(vk, self.name)
        found = vk.vkGetPhysicalDeviceFormatProperties(queue.adapter.handle, self.format)
        is_buffer = image.storage == "image1d_buffer"
        self._features = found.bufferFeatures if is_buffer else found.optimalTilingFeatures

    def offers(self, use: str) -> bool:
        return bool(self._features & _FEATURES[use])

    def require(self, use: str) -> None:
        if not self.offers(use):
            raise Unsupported(f"the device lacks {use} for {self.name}")

    def usage(self, flags: dict[str, int]) -> int:
        """The flags of those uses that are offered. Raises Unsupported if none is."""
        if not (usage := sum(flag for use, flag in flags.items() if self.offers(use))):
            raise Unsupported(f"it lacks {self.name}")
        return usage


class TexelBuffer(Buffer):
    def __init__(self, queue: Queue, image: protocol.Image) -> None:
        self.texels = Texels(queue, image)
        if image.extent[0] > queue.adapter.limits.maxTexelBufferElements:
            raise Unsupported("it exceeds the longest texel buffer")
        uses = ("STORAGE_TEXEL_BUFFER", "UNIFORM_TEXEL_BUFFER")
        usage = self.texels.usage({use: getattr(vk, f"VK_BUFFER_USAGE_{use}_BIT") for use in uses})
        super().__init__(queue, self.texels.nbytes, usage)
        self.view = self.create(
            "BufferView", buffer=self.handle, format=self.texels.format, range=self.nbytes
        )


class Image(Owner):
    """It stays in the general layout, which allows every use."""

    def __init__(self, queue: Queue, image: protocol.Image) -> None:
        super().__init__(queue)
        self.texels = Texels(queue, image)
        self.nbytes = self.texels.nbytes
        is_array = image.storage.endswith("_array")
        sizes, layers = (image.extent[:-1], image.extent[-1]) if is_array else (image.extent, 1)
        extent = (*sizes, 1, 1)[:3]
        self.handle = self._image(len(sizes), extent, layers)
        memory = self.allocate(vk.vkGetImageMemoryRequirements(self.device, self.handle))
        vk.vkBindImageMemory(self.device, self.handle, memory, 0)
        colour = vk.VK_IMAGE_ASPECT_COLOR_BIT
        whole = vk.VkImageSubresourceRange(aspectMask=colour, levelCount=1, layerCount=layers)
        view_type = f"VK_IMAGE_VIEW_TYPE_{len(sizes)}D{'_ARRAY' if is_array else ''}"
        self.view = self.create(
            "ImageView",
            image=self.handle,
            viewType=getattr(vk, view_type),
            format=self.texels.format,
            subresourceRange=whole,
        )
        self._region = vk.VkBufferImageCopy(
            imageSubresource=vk.VkImageSubresourceLayers(aspectMask=colour, layerCount=layers),
            imageExtent=extent,
        )
        barrier = vk.VkImageMemoryBarrier(
            newLayout=_GENERAL, image=self.handle, subresourceRange=whole
        )
        stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        with queue.commands() as commands:
            vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, None, 0, None, 1, barrier)

    def _image(self, dimensions: int, extent: tuple[int, ...], layers: int) -> Any:
        image_type = getattr(vk, f"VK_IMAGE_TYPE_{dimensions}D")
        usage = vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
        usage |= self.texels.usage(
            {
                "STORAGE_IMAGE": vk.VK_IMAGE_USAGE_STORAGE_BIT,
                "SAMPLED_IMAGE": vk.VK_IMAGE_USAGE_SAMPLED_BIT,
            }
        )
        adapter, tiling = self.queue.adapter.handle, vk.VK_IMAGE_TILING_OPTIMAL
        try:
            most = vk.vkGetPhysicalDeviceImageFormatProperties(
                adapter, self.texels.format, image_type, tiling, usage, 0
            )
        except vk.VkError:
            raise Unsupported(f"it lacks {dimensions}D images of {self.texels.name}") from None
        limits = (most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth)
        if layers > most.maxArrayLayers or any(map(int.__gt__, extent, limits)):
            raise Unsupported(f"it exceeds {limits} texels, or {most.maxArrayLayers} layers")
        return self.create(
            "Image",
            imageType=image_type,
            format=self.texels.format,
            extent=extent,
            mipLevels=1,
            arrayLayers=layers,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            tiling=tiling,
            usage=usage,
        )

    def copy(self, commands: Any, staging: Buffer, is_upload: bool) -> None:
        image, buffer = self.handle, staging.handle
        if is_upload:
            vk.vkCmdCopyBufferToImage(commands, buffer, image, _GENERAL, 1, self._region)
        else:
            vk.vkCmdCopyImageToBuffer(commands, image, _GENERAL, buffer, 1, self._region)


Memory = Buffer | Image


def allocate(queue: Queue, wanted: protocol.Buffer | protocol.Image) -> Memory:
    """Raises Unsupported."""
    if isinstance(wanted, protocol.Image):
        return (TexelBuffer if wanted.storage == "image1d_buffer" else Image)(queue, wanted)
    if wanted.nbytes > (most := queue.adapter.limits.maxStorageBufferRange):
        raise Unsupported(f"with its guard zones it exceeds the largest storage block, {most:,}")
    is_mapped = not queue.adapter.identity.is_gpu
    return Buffer(queue, wanted.nbytes, vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, is_mapped)


class Staging:
    """One mapped buffer, through which go all transfers to memory that is not mapped."""

    def __init__(self, queue: Queue) -> None:
        self.queue, self._buffer = queue, Buffer(queue, 1 << 20, 0, is_mapped=True)

    def write(self, memory: Memory, content: memoryview) -> None:
        if isinstance(memory, Buffer) and memory.is_mapped:
            memory.content[:] = content.cast("B")
            return
        self._room(memory)[:] = content.cast("B")
        with self.queue.commands() as commands:
            memory.copy(commands, self._buffer, is_upload=True)

    def read(self, memory: Memory, into: memoryview) -> None:
        if isinstance(memory, Buffer) and memory.is_mapped:
            into.cast("B")[:] = memory.content
            return
        room = self._room(memory)
        with self.queue.commands() as commands:
            memory.copy(commands, self._buffer, is_upload=False)
        into.cast("B")[:] = room

    def _room(self, memory: Memory) -> memoryview:
        if memory.nbytes > self._buffer.nbytes:
            larger = Buffer(self.queue, memory.nbytes, 0, is_mapped=True)
            self._buffer.close()
            self._buffer = larger
        return self._buffer.content[: memory.nbytes]
