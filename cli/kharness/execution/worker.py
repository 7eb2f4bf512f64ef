"""What a worker of the pool does.

Sent a request, it answers with its devices, or the reason it has none. Sent a job, it
answers with its device's description and then a reply per variant.
"""

from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection

from kharness.core.results import Status
from kharness.devices.protocol import (
    Device,
    DeviceLost,
    DeviceRequest,
    Identity,
    LinkLost,
    Unsupported,
)
from kharness.devices.registry import list_devices, open_device
from kharness.execution.capture import Capture
from kharness.execution.executor import Executor
from kharness.execution.jobs import Job, Lost, Reply, out_of_reach, result_for
from kharness.execution.watch import Phase, Watch


def _device(job: Job, watch: Watch) -> Device:
    opener = job.options.opener or partial(open_device, on_wait=watch.count_only)
    return opener(job.request)


def _devices_or_reason(request: DeviceRequest) -> Sequence[Identity] | str:
    try:
        return list_devices(request)
    except Unsupported as error:
        return str(error)


def _answer(connection: Connection, watch: Watch) -> None:
    """Returns when the worker cannot be trusted with another variant."""
    executor = None
    absence: Unsupported | LinkLost | None = None  # kept, as each try may take a long time to fail
    while True:
        job: Job | DeviceRequest = connection.recv()
        watch.enter(Phase.SETUP)
        if isinstance(job, DeviceRequest):
            connection.send(_devices_or_reason(job))
            continue
        if executor is None and absence is None:
            try:
                executor = Executor(_device(job, watch), watch, Capture(1))
            except (Unsupported, LinkLost) as error:
                absence = error
        if executor is None:
            for _, variant in job.variants:
                result = result_for(variant, Status.SKIP, None, reason=str(absence))
                if isinstance(absence, LinkLost):
                    result = out_of_reach(variant, job.options, None, str(absence))
                connection.send(Reply(result, spent=False))
            continue
        connection.send(executor.description)
        for reply in executor.run(job):
            connection.send(reply)
            if reply.spent:
                return


def serve(connection: Connection, watch: Watch) -> None:
    try:
        _answer(connection, watch)
    except DeviceLost as error:
        connection.send(Lost(str(error), isinstance(error, LinkLost)))
