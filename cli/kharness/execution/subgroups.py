"""The subgroup size that a variant needs, against the one at which its kernels would run."""

import re
from collections.abc import Iterator, Sequence

from kharness.catalogue.variant import Stage
from kharness.devices.protocol import Description, Device, Unsupported
from kharness.launch.binding import Call

FEATURE = "subgroups"
_COMPLAINT = re.compile(r"(error|Cannot find symbol).*sub_?group", re.IGNORECASE)


def require_offered(description: Description, wanted: int) -> None:
    """Before the build, which fails if the source demands a size that the device lacks."""
    offered = description.identity.subgroup_sizes
    if offered and wanted not in offered:
        listed = ", ".join(map(str, offered))
        raise Unsupported(f"it needs subgroups of {wanted}, and the device's sizes are {listed}")


def running_size(device: Device, call: Call, wanted: int | None) -> int | None:
    if FEATURE not in device.describe().features:
        return None
    kernel = call.kernel
    return device.subgroup_size(kernel.program, kernel.launched, call.work_size[1], wanted)


def require_running(device: Device, stage: Stage, calls: Sequence[Call], wanted: int) -> None:
    """The size may depend on the group's, which may differ from launch to launch."""
    for group, call in {call.work_size[1]: call for call in calls}.items():
        size, needs = running_size(device, call, wanted), f"it needs subgroups of {wanted}"
        if size is None:
            remedy = "" if group else " unless the case gives 'local'"
            raise Unsupported(f"{needs}, and the driver does not tell their size{remedy}")
        if size != wanted:
            raise Unsupported(f"{needs}, and {stage.title} would run with subgroups of {size}")


def advice(description: Description, log: str) -> Iterator[str]:
    """`log` is the compiler's own, in which no user's file is named."""
    if FEATURE not in description.features and _COMPLAINT.search(log):
        yield f"this device has no subgroups; 'requires: [{FEATURE}]' skips the case on such a one"
