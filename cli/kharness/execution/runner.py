"""Runs variants and gives their results. Every command and search goes through here."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from kharness.catalogue.resolved import Resolved
from kharness.catalogue.selection import Choice, Selection
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError, shown
from kharness.core.limits import Limit
from kharness.core.options import Options
from kharness.core.results import COMPILED_ONLY, Kind, Result, Run, Status
from kharness.core.shell import command_line, operand
from kharness.devices.remote.address import THIS_MACHINE, parse
from kharness.execution import races
from kharness.execution.excuses import with_xfails
from kharness.execution.jobs import Job, is_out_of_reach, request_for
from kharness.execution.pool import Pool, Results, Scheduler

_PROGRAMS_PER_JOB = 32  # a batch's fixed cost is paid off well before this
_VARIANTS_PER_JOB = 256


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usual_jobs(remote: str | None) -> int:
    """A phone or a board has one GPU and little memory, so it gets one worker."""
    return 1 if remote else core_count()


def pool_of(jobs: int | None, usual: int) -> Pool:
    """With the user's number of workers, or else up to the `usual` one."""
    return Pool(jobs) if jobs else Pool(usual, is_paced=True)


def checked_remote(text: str | None, sanitize: bool) -> str | None:
    """`--remote` as the options take it."""
    if text is None or text == THIS_MACHINE:
        return None
    parse(text)
    if Limit.MAX_SILENCE.current() < 1:
        raise InputError("KHARNESS_MAX_SILENCE must be at least 1")
    if sanitize:
        raise InputError("--sanitize runs on this machine's simulator, so it takes no --remote")
    return text


class CutOff(KeyboardInterrupt):
    """The remote device is out of reach. A search stops as for Ctrl-C, and shows what it has."""


class Runner:
    """Keeps its workers, and their contexts and programs, until it is closed."""

    def __init__(self, scheduler: Scheduler | None = None, is_search: bool = False) -> None:
        """A search draws conclusions from results, so one that a lost link cost must end it."""
        self.scheduler, self._is_search = scheduler or pool_of(None, core_count()), is_search
        self._opinion_seconds = Limit.MAX_OPINION_SECONDS.current()
        self.cut_off = ""
        """Why a search was ended so, if it was."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.scheduler.close()

    def stream(self, variants: Sequence[Variant], options: Options) -> Results:
        """Each variant's index and result, as they finish. Close the generator to stop early."""
        if self.cut_off:
            raise CutOff
        unbuilt: dict[int, Result] = {}
        may_race: dict[int, Result] = {}
        with closing(self._bare(variants, options)) as results:
            for index, result in results:
                if self._is_search and is_out_of_reach(result):
                    self.cut_off = result.findings[0].message
                    raise CutOff
                if options.sanitize and Kind.BUILD_ERROR in result.kinds:
                    unbuilt[index] = result
                elif races.is_due(result, variants[index], options):
                    may_race[index] = result
                else:
                    yield index, _completed(result, variants[index], options)
        for index, result in races.with_races(may_race, variants, options, self._as_found):
            yield index, _completed(result, variants[index], options)
        if not unbuilt:
            return
        # The sanitizer's compiler is not the user's. What theirs builds is no failure.
        usual = replace(options, sanitize=False, compile_only=True)
        builds = self.results([replace(variants[index], xfail=()) for index in unbuilt], usual)
        for (index, result), build in zip(unbuilt.items(), builds, strict=True):
            if build.reason == COMPILED_ONLY:
                reason = f"the sanitizer cannot build it: {result.findings[0].message}"
                result = replace(result, status=Status.SKIP, findings=(), reason=reason)
            yield index, _completed(result, variants[index], options)

    def _bare(self, variants: Sequence[Variant], options: Options) -> Results:
        return self.scheduler.run(plan(variants, options, self.scheduler.size))

    def _as_found(self, variants: Sequence[Variant], options: Options) -> list[Result]:
        """In order, with nothing excused or added."""
        if not variants:
            return []
        found = dict(self._bare(variants, options))
        return [found[index] for index in range(len(variants))]

    def results(self, variants: Sequence[Variant], options: Options) -> list[Result]:
        """The results in the order of `variants`."""
        found = dict(self.stream(variants, options))
        return [found[index] for index in range(len(variants))]

    def with_opinions(
        self,
        failures: Mapping[int, Result],
        choices: Sequence[Choice],
        options: Options,
        is_hurried: bool = False,
    ) -> dict[int, Result]:
        """Failures, by their index in `choices`, with what further runs say of them."""
        if not failures:
            return {}
        from kharness.execution.opinions import with_opinions  # a green run never pays for it

        seconds = self._opinion_seconds
        return with_opinions(failures, choices, options, self._bare, seconds, is_hurried)

    def run(
        self,
        selection: Selection,
        options: Options,
        stop_after: Callable[[Result], bool] = lambda result: False,
        asks_again: Callable[[Result], bool] = lambda result: True,
    ) -> Run:
        """A whole run. `stop_after` sees each result; Ctrl-C gives what has finished.

        `asks_again` picks the failures that are worth second opinions.
        """
        start, interrupted = time.perf_counter(), False
        found: dict[int, Result] = {}
        try:
            variants = Resolved(selection.choices)
            with closing(self.stream(variants, options)) as results:
                for index, result in results:
                    found[index] = result
                    if stop_after(result):
                        break
            failed = {i: r for i, r in found.items() if r.status is Status.FAIL and asks_again(r)}
            found |= self.with_opinions(
                failed, selection.choices, options, len(found) < len(variants)
            )
        except KeyboardInterrupt:
            interrupted = True
        return Run(
            results=tuple(found[index] for index in sorted(found)),
            selected=len(selection.choices),
            left_out=selection.left_out,
            seed=options.seed,
            seconds=time.perf_counter() - start,
            interrupted=interrupted,
            notes=selection.notes,
        )


def plan(variants: Sequence[Variant], options: Options, workers: int) -> Iterator[Job]:
    """Jobs of about equal size, keeping the variants of one program together.

    Every variant is looked at before the first job is made, so a bad one stops all of them.
    """
    devices: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, variant in enumerate(variants):
        devices[request_for(variant, options)][variant.program_identity].append(index)
    for programs in devices.values():
        most = min(_VARIANTS_PER_JOB, -(-sum(map(len, programs.values())) // workers))
        groups = [
            same[at : at + most] for same in programs.values() for at in range(0, len(same), most)
        ]
        needed = max(len(programs) / _PROGRAMS_PER_JOB, sum(map(len, groups)) / _VARIANTS_PER_JOB)
        count = min(len(groups), int(-(-needed // workers)) * workers)
        for number in range(count):
            share = groups[number * len(groups) // count : (number + 1) * len(groups) // count]
            yield Job(
                tuple((index, variants[index]) for group in share for index in group), options
            )


def rerun_arguments(variant: Variant, options: Options) -> list[str]:
    """What follows `kharness run` to repeat one variant."""
    catalogue, *selectors = variant.selectors
    words = [operand(catalogue), *selectors, "--seed", str(options.seed)]
    words += [word for device in options.devices for word in ("--device", device)]
    return words + replay_flags(options)


def replay_flags(options: Options) -> list[str]:
    """The flags that a failure may depend on, whatever the data and the device's name."""
    flags = ["--remote", options.remote] if options.remote else []
    if options.timeout != Options.timeout:
        flags += ["--timeout", f"{options.timeout:g}"]
    if options.sanitize:
        flags.append("--sanitize")
    return flags


_shown_in = lru_cache(1024)(lambda path, folder: shown(path))


def _completed(result: Result, variant: Variant, options: Options) -> Result:
    """Add what the worker did not need to know, and apply expected failures."""
    here = Path.cwd()
    return replace(
        with_xfails(result, variant),
        # Equal to the worker's copies, but shared with the other results.
        params=variant.params,
        case=variant.case,
        place=variant.place,
        backend=variant.backend,
        device=result.device and sys.intern(result.device),
        driver=result.driver and sys.intern(result.driver),
        seed=options.seed,
        remote=options.remote,
        sources={_shown_in(path, here): digest for path, digest in variant.sources.items()},
        rerun=command_line(["kharness", "run", *rerun_arguments(variant, options)]),
    )
