"""Runs jobs on worker processes. A worker that dies or hangs costs one variant, never the run."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from multiprocessing.connection import wait
from typing import Protocol

from kharness.catalogue.checks import CHECKS
from kharness.catalogue.checks import warning as silenceable
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Finding, Kind, Result, Status
from kharness.devices.protocol import Description
from kharness.execution.disk import blamed_on_disk
from kharness.execution.jobs import (
    FAILED_BY_CHANCE,
    Job,
    Lost,
    Reply,
    out_of_reach,
    result_for,
    serve,
)
from kharness.execution.pacing import Pacing
from kharness.execution.process import Worker, Workers
from kharness.execution.watch import Phase
from kharness.tensors.harsh import FAMILIES

Results = Generator[tuple[int, Result], None, None]

_POLL_SECONDS = 0.1
_SLOW_UNDER_SANITIZER = (
    "the sanitizer slows a kernel, and the compiling that a driver does at its first launch; "
    "it may only need a longer --timeout"
)
_DOING = {
    Phase.SETUP: "opening the device",
    Phase.BATCH: "preparing the builds",
    Phase.BUILD: "the compiler",
    Phase.FIRST_LAUNCH: "the kernel",
    Phase.LAUNCH: "the kernel",
    Phase.HOST: "the reference or the check of the result",
}


class Scheduler(Protocol):
    """Where jobs run."""

    @property
    def size(self) -> int:
        """How many jobs run at once."""

    def run(self, jobs: Iterable[Job]) -> Results:
        """Exactly one result per variant, in any order. Closing the generator stops the work."""

    def close(self) -> None: ...


@dataclass
class _Task:
    job: Job
    """Its variants are those still unanswered."""
    fresh: bool
    """Whether the worker has run no variant before the current one."""
    device: Description | None = None
    since: float = field(default_factory=time.monotonic)
    """When the worker turned to the current variant."""
    noted: tuple[float, float] | None = None
    """When the pacing last heard of it, and the worker's seconds on the device until then."""

    @property
    def is_overdue(self) -> bool:
        patience = self.job.options.patience
        return patience is not None and time.monotonic() - self.since > patience

    def settled(self, result: Result) -> Result:
        result = _after_crash(result, self.job.earlier_crash)
        if self.job.unless_red and not result.status.is_red:
            result = self.job.unless_red
        if self.job.warnings:
            result = replace(result, warnings=(*result.warnings, *self.job.warnings))
        return blamed_on_disk(result, self.device.scratch_folders if self.device else ())


class Pool:
    def __init__(self, size: int, is_paced: bool = False) -> None:
        """A paced one uses fewer than `size` workers while they would only wait for a GPU."""
        self.size, self._pacing = size, Pacing(size) if is_paced else None
        self._idle: list[Worker] = []
        self._workers = Workers()

    def close(self) -> None:
        for worker in self._idle:  # all at once, as each takes a while to go
            worker.kill()
        while self._idle:
            self._idle.pop().stop()
        self._workers.close()

    def run(self, jobs: Iterable[Job]) -> Results:
        coming, queue = iter(jobs), deque[Job]()
        busy: dict[Worker, _Task] = {}
        try:
            while True:
                queue += islice(coming, max(0, self.size - len(busy) - len(queue)))
                self._assign(queue, busy)
                queue += islice(coming, 0 if queue else 1)  # made while the workers are busy
                if not busy:
                    return
                ready = wait([worker.connection for worker in busy], _POLL_SECONDS)
                self._pace(busy)
                for worker in list(busy):
                    yield from self._attend(worker, worker.connection in ready, queue, busy)
        finally:
            for worker in busy:
                worker.stop()

    def _allowed(self, job: Job) -> int:
        return self._pacing.allowed(job.needs) if self._pacing else self.size

    def _pace(self, busy: dict[Worker, _Task]) -> None:
        now = time.monotonic()
        for worker, task in busy.items():
            if self._pacing and task.device and task.device.identity.is_gpu:
                waited = worker.watch.device_seconds(now)
                if task.noted:
                    self._pacing.note(now - task.noted[0], waited - task.noted[1])
                task.noted = now, waited

    def _assign(self, queue: deque[Job], busy: dict[Worker, _Task]) -> None:
        started = []
        while queue and len(busy) < self._allowed(queue[0]):
            job = queue.popleft()
            wanted = (None,) if job.earlier_crash else (job.needs, None)
            worker = next((w for needs in wanted for w in self._idle if w.needs == needs), None)
            if worker:
                self._idle.remove(worker)
            worker = worker or self._workers.start(serve)
            busy[worker] = _Task(job, fresh=worker.needs is None)
            worker.needs = job.needs
            started.append(worker)
        for worker in started:  # apart from spawning, as a large job blocks until it is read
            worker.watch.enter(Phase.SETUP)
            with suppress(OSError):  # a dead worker is noticed when its answer is read
                worker.connection.send(busy[worker].job)

    def _attend(
        self, worker: Worker, ready: bool, queue: deque[Job], busy: dict[Worker, _Task]
    ) -> Iterator[tuple[int, Result]]:
        task = busy[worker]
        if not ready and task.is_overdue:
            del busy[worker]
            worker.stop()
            for ticket, variant in task.job.variants:
                yield ticket, result_for(variant, Status.SKIP, None, reason="it took too long")
            return
        if not ready:
            phase, seconds = worker.watch.read()
            if seconds > phase.allowed(task.job.options.timeout) and not worker.connection.poll():
                yield from _lost(worker, busy.pop(worker), queue, cause=None)
            return
        try:
            message: Description | Reply | Lost = worker.connection.recv()
        except (EOFError, OSError):
            message = Lost(worker.cause_of_exit())
        if isinstance(message, Lost) and message.is_link:
            worker.stop()
            yield _cut_off(busy.pop(worker), queue, message.cause)
            return
        if isinstance(message, Lost):
            yield from _lost(worker, busy.pop(worker), queue, message.cause)
            return
        if isinstance(message, Description):
            task.device = message
            if self._pacing:
                self._pacing.opened(worker.needs, message.identity.is_gpu)
            return
        (ticket, _), *rest = task.job.variants
        task.job, task.fresh = replace(task.job, variants=tuple(rest)), False
        task.since = time.monotonic()
        if message.spent:
            del busy[worker]
            worker.stop()
            queue.extendleft([task.job] if rest else [])
        elif not rest:
            del busy[worker]
            self._idle.append(worker)
        yield ticket, task.settled(message.result)


def _cut_off(task: _Task, queue: deque[Job], cause: str) -> tuple[int, Result]:
    """It costs the variant at hand. The next worker connects anew, or finds that it cannot."""
    (ticket, variant), *rest = task.job.variants
    queue.extendleft([replace(task.job, variants=tuple(rest))] if rest else [])
    identity = task.device.identity if task.device else None
    return ticket, task.settled(out_of_reach(variant, task.job.options, identity, cause))


def _lost(
    worker: Worker, task: _Task, queue: deque[Job], cause: str | None
) -> Iterator[tuple[int, Result]]:
    """Deal with a worker that died of `cause`, or hung if that is None."""
    (phase, _), output = worker.watch.read(), worker.capture.text()
    probe, only_warns = worker.watch.probe()
    has_diagnosed = worker.watch.has_diagnosed
    worker.stop()
    job = task.job
    plain = replace(job.options, batch=False, cache=False)
    if phase is Phase.BATCH and job.options != plain:
        fate = f"died ({cause})" if cause else "hung"
        warning = (
            f"a worker {fate} while it built a batch or loaded a binary, so this was built alone"
        )
        queue.appendleft(replace(job, options=plain, warnings=(warning,)))
        return
    (ticket, variant), *rest = job.variants
    queue.extendleft([replace(job, variants=tuple(rest))] if rest else [])
    alone = replace(job, variants=((ticket, variant),))
    launching = phase in (Phase.FIRST_LAUNCH, Phase.LAUNCH)
    check = _to_turn_off(probe, only_warns and launching, phase, variant)
    status = Status.ERROR if phase in (Phase.SETUP, Phase.BATCH, Phase.HOST) else Status.FAIL
    identity = task.device.identity if task.device else None
    findings = (_fatal_finding(cause, phase, probe, job.options),)
    result = result_for(variant, status, identity, findings=findings, output=output)
    runs_ahead = (Phase.HOST, Phase.LAUNCH) if job.options.remote else (Phase.HOST,)
    may_be_ahead = phase in runs_ahead and job.options.send_ahead and probe not in ("", "mixed")
    can_be_indirect = task.device and task.device.fingerprint and job.options != plain
    is_edit = variant.stages[0].program.unit.edited_from  # many crash, and none is a verdict
    if has_diagnosed:
        # The data that a clue was checked on may be to blame, and it has no say in the verdict.
        failed = result_for(variant, Status.FAIL, identity, findings=(FAILED_BY_CHANCE,))
        undiagnosed = replace(job.options, diagnoses=False)
        queue.appendleft(replace(alone, options=undiagnosed, unless_red=failed))
    elif may_be_ahead:
        # An earlier pattern may have failed unseen, and turning a check off could then hide it.
        in_order = replace(job.options, send_ahead=False)
        queue.appendleft(replace(alone, options=in_order, unless_red=None if check else result))
    elif check:
        fate = f"died ({cause})" if cause else "hung"
        warning = silenceable(f"{_DOING[phase]} {fate} in the '{probe}' run", check)
        spared = replace(variant, unchecked=variant.unchecked | {check})
        queue.appendleft(
            replace(job, variants=((ticket, spared),), warnings=(*job.warnings, warning))
        )
    elif cause and not is_edit and (not task.fresh or (launching and can_be_indirect)):
        queue.appendleft(replace(alone, options=plain, earlier_crash=cause))
    else:
        yield ticket, task.settled(result)


def _fatal_finding(cause: str | None, phase: Phase, probe: str, options: Options) -> Finding:
    launching = phase in (Phase.FIRST_LAUNCH, Phase.LAUNCH)
    if cause:
        finding = Finding(Kind.CRASH, f"{_DOING[phase]} died: {cause}")
    else:
        allowed = options.timeout if launching else phase.allowed(options.timeout)
        message = f"{_DOING[phase]} did not finish in {allowed:g} s (--timeout)"
        finding = Finding(Kind.TIMEOUT, message)
    finding = replace(finding, details={"during": "launch" if launching else phase.name.lower()})
    if probe and (launching or phase is Phase.HOST):
        notes = () if probe in ("mixed", "harsh") else (f"in the '{probe}' run",)
        finding = replace(finding, notes=notes, details={**finding.details, "pattern": probe})
    if not cause and phase is Phase.FIRST_LAUNCH and options.sanitize:
        finding = replace(finding, notes=(*finding.notes, _SLOW_UNDER_SANITIZER))
    return finding


def _to_turn_off(probe: str, only_warns: bool, phase: Phase, variant: Variant) -> str | None:
    """The check to run without, if it could only warn or the reference cannot cope with it."""
    check = probe.removeprefix("tall ").partition(" ")[0]
    if check not in CHECKS or not (only_warns or phase is Phase.HOST):
        return None
    if only_warns and check in FAMILIES and check not in ("nan", "masked"):
        check = "harsh"  # the patterns that are left go as far past format 1's terms
    return check if variant.checks(check) else None


def _after_crash(result: Result, cause: str | None) -> Result:
    """A crash that does not recur is still reported."""
    if cause is None or Kind.CRASH in result.kinds:
        return result
    notes = ("it faults only sometimes, or an earlier variant damaged the process",)
    second = "passed" if result.status is Status.PASS else "did not"
    message = f"the worker died ({cause}), but a second run {second}"
    finding = Finding(Kind.CRASH, message, notes=notes, details={"during": "earlier run"})
    status = result.status if result.status.is_red else Status.FAIL
    findings = (*result.findings, finding)
    return replace(result, status=status, findings=findings, used=None, reason=None)
