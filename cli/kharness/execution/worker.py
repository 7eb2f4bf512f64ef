"""The worker process. Its two arguments are file descriptors: the connection and the watch.

Sent a back end's name, it answers with its devices, or the reason it has none. Sent a job, it
answers with its device and then a reply per variant.
"""

import gc
import os
import resource
import signal
import sys
import threading
from multiprocessing.connection import Connection

from kharness.core.results import Status
from kharness.devices.protocol import Unsupported
from kharness.devices.registry import list_devices, open_backend
from kharness.execution.capture import Capture
from kharness.execution.executor import Executor
from kharness.execution.jobs import Job, Reply, result_for
from kharness.execution.watch import Phase, Watch


def _follow_parent() -> None:
    """Standard input closes when the parent dies, however it dies."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection, watch: Watch) -> None:
    executor = None
    while True:
        job: Job | str = connection.recv()
        watch.enter(Phase.SETUP)
        try:
            if isinstance(job, str):
                connection.send(list_devices(job))
                continue
            if executor is None:
                executor = Executor(open_backend(job.backend, job.options), watch, Capture(1))
                gc.freeze()  # spare every later collection a walk over the imported modules
                gc.enable()
        except Unsupported as error:
            if isinstance(job, str):
                connection.send(str(error))
                continue
            for _, variant in job.variants:
                connection.send(
                    Reply(result_for(variant, Status.SKIP, None, reason=str(error)), False)
                )
            continue
        connection.send(executor.backend.device)
        for reply in executor.run(job):
            connection.send(reply)
            if reply.spent:
                os._exit(0)  # a driver in this state may hang in its own clean-up


def main() -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.dont_write_bytecode = True  # leave no __pycache__ beside the user's references
    _serve(Connection(int(sys.argv[1])), Watch(int(sys.argv[2])))
