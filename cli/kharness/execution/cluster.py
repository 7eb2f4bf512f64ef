"""Runs jobs on a Dask cluster whose workers have devices, kharness, and none of the user's files.

Dask itself runs a job again when its worker is lost. What it gives up on ends as an error.
"""

import logging
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Client, Event, KilledWorker
from distributed.comm.addressing import get_address_host_port

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError, shown
from kharness.core.results import Finding, Kind, Result, Status
from kharness.execution.cluster_task import Parcel, run_parcel
from kharness.execution.jobs import Job, result_for
from kharness.execution.pool import Results

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.02
_ROLL_CALL_SECONDS = 1
_DISCONNECTED = "the scheduler was lost, or it cancelled the job"


class Cluster:
    """A Scheduler. It waits up to `patience` seconds whenever the cluster has no worker."""

    def __init__(
        self, address: str, files_of: Callable[[Variant], Mapping[Path, bytes]], patience: float
    ) -> None:
        self._files_of, self._patience = files_of, patience
        self._version = version("kharness")
        self._client = _connected(address, min(patience, _CONNECT_SECONDS))
        try:
            self._client.wait_for_workers(1, timeout=patience)
        except TimeoutError:
            self.close()
            raise InputError(f"--scheduler: {self._deserted()}") from None
        self.size: int = max(1, sum(self._client.nthreads().values()))

    def close(self) -> None:
        # A client that is trying to reconnect logs a traceback when it is closed.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._client.close()

    def run(self, jobs: Iterable[Job]) -> Results:
        queue = deque(map(self._packed, jobs))
        sent: dict[Any, Parcel] = {}
        name = f"kharness-{uuid.uuid4()}"
        try:
            while queue or sent:
                while queue and len(sent) < 2 * self.size:
                    future = self._submit(queue[0], name)
                    sent[future] = queue.popleft()
                for future in self._finished(list(sent)):
                    yield from _collect(future, sent.pop(future), queue)
        except _Lost as lost:
            for parcel in (*sent.values(), *queue):
                yield from _errors(parcel.job, str(lost))
        finally:
            if sent and self._client.status == "running":
                with suppress(OSError):
                    Event(name, self._client).set()  # Dask cannot stop a job that has begun
            for future in sent:
                future.release()

    def _packed(self, job: Job) -> Parcel:
        files: dict[Path, bytes] = {}
        for _, variant in job.variants:
            files |= self._files_of(variant)
        return Parcel(job, files)

    def _submit(self, parcel: Parcel, run_name: str) -> Any:
        self._require_scheduler()
        with warnings.catch_warnings():
            # Dask advises scattering instead, but scattered data is lost with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(run_parcel, parcel, self._version, run_name, pure=False)

    def _finished(self, futures: list[Any]) -> list[Any]:
        staffed = asked = time.monotonic()
        while not (done := [future for future in futures if future.done()]):
            self._require_scheduler()
            time.sleep(_POLL_SECONDS)
            if (now := time.monotonic()) - asked < _ROLL_CALL_SECONDS:
                continue
            asked = now
            with suppress(OSError):  # a lost scheduler shows on the next turn
                staffed = now if self._client.nthreads() else staffed
            if now - staffed > self._patience:
                raise _Lost(self._deserted())
        return done

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise _Lost(_DISCONNECTED)

    def _deserted(self) -> str:
        return f"the cluster has had no worker for {self._patience:g} s (--timeout)"


def _connected(address: str, timeout: float) -> Any:
    try:  # a client that is given a malformed address fails noisily, in its destructor too
        get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise InputError(f"--scheduler: '{address}' is not like tcp://host:8786") from None
    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--scheduler: cannot connect to '{address}': {error}") from None


class _Lost(Exception):
    """The cluster can run nothing more."""


def _collect(future: Any, parcel: Parcel, queue: deque[Parcel]) -> Iterator[tuple[int, Result]]:
    """The results of a finished job. What is still to do goes back on the queue."""
    job = parcel.job
    if future.cancelled():
        yield from _errors(job, _DISCONNECTED)
        return
    try:
        found = dict(future.result())
    except KilledWorker:
        if len(job.variants) == 1:
            yield from _errors(job, "every cluster worker that ran this variant was lost")
        else:
            queue += (parcel._replace(job=replace(job, variants=(one,))) for one in job.variants)
        return
    except Exception as error:  # whatever Dask or the worker raised
        yield from _errors(job, f"the cluster failed: {type(error).__name__}: {error}")
        return
    if rest := tuple(one for one in job.variants if one[0] not in found):
        queue.append(parcel._replace(job=replace(job, variants=rest)))
    for ticket, result in found.items():
        findings = tuple(_named_as_here(finding) for finding in result.findings)
        yield ticket, replace(result, findings=findings)


def _named_as_here(finding: Finding) -> Finding:
    if (place := finding.place) and Path(place.file).is_absolute():
        return replace(finding, place=place._replace(file=shown(Path(place.file))))
    return finding


def _errors(job: Job, message: str) -> Iterator[tuple[int, Result]]:
    headline, *notes = message.splitlines()
    finding = Finding(Kind.ERROR, headline, notes=tuple(notes))
    for ticket, variant in job.variants:
        yield ticket, result_for(variant, Status.ERROR, None, findings=(finding,))
