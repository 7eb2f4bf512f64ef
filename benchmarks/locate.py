"""Measures `kharness locate` on the gallery's mismatches: python benchmarks/locate.py [CASE...]

Each fault's switch is removed first, so that the source is simply wrong and no variant is a correct
twin. A faulty line is one that the faulty source has and the correct one lacks. Where lines are
only missing, it is the line before or the line after the gap.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from math import comb
from pathlib import Path

import yaml

GALLERY = Path(__file__).parent.parent / "tests" / "gallery"
FIRST = 3
CACHES = ("KHARNESS_CACHE_DIR", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR")
# Its fault is a define that the catalogue leaves out, so no line of its source is wrong.
NOT_IN_THE_SOURCE = {"defines/switch_missing"}


def without_switch(text: str) -> tuple[str, set[int]]:
    """The source as it is with FAULT defined, and its faulty lines."""
    kept: list[str] = []
    faulty: set[int] = set()
    blocks: list[tuple[bool | None, int]] = []  # whether the branch is taken, if FAULT decides
    for line in text.splitlines():
        word = line.strip()
        if word in ("#ifdef FAULT", "#ifndef FAULT"):
            blocks.append((word == "#ifdef FAULT", len(kept)))
            continue
        if word.startswith("#if"):
            blocks.append((None, len(kept)))
        elif word == "#else" and blocks[-1][0] is not None:
            blocks[-1] = (not blocks[-1][0], blocks[-1][1])
            continue
        elif word == "#endif":
            is_taken, start = blocks.pop()
            if is_taken is not None:
                faulty.update(range(start + 1, len(kept) + 1) or (start, start + 1))
                continue
        if all(is_taken is not False for is_taken, _ in blocks):
            kept.append(line)
    for number, line in enumerate(kept, 1):
        if "EITHER(" in line:
            kept[number - 1] = "" if line.startswith("#define EITHER") else _first_choices(line)
            faulty.add(number)
    return "".join(f"{line}\n" for line in kept), faulty


def _first_choices(line: str) -> str:
    """With `(a)` for each `EITHER(a, b)`."""
    while match := re.search(r"EITHER\(", line):
        depth, comma, at = 1, 0, match.end()
        while depth:
            depth += (line[at] == "(") - (line[at] == ")")
            comma = at if line[at] == "," and depth == 1 else comma
            at += 1
        first = line[match.end() : comma]
        line = line[: match.start()] + (f"({first})" if " " in first else first) + line[at:]
    return line


def prepare(case: str, folder: Path) -> tuple[list[str], set[int]]:
    """Writes the case's files. Gives the arguments that select it, and its faulty lines."""
    stem, name = case.split("/")
    catalogue = yaml.safe_load((GALLERY / f"{stem}.yaml").read_text())
    [own] = [one for one in catalogue["cases"] if one["name"] == name]
    source = own.get("source") or catalogue["source"]
    for file in (GALLERY / f"{stem}.yaml", *GALLERY.glob(f"{stem}.py")):
        shutil.copy(file, folder)
    original = (GALLERY / source).read_text()
    for stage in own.get("stages", ()):  # those that are not given the switch stay correct
        if "FAULT" not in stage.get("defines", {}) and "FAULT" not in catalogue.get("defines", {}):
            switch = rf"(void {stage['kernel']}\(.*?)#ifdef FAULT\n.*?#else\n(.*?)#endif\n"
            original = re.sub(switch, r"\1\2", original, count=1, flags=re.DOTALL)
    text, faulty = without_switch(original)
    (folder / source).write_text(text)
    return [str(folder / f"{stem}.yaml"), "-k", f"{case}[*", "--set", "fault=true"], faulty


def mismatches() -> Iterator[str]:
    for file in sorted(GALLERY.glob("*.yaml")):
        catalogue = yaml.safe_load(file.read_text())
        for case in catalogue["cases"]:
            if "kind:mismatch" in (case.get("tags") or catalogue["tags"]):
                yield f"{file.stem}/{case['name']}"


def measure(case: str) -> tuple[int | None, float, float]:
    """The rank of the first faulty line, the seconds, and how often a random order would do."""
    if case in NOT_IN_THE_SOURCE:
        print(f"{case}: no faulty line, counted as a miss")
        return None, 0.0, 0.0
    with tempfile.TemporaryDirectory() as folder:
        arguments, faulty = prepare(case, Path(folder))
        report = Path(folder) / "report.json"
        command = [sys.executable, "-m", "kharness", "locate", *arguments, "--json", str(report)]
        caches = dict.fromkeys(CACHES, folder)
        start = time.perf_counter()
        subprocess.run(
            [*command, "-j", "2"], env=os.environ | caches, stdout=subprocess.DEVNULL, check=False
        )
        seconds = time.perf_counter() - start
        [failure] = json.loads(report.read_text())["failures"]
    suspects, lines = failure["suspects"], failure["lines"]
    ranks = [rank for rank, one in enumerate(suspects, 1) if one["line"] in faulty]
    drawn = min(FIRST, lines)
    innocent = sum(place["line"] not in faulty for place in failure["searched"])
    chance = 1 - comb(innocent, drawn) / comb(lines, drawn)
    facts = [f"rank {ranks[0] if ranks else '-'} of {lines} lines", f"{seconds:.1f} s"]
    facts.append("stands out" if failure["stands_out"] else "nothing stands out")
    if any(one["suggestion"] for one in suspects):
        facts.append("with a suggestion")
    print(f"{case}: {', '.join(facts)}", flush=True)
    return min(ranks, default=None), seconds, chance


def main(cases: list[str]) -> None:
    ranks, seconds, chances = zip(*map(measure, cases or mismatches()), strict=True)
    for most in (1, FIRST):
        hits = sum(rank is not None and rank <= most for rank in ranks)
        print(f"in the first {most}: {hits} of {len(ranks)} ({hits / len(ranks):.0%})")
    print(
        f"a random order of the lines in use, in the first {FIRST}: {statistics.mean(chances):.0%}"
    )
    print(f"median {statistics.median(filter(None, seconds)):.1f} s, longest {max(seconds):.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
