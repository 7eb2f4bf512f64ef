"""Joins variants of one OpenCL source into one program, which compiles several times faster.

Each variant gets its own suffix on every file-scope name, and every macro is restored after it,
so that no variant can build on what another declared. The batch fails to build, and its variants
are built alone, if the compiler has a use of its own for one of those names.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache

from kharness.languages.entries import entries
from kharness.languages.lexer import replaced
from kharness.languages.opencl.outline import Outline, outline
from kharness.languages.program import Program, error_lines

SUFFIX = re.compile(r"_kh\d+_")

_MEMBER = "// kharness: the next member\n"
_ONLY_CALLED = "__inline__ __attribute__((__always_inline__)) "
_NUMBER = re.compile(r"[-+]?\.?\d[\w.]*")
# A compiler that ignored push_macro would let macros leak without a word. And an attribute that
# shares its name with a function would be renamed, and then ignored.
_SAFEGUARDS = """\
#define KHARNESS_PROBE
#pragma push_macro("KHARNESS_PROBE")
#undef KHARNESS_PROBE
#pragma pop_macro("KHARNESS_PROBE")
#ifndef KHARNESS_PROBE
#error push_macro is not supported
#endif
#pragma clang diagnostic error "-Wunknown-attributes"
"""


def batch_key(program: Program, entry: str) -> Hashable | None:
    """Programs with equal keys can be joined. None: this one must be built alone."""
    found = _outline(program)
    if found is None or entry not in found.names:
        return None
    if any(option.startswith(("-D", "-U")) or "++" in option for option in program.options):
        return None
    deciding = sorted(d[:2] for d in program.defines if d.name in found.pragma_inputs)
    return program.unit.edited_from or program.unit.text, program.options, tuple(deciding)


def suffix(number: int) -> str:
    return f"_kh{number}_"


def join(members: Mapping[Program, Collection[str]], lean: bool) -> str:
    """One source for programs of one batch key, each with the entry points that it is for.

    In a `lean` one the other kernels have code only where they are called, which may hide errors.
    """
    parts = [_SAFEGUARDS]
    declared: set[str] = set()
    for number, (program, wanted) in enumerate(members.items()):
        found = _outline(program)
        assert found is not None
        declared.update(found.names)
        macros = [*found.macros, *found.names]
        parts += [_MEMBER, *(f'#pragma push_macro("{name}")\n' for name in macros)]
        parts += [f"#define {name} {name}{suffix(number)}\n" for name in found.names]
        text = _lean(program.unit.text, frozenset(wanted)) if lean else program.unit.text
        parts += [program.header, text, "\n"]
        parts += [f'#undef {name}\n#pragma pop_macro("{name}")\n' for name in macros]
    return "".join([*parts, *map(_claim, sorted(declared))])


def at_fault(members: Mapping[Program, Collection[str]], log: str) -> set[Program]:
    """The members in whose text the log of their joint build has an error."""
    text = join(members, lean=False)
    starts = [text.count("\n", 0, match.start()) for match in re.finditer(_MEMBER, text)]
    programs = list(members)
    places = (bisect_left(starts, line) - 1 for line in error_lines(log))
    return {programs[at] for at in places if 0 <= at < len(programs)}


def _claim(name: str) -> str:
    """Fails if the name is a keyword, or a macro, type, constant or function of the compiler."""
    return (
        f"#if defined({name}) || __has_builtin({name})\n#error {name} is taken\n#endif\n"
        f"typedef struct {name} {{ int unused; }} {name};\n"
    )


def _outline(program: Program) -> Outline | None:
    """Numbers are all alike to it, so that a sweep of sizes is scanned once."""
    given = (
        (d.name, "0" if _NUMBER.fullmatch(d.value) else f"{d.head[len(d.name) :]} {d.value}")
        for d in program.defines
    )
    return outline(program.unit.edited_from or program.unit.text, frozenset(given))


@lru_cache(64)
def _lean(text: str, wanted: frozenset[str]) -> str:
    spare = (entry for entry in entries(text) if entry.name not in wanted)
    return replaced(text, ((entry.start, entry.start, _ONLY_CALLED) for entry in spare))
