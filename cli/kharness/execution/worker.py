"""The worker process. Its two arguments are file descriptors: the connection and the watch.

Sent a request, it answers with its devices, or the reason it has none. Sent a job, it
answers with its device's description and then a reply per variant.
"""

import gc
import os
import resource
import signal
import sys
import threading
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


def _follow_parent() -> None:
    """Standard input closes when the parent dies, however it dies."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _device(job: Job, watch: Watch) -> Device:
    opener = job.options.opener or partial(open_device, on_wait=watch.count_only)
    return opener(job.request)


def _devices_or_reason(request: DeviceRequest) -> Sequence[Identity] | str:
    try:
        return list_devices(request)
    except Unsupported as error:
        return str(error)


def _serve(connection: Connection, watch: Watch) -> None:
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
                gc.freeze()  # spare every later collection a walk over the imported modules
                gc.enable()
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


def main() -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.dont_write_bytecode = True  # leave no __pycache__ beside the user's references
    connection, watch = Connection(int(sys.argv[1])), Watch(int(sys.argv[2]))
    try:
        _serve(connection, watch)
    except DeviceLost as error:
        connection.send(Lost(str(error), isinstance(error, LinkLost)))
    except Exception:
        watch.enter(Phase.HOST)  # a fault in kharness itself is not the kernel's
        raise
    os._exit(0)  # a driver in this state may hang in its own clean-up
