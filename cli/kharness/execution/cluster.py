"""Runs jobs on a Dask cluster whose workers have devices, kharness, and none of the user's files.

Dask itself runs a job again when its worker is lost. What it gives up on ends as an error.
Every call that waits for the cluster goes through `within`.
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
from kharness.core.limits import Limit
from kharness.core.results import Finding, Kind, Result, Status
from kharness.execution.cluster_calls import NoAnswer, within
from kharness.execution.cluster_task import PROGRESS, Parcel, run_parcel
from kharness.execution.jobs import Job, result_for
from kharness.execution.pool import Results

_CONNECT_SECONDS = 10
_PARTING_SECONDS = 3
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
        self._silence = max(patience, Limit.MAX_SILENCE.current())
        self._stall = patience + Limit.MAX_CLUSTER_WAIT.current()
        self._name, self._progressed = "", 0.0
        """Of the run in hand, and when it last finished a variant."""
        self._client = _connected(address, min(patience, _CONNECT_SECONDS))
        try:
            self.size = self._first_threads()
        except (_Lost, NoAnswer) as lost:
            self.close()
            raise InputError(f"--scheduler: {lost}") from None
        self._client.subscribe_topic(PROGRESS, self._hear)

    def close(self) -> None:
        # A client that is trying to reconnect logs a traceback when it is closed.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        with suppress(NoAnswer):
            within(_PARTING_SECONDS, lambda: self._client.close(timeout=None))

    def run(self, jobs: Iterable[Job]) -> Results:
        queue = deque(map(self._packed, jobs))
        sent: dict[Any, Parcel] = {}
        self._name = name = f"kharness-{uuid.uuid4()}"
        try:
            while queue or sent:
                while queue and len(sent) < 2 * self.size:
                    future = self._submit(queue[0], name)
                    sent[future] = queue.popleft()
                for future in self._finished(list(sent)):
                    results = list(_collect(future, sent[future], queue, self._stall))
                    del sent[future]
                    yield from results
        except (_Lost, NoAnswer) as lost:
            for parcel in (*sent.values(), *queue):
                yield from _errors(parcel.job, str(lost))
        finally:
            if sent and self._client.status == "running":
                with suppress(OSError, NoAnswer):  # Dask cannot stop a job that has begun
                    within(_PARTING_SECONDS, Event(name, self._client).set)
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
        staffed = asked = self._progressed = time.monotonic()
        while not (done := [future for future in futures if future.done()]):
            self._require_scheduler()
            time.sleep(_POLL_SECONDS)
            if (now := time.monotonic()) - asked < _ROLL_CALL_SECONDS:
                continue
            asked = now
            if self._threads():
                staffed = now
            self._require_workers_since(staffed, now)
            if now - self._progressed > self._stall:
                raise _Lost(
                    f"the cluster has finished no variant for {self._stall:g} s; its workers may "
                    "be busy or stuck (set KHARNESS_MAX_CLUSTER_WAIT to wait longer)"
                )
        return done

    def _hear(self, event: tuple[float, object]) -> None:
        if event[1] == self._name:
            self._progressed = time.monotonic()

    def _first_threads(self) -> int:
        start = time.monotonic()
        while not (threads := self._threads()):
            self._require_workers_since(start, time.monotonic())
            time.sleep(_POLL_SECONDS)
        return threads

    def _threads(self) -> int:
        self._require_scheduler()
        try:
            return sum(within(self._silence, self._client.nthreads).values())
        except OSError:  # a lost scheduler shows on the next turn
            return 0

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise _Lost(_DISCONNECTED)

    def _require_workers_since(self, staffed: float, now: float) -> None:
        if now - staffed > self._patience:
            raise _Lost(f"the cluster has had no worker for {self._patience:g} s (--timeout)")


def _connected(address: str, timeout: float) -> Any:
    try:  # a client that is given a malformed address fails noisily, in its destructor too
        get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise InputError(f"--scheduler: '{address}' is not like tcp://host:8786") from None
    try:
        # Dask allows `timeout` for each of three steps, and says more than `within` if one fails.
        return within(3 * timeout, lambda: Client(address, timeout=timeout, set_as_default=False))
    except (NoAnswer, OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--scheduler: cannot connect to '{address}': {error}") from None


class _Lost(Exception):
    """The cluster can run nothing more."""


def _collect(
    future: Any, parcel: Parcel, queue: deque[Parcel], seconds: float
) -> Iterator[tuple[int, Result]]:
    """The results of a finished job. What is still to do goes back on the queue."""
    job = parcel.job
    if future.cancelled():
        yield from _errors(job, _DISCONNECTED)
        return
    try:
        found = dict(within(seconds, future.result))  # it runs again, if its worker is lost now
    except NoAnswer:
        raise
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
