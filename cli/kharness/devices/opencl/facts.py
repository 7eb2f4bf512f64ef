"""What an OpenCL driver says of a device, and what follows from it, wherever the device is."""

from collections.abc import Iterable

from msgspec import Struct

from kharness.devices.opencl.numbers import DEVICE_TYPE_GPU
from kharness.devices.protocol import IMAGE_KINDS, Description, DeviceRequest, Identity

DRIVER_VARIABLES = ("POCL_", "CL_CONFIG_", "AMD_OCL_", "RUSTICL_", "IGC_", "CLOVER_", "OCLGRIND_")
SUB_GROUP_SIZES_INTEL = 0x4108
# The numbers by which clGetDeviceInfo knows the fields of `Facts`.
QUERIES = {
    "type": 0x1000,
    "max_work_item_sizes": 0x1005,
    "image2d_max_width": 0x1011,
    "image2d_max_height": 0x1012,
    "image3d_max_width": 0x1013,
    "image3d_max_height": 0x1014,
    "image3d_max_depth": 0x1015,
    "image_support": 0x1016,
    "max_mem_alloc_size": 0x1010,
    "global_mem_size": 0x101F,
    "max_constant_buffer_size": 0x1020,
    "local_mem_size": 0x1023,
    "name": 0x102B,
    "driver_version": 0x102D,
    "version": 0x102F,
    "extensions": 0x1030,
    "image_max_buffer_size": 0x1040,
    "image_max_array_size": 0x1041,
    "max_num_sub_groups": 0x105C,
}
_SUBGROUP_EXTENSIONS = {"cl_khr_subgroups", "cl_intel_subgroups"}


class Facts(Struct, frozen=True):
    """A field that the driver does not know keeps its default."""

    platform_name: str = ""
    platform_version: str = ""
    name: str = ""
    driver_version: str = ""
    version: str = ""
    extensions: str = ""
    type: int = 0
    max_work_item_sizes: tuple[int, ...] = ()
    max_mem_alloc_size: int = 0
    global_mem_size: int = 0
    max_constant_buffer_size: int = 0
    local_mem_size: int = 0
    image_support: int = 0
    image2d_max_width: int = 0
    image2d_max_height: int = 0
    image3d_max_width: int = 0
    image3d_max_height: int = 0
    image3d_max_depth: int = 0
    image_max_buffer_size: int = 0
    image_max_array_size: int = 0
    max_num_sub_groups: int = 0
    sub_group_sizes: tuple[int, ...] = ()
    """Only Intel's extension lists them."""

    @property
    def vendor(self) -> str:
        return self.platform_name.replace("Portable Computing Language", "PoCL")

    @property
    def has_subgroups(self) -> bool:
        """By an extension, or as a part of OpenCL 2.1, which is optional again in 3.0."""
        if not _SUBGROUP_EXTENSIONS.isdisjoint(self.extensions.split()):
            return True
        return self._is_2_1 and self.max_num_sub_groups > 0

    @property
    def tells_subgroup_size(self) -> bool:
        """A driver older than 2.1 has no clGetKernelSubGroupInfo, and a call to it would crash."""
        return self.has_subgroups and self._is_2_1

    @property
    def _is_2_1(self) -> bool:
        return self.version.removeprefix("OpenCL ")[:3] >= "2.1"

    def identity(self, api: str, index: int) -> Identity:
        driver = f"{self.vendor} {self.driver_version.removeprefix(self.vendor).strip()}"
        is_gpu = bool(self.type & DEVICE_TYPE_GPU) and "Oclgrind" not in self.vendor
        sizes = tuple(sorted(filter(None, self.sub_group_sizes)))
        return Identity(api, index, self.name.strip(), driver, is_gpu, sizes)

    def described(
        self, identity: Identity, settings: Iterable[tuple[str, str]], shares_memory: bool
    ) -> Description:
        """`settings` are the environment variables that start with one of DRIVER_VARIABLES."""
        features = set(self.extensions.split())
        features |= {extension.removeprefix("cl_khr_") for extension in features}
        if self.image_support:
            features.add("images")
        if self.has_subgroups:
            features.add("subgroups")
        versions = (self.version, self.platform_version)
        return Description(
            identity,
            frozenset(features),
            fingerprint=repr((identity.name, identity.driver, versions, sorted(settings))),
            saving_compiles_all=self.vendor == "PoCL",
            constant_bytes=self.max_constant_buffer_size,
            # A GPU keeps other kinds where no host can watch. A guard before an image1d_buffer
            # would take a sub-buffer, of which PoCL makes no image.
            guards_before=IMAGE_KINDS if shares_memory else (),
            guards_after=IMAGE_KINDS if shares_memory else ("image1d_buffer",),
        )


def default_settings(request: DeviceRequest) -> dict[str, str]:
    """Environment variables to give the driver, unless the user has.

    PoCL otherwise compiles again for each group size, and vectorises across work-items. Both buy
    speed at launch with far more time in the compiler.
    """
    if request.for_timing:
        return {}
    return {"POCL_WORK_GROUP_SPECIALIZATION": "0", "POCL_WORK_GROUP_METHOD": "loops"}
