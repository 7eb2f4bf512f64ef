"""`kharness explain` on the terminal and as JSON. The failure comes last, where the eye lands."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rich.console import Console

from kharness.catalogue.expressions import spell
from kharness.catalogue.variant import Stage, Variant
from kharness.core.options import Options
from kharness.core.results import Evidence, Kind, Result
from kharness.core.shell import command_line, operand
from kharness.execution.runner import replay_flags
from kharness.languages.program import Program
from kharness.report.error_map import error_map, map_lines, window_lines
from kharness.report.json_file import result_to_json
from kharness.report.terminal import STATUS_STYLES, print_failure, say
from kharness.report.text import limit_used, remarks
from kharness.tensors.spec import Tensor
from kharness.tools.explain.explanation import Effect, Explanation

_STRAYS_LISTED = 6
_EFFECTS = {
    Effect.NONE: "the same result",
    Effect.VALUES: "the same verdict on every element, though some values differ",
    Effect.VERDICT: "the result changes, so suspect undefined behaviour or the compiler",
    Effect.UNKNOWN: "it could not be run",
}


def print_explanation(console: Console, found: Explanation, listing: bool) -> None:
    result = found.result
    for title, lines in _sections(found, listing):
        _print_section(console, title, lines)
    if result.findings or result.status.is_red:
        print_failure(console, result)
    else:
        used = f"  (limit used: {limit_used([result])})" if result.used is not None else ""
        say(console, f"{result.status.upper()} {result.id}{used}", STATUS_STYLES[result.status])
    for remark in remarks([result]):
        say(console, remark.removesuffix(" (1 variant)"), "yellow")


def print_replay(
    console: Console, folder: Path, original: Result, replayed: Result, options: Options
) -> None:
    words = ["kharness", "run", operand(folder), *replay_flags(options)]
    say(console, f"saved; replay with: {command_line(words)}", "bold")
    if replayed.kinds == original.kinds:
        say(console, f"replayed just now: {_outcome(replayed)}")
    else:
        say(console, f"warning: the replay gives another result: {_outcome(replayed)}", "yellow")


def _print_section(console: Console, title: str, lines: Iterable[str]) -> None:
    say(console, title, "bold")
    say(console, "".join(f"  {line}".rstrip() + "\n" for line in lines))


def _outcome(result: Result) -> str:
    """A status, and for a failure its kinds."""
    kinds = ", ".join(sorted(result.kinds - {Kind.ERROR}))
    return f"{result.status} ({kinds})" if kinds else str(result.status)


def _sections(found: Explanation, listing: bool) -> Iterator[tuple[str, Iterable[str]]]:
    variant, result = found.variant, found.result
    for program in {s.program.unit.text: s.program for s in variant.stages if listing}.values():
        yield "assembled source, which follows the defines", _listing(program)
    facts = [f"{name} = {spell(value)}" for name, value in variant.values.items()]
    if result.device:
        facts.append(f"device: {result.device_in_full}")
    yield f"variant {variant.id}", [*facts, f"data: '{found.pattern}' pattern, seed {result.seed}"]
    yield "tensors", [line for one in variant.declared.values() for line in _tensor(one, variant)]
    for stage, arguments, subgroup_size in _stages(found):
        title = f"stage '{stage.name}': {stage.title}" if stage.name else stage.title
        yield title, _stage(stage, arguments, subgroup_size)
    if Kind.BUILD_ERROR not in result.kinds:  # the failure shows it
        yield "compiler log", found.log.splitlines() or ["empty"]
    if result.output and not result.findings:
        yield "output", result.output.splitlines()
    if result.evidence:
        yield from _errors(result, result.evidence)
    if found.unoptimised and found.effect:
        yield "with optimisation off", [f"{_outcome(found.unoptimised)}: {_EFFECTS[found.effect]}"]


def _stages(found: Explanation) -> Iterator[tuple[Stage, list[str], int | None]]:
    """Each with its arguments and its subgroup size, which only a kernel that was built has."""
    stages = found.variant.stages
    arguments = [text.splitlines() for text in found.arguments or [""] * len(stages)]
    return zip(stages, arguments, found.result.subgroup_sizes or [None] * len(stages), strict=True)


def _listing(program: Program) -> Iterator[str]:
    unit, file = program.unit, None
    for text, place in zip(unit.text.split("\n"), unit.origins, strict=False):
        if text.strip():
            if place.file != file:
                yield f"---- {(file := place.file)}"
            yield f"{place.line:4}  {text}"


def _tensor(tensor: Tensor, variant: Variant) -> Iterator[str]:
    layout, axes = tensor.layout, f" as {spell(tensor.axes)}" if tensor.axes else ""
    yield f"{tensor.name}: {tensor.role}, {tensor.element}, shape {spell(layout.shape)}{axes}"
    within = f", within {tensor.within}" if tensor.within else ""
    yield (
        f"  {tensor.storage} {spell(layout.storage_shape)}, stride {spell(layout.stride)}, "
        f"offset {layout.offset}, {tensor.nbytes:,} bytes{within}"
    )
    for part in variant.tensors.values():
        if part.field and part.owner == tensor.name:
            inner = f" {spell(part.inner)}" if part.inner else ""
            yield f"  {part.name}: {part.element}{inner}, at byte {part.field.offset}"


def _stage(stage: Stage, arguments: list[str], subgroup_size: int | None) -> Iterator[str]:
    yield from stage.program.header.splitlines() or ["no defines"]
    if stage.program.options:
        yield f"options: {' '.join(stage.program.options)}"
    yield from arguments
    sizes = ", ".join(f"{name} {spell(size)}" for name, size in _sizes(stage).items() if size)
    if subgroup_size:
        sizes += f", subgroups of {subgroup_size}"
    count = len(stage.launches)
    yield f"{sizes} (the first of {count} launches)" if count > 1 else sizes


def _sizes(stage: Stage) -> dict[str, Any]:
    size = stage.launches[0].size
    return {"global": size.work_items, "groups": size.groups, "local": size.local}


def _errors(result: Result, evidence: Evidence) -> Iterator[tuple[str, Iterable[str]]]:
    worst = {f.tensor: f.details["worst"] for f in result.findings[::-1] if "worst" in f.details}
    for name, output in evidence.outputs.items():
        if name not in worst:
            continue
        index, marks = tuple(worst[name]["index"]), {"X": output.wrong, "?": output.unwritten}
        if output.wrong.any() or output.unwritten.any():
            found = error_map(output.tensor, marks, index)
            yield f"error map of '{name}' (X wrong, ? never written)", map_lines(found)
        title = f"round the worst element, {name}{output.tensor.label(index)} (* wrong)"
        yield title, window_lines(output, index)
    for name, indices in evidence.stray.items():
        listed = [spell(index) for index in indices[:_STRAYS_LISTED]]
        if len(indices) > len(listed):
            listed.append("...")
        yield f"overwritten padding of '{name}'", listed


def explanation_to_json(found: Explanation) -> dict[str, Any]:
    stages = [
        {
            "name": stage.name,
            "kernel": stage.kernel,
            "defines": {define.head: define.value for define in stage.program.defines},
            "options": stage.program.options,
            "arguments": arguments,
            **_sizes(stage),
            "subgroup_size": subgroup_size,
            "launches": len(stage.launches),
            "source": stage.program.text,
        }
        for stage, arguments, subgroup_size in _stages(found)
    ]
    unoptimised = found.unoptimised and result_to_json(found.unoptimised) | {"effect": found.effect}
    return {
        "results": [result_to_json(found.result) | {"log": found.log}],
        "pattern": found.pattern,
        "stages": stages,
        "unoptimised": unoptimised,
    }
