"""The messages between a pool and its workers."""

from collections.abc import Hashable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Finding, Kind, Result, Status
from kharness.devices.protocol import DeviceRequest, Identity
from kharness.devices.registry import subgroup_size_to_open
from kharness.execution.watch import Watch

FAILED_BY_CHANCE = Finding(Kind.NONDETERMINISTIC, "failed on one run and passed on another")


def serve(connection: Connection, watch: Watch) -> None:
    """A worker's `Service`. It is named here so that the parent need not import the executor."""
    from kharness.execution import worker

    worker.serve(connection, watch)


def request_for(variant: Variant, options: Options) -> DeviceRequest:
    return DeviceRequest(
        variant.backend,
        options.devices,
        options.sanitize,
        bool(options.timings),
        options.only_races,
        options.outer_groups_only,
        subgroup_size_to_open(variant.backend, variant.subgroup_size),
        options.remote,
    )


@dataclass(frozen=True)
class Job:
    """Variants that need the same device, each under a number that comes back with its result."""

    variants: tuple[tuple[int, Variant], ...]
    options: Options
    earlier_crash: str | None = None
    """Set when a lone variant is being run again because its worker died."""
    warnings: tuple[str, ...] = ()
    """For each of its results."""
    unless_red: Result | None = None
    """For a lone variant: what its first run gave, which stands unless this one is red too."""

    @property
    def request(self) -> DeviceRequest:
        return request_for(self.variants[0][1], self.options)

    @property
    def needs(self) -> Hashable:
        """Jobs with the same needs can share a worker."""
        return self.request, self.options.opener


class Lost(NamedTuple):
    """A worker's last message, when its device is gone."""

    cause: str
    is_link: bool = False
    """The device is out of reach, so no kernel is to blame."""


class Reply(NamedTuple):
    result: Result
    spent: bool
    """The worker cannot be trusted with another variant, and is about to exit."""


def out_of_reach(variant: Variant, options: Options, device: Identity | None, cause: str) -> Result:
    verb = "lost the connection to" if device else "cannot reach"
    finding = Finding(Kind.ERROR, f"{verb} {options.remote}: {cause}", details={"during": "link"})
    return result_for(variant, Status.ERROR, device, findings=(finding,))


def is_out_of_reach(result: Result) -> bool:
    return any(finding.details.get("during") == "link" for finding in result.findings)


def result_for(variant: Variant, status: Status, device: Identity | None, **fields: Any) -> Result:
    return Result(
        id=variant.id,
        status=status,
        params=variant.params,
        case=variant.case,
        place=variant.place,
        backend=variant.backend,
        let={
            name: value
            for name, value in variant.values.items()
            if name not in variant.params and type(value) in (bool, int, float, str)
        },
        kernels=tuple(dict.fromkeys(stage.title for stage in variant.stages)),
        device=device.name if device else None,
        driver=device.driver if device else None,
        catalogue_version=variant.version,
        **fields,
    )
