"""The messages between a pool and its workers."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Result, Status
from kharness.devices.protocol import Device


@dataclass(frozen=True)
class Job:
    """Variants of one back end, each under a number that comes back with its result."""

    variants: tuple[tuple[int, Variant], ...]
    options: Options
    earlier_crash: str | None = None
    """Set when a lone variant is being run again because its worker died."""

    @property
    def backend(self) -> str:
        return self.variants[0][1].backend

    @property
    def needs(self) -> Hashable:
        """Jobs with the same needs can share a worker."""
        return self.backend, self.options.devices, self.options.sanitize, bool(self.options.timings)


class Reply(NamedTuple):
    result: Result
    spent: bool
    """The worker cannot be trusted with another variant, and is about to exit."""


def result_for(variant: Variant, status: Status, device: Device | None, **fields: Any) -> Result:
    stages = variant.stages
    return Result(
        id=variant.id,
        status=status,
        params=variant.params,
        case=variant.case,
        place=variant.place,
        backend=variant.backend,
        kernels=tuple(
            dict.fromkeys(
                s.program.unit.path.name if s.program.version else s.kernel for s in stages
            )
        ),
        device=device.name if device else None,
        driver=device.driver if device else None,
        **fields,
    )
