"""Splits a selection the same way on every machine, wherever its files lie."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from kharness.catalogue.expressions import spell
from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Shard
from kharness.reference.host_files import HostFiles


def take_shard(
    selection: Selection, index: int, count: int, options: Options
) -> tuple[Selection, Shard]:
    """Shard `index` of `count`, from 1. It may be empty."""
    variants = sorted((choice.variant() for choice in selection.choices), key=lambda v: v.id)
    shares = split(variants, count)
    ids = set(shares[index - 1] if index <= len(shares) else ())
    mode = "compile-only" if options.compile_only else "sanitize" if options.sanitize else "run"
    shard = Shard(
        index=index,
        count=count,
        total=len(variants),
        selection=_digest(f"{v.id} {spell(sorted(v.params.items()))}" for v in variants),
        sources=_sources(selection, variants),
        mode=mode,
    )
    return replace(selection, choices=[c for c in selection.choices if c.id in ids]), shard


def split(variants: Sequence[Variant], count: int) -> list[list[str]]:
    """The ids of each shard, for at most one shard per variant.

    Programs go, largest first, to the shard that has the fewest variants. Only a program with
    more variants than a fair share is divided.
    """
    count = min(count, len(variants))
    programs: dict[Hashable, list[str]] = defaultdict(list)
    for variant in variants:
        programs[variant.program_identity].append(variant.id)
    groups = []
    for ids in programs.values():
        fits = len(ids) <= -(-len(variants) // count)
        size = len(ids) if fits else len(variants) // count
        groups += [ids[at : at + size] for at in range(0, len(ids), size)]
    shares: list[list[str]] = [[] for _ in range(count)]
    loads = [(0, number) for number in range(count)]
    for group in sorted(groups, key=len, reverse=True):
        load, number = loads[0]
        shares[number] += group
        heapq.heapreplace(loads, (load + len(group), number))
    return shares


def _sources(selection: Selection, variants: Sequence[Variant]) -> str:
    files = HostFiles()
    checksum = cache(lambda file: hashlib.sha256(files.read(file)).hexdigest())
    cases = {case.id: case for case in selection.cases}

    def line(variant: Variant) -> str:
        case = cases[variant.case]
        words = [*variant.sources.values(), *map(checksum, case.catalogues)]
        words += sorted(map(checksum, files.of(variant)))
        # An include folder's name differs between machines, and its headers are counted above.
        words += replace(case.flags, folders=()).arguments()
        return " ".join(words)

    return _digest(map(line, variants))


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="backslashreplace")).hexdigest()
