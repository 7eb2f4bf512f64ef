"""What a Dask worker does with one job: unpack its files, and run it on a pool of its own."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from distributed import Event, Worker, get_worker

from kharness.core.errors import shown
from kharness.core.limits import Limit
from kharness.core.results import Result
from kharness.execution.cluster_calls import NoAnswer, within
from kharness.execution.jobs import Job
from kharness.execution.pool import Pool

PROGRESS = "kharness"
"""The topic under which a worker announces the run's name whenever it finishes a variant."""


class Parcel(NamedTuple):
    job: Job
    files: Mapping[Path, bytes]
    """By their absolute paths on the sender's machine."""


def run_parcel(parcel: Parcel, sender_version: str, run_name: str) -> list[tuple[int, Result]]:
    """Results that name the sender's paths. A job of a stopped run gives those that it has."""
    if (own := version("kharness")) != sender_version:
        raise RuntimeError(f"a worker has kharness {own}, not {sender_version}")
    worker = get_worker()
    found = []
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:
        root = Path(folder).resolve()
        job = _unpacked(parcel, root)
        with closing(Pool(1)) as pool, closing(pool.run([job])) as results:
            for ticket, result in results:
                found.append((ticket, _without(root, result)))
                worker.log_event(PROGRESS, run_name)
                if _is_stopped(worker, run_name):
                    break
    return found


def _is_stopped(worker: Worker, run_name: str) -> bool:
    """A silent scheduler stops the job too. If the run goes on, it sends the rest again."""
    try:
        silence = Limit.MAX_SILENCE.current()
        return bool(within(silence, lambda: Event(run_name, worker.client).is_set()))
    except NoAnswer:
        return True


def _unpacked(parcel: Parcel, root: Path) -> Job:
    def moved(file: Path) -> Path:
        return root.joinpath(*file.parts[1:])

    for file, content in parcel.files.items():
        moved(file).parent.mkdir(parents=True, exist_ok=True)
        moved(file).write_bytes(content)
    variants = tuple((ticket, v.with_files_moved(moved)) for ticket, v in parcel.job.variants)
    return replace(parcel.job, variants=variants)


def _without(root: Path, result: Result) -> Result:
    whole, short = str(root), shown(root)

    def back(text: str) -> str:
        return text.replace(whole, "").replace(short, "")

    findings = tuple(
        replace(
            finding,
            message=back(finding.message),
            notes=tuple(map(back, finding.notes)),
            place=finding.place and finding.place._replace(file=back(finding.place.file)),
        )
        for finding in result.findings
    )
    warnings = tuple(map(back, result.warnings))
    return replace(result, findings=findings, warnings=warnings, output=back(result.output))
