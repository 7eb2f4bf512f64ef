"""Joins the runs of several machines into one, refusing parts that do not make a whole."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from itertools import chain, islice
from typing import NamedTuple

from kharness.core.errors import InputError, Place
from kharness.core.results import Changes, Run, Shard

_MOST_LISTED = 10


class Part(NamedTuple):
    file: str
    run: Run


def merge(parts: Sequence[Part]) -> Run:
    """All the shards of one run, or whole runs that have no variant in common."""
    parts = sorted(parts, key=lambda part: part.run.shard.index if part.run.shard else 0)
    first, runs = parts[0], [part.run for part in parts]
    for part in parts[1:]:
        if difference := next(_differences(part.run, first.run), None):
            raise InputError(f"does not belong with {first.file}: {difference}", Place(part.file))
    if first.run.shard:
        _require_every_shard(parts, first.run.shard)
    _require_consistent_results(parts)
    results = [result for run in runs for result in run.results]
    ran = {result.id for result in results}
    deselected = dict.fromkeys(id for run in runs for id in run.deselected if id not in ran)
    return Run(
        results=tuple(sorted(results, key=lambda result: result.place)),
        selected=first.run.shard.total if first.run.shard else sum(run.selected for run in runs),
        left_out=first.run.left_out if first.run.shard else sum(run.left_out for run in runs),
        seed=first.run.seed,
        seconds=sum(run.seconds for run in runs),
        interrupted=any(run.interrupted for run in runs),
        deselected=tuple(deselected),
        notes=tuple(dict.fromkeys(note for run in runs for note in run.notes)),
        fail_on_skip=any(run.fail_on_skip for run in runs),
        baseline=_joined([run.baseline for run in runs if run.baseline], {*ran, *deselected}),
        merged=True,
    )


def _differences(run: Run, other: Run) -> Iterator[str]:
    if run.seed != other.seed:
        yield f"its seed is {run.seed}, not {other.seed}"
    ours, theirs = run.shard, other.shard
    if ours is None or theirs is None:
        if ours or theirs:
            yield "only one of them is a shard"
        return
    if ours.count != theirs.count:
        yield f"it is one of {ours.count} shards, not of {theirs.count}"
    if ours.mode != theirs.mode:
        yield f"its mode is '{ours.mode}', not '{theirs.mode}'"
    if (ours.selection, ours.total) != (theirs.selection, theirs.total):
        yield f"it is a shard of another selection ({ours.total} variants against {theirs.total})"
    if ours.sources != theirs.sources:
        files = "a kernel, header, catalogue, reference or data file"
        yield f"it ran on other sources: {files} differs, or -D or --options does"


def _require_every_shard(parts: Sequence[Part], shard: Shard) -> None:
    files: dict[int, str] = {}
    for file, run in parts:
        assert run.shard is not None
        if (index := run.shard.index) in files:
            message = f"shard {index}/{shard.count} is repeated: {files[index]} holds it too"
            raise InputError(message, Place(file))
        files[index] = file
    if absent := shard.count - len(files):
        missing = (f"{i}/{shard.count}" for i in range(1, shard.count + 1) if i not in files)
        listed = ", ".join(islice(missing, _MOST_LISTED))
        if absent > _MOST_LISTED:
            listed += ", ..."
        raise InputError(f"missing {'shards' if absent > 1 else 'shard'} {listed}")
    if (held := sum(run.selected for _, run in parts)) != shard.total:
        raise InputError(f"the shards hold {held} variants, but {shard.total} were selected")


def _require_consistent_results(parts: Sequence[Part]) -> None:
    files: dict[str, str] = {}
    sources: dict[str, tuple[str, str]] = {}
    for file, run in parts:
        for result in run.results:
            if result.id in files:
                message = f"'{result.id}' is repeated: {files[result.id]} holds it too"
                raise InputError(message, Place(file))
            files[result.id] = file
            for source, digest in result.sources.items():
                known, other = sources.setdefault(source, (digest, file))
                if known != digest:
                    message = f"does not belong with {other}: its source '{source}' differs"
                    raise InputError(message, Place(file))


def _joined(changes: Sequence[Changes], present: set[str]) -> Changes | None:
    if not changes:
        return None
    columns = zip(*map(astuple, changes), strict=True)
    new, known, fixed, skipped, gone = (tuple(dict.fromkeys(chain(*ids))) for ids in columns)
    return Changes(new, known, fixed, skipped, tuple(id for id in gone if id not in present))
