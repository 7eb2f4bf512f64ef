"""Joins variants of one OpenCL source into one program, which compiles several times faster.

Each variant gets its own suffix on every file-scope name, and every macro is restored after it,
so that no variant can build on what another declared.
"""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache

from kharness.languages.lexer import blank_comments
from kharness.languages.opencl.outline import Outline, is_plain, outline, reachable
from kharness.languages.program import Program

SUFFIX = re.compile(r"_kh\d+_")
_KERNEL = re.compile(r"\b(?:__)?kernel\s+(?:__attribute__\s*\(\([^;{}]*?\)\)\s*)*void\s+(\w+)\s*\(")
# A compiler that ignored push_macro would let macros leak without a word.
_SELF_TEST = """\
#define KHARNESS_PROBE
#pragma push_macro("KHARNESS_PROBE")
#undef KHARNESS_PROBE
#pragma pop_macro("KHARNESS_PROBE")
#ifndef KHARNESS_PROBE
#error push_macro is not supported
#endif
"""


def batch_key(program: Program, entry: str) -> Hashable | None:
    """Programs with equal keys can be joined. None: this one must be built alone."""
    found = _outline(program)
    if found is None or entry not in found.names:
        return None
    if any(option.startswith(("-D", "-U", "-include")) for option in program.options):
        return None
    if not all(is_plain(define.value) for define in program.defines):
        return None
    values = {define.name: f"{define.head} {define.value}" for define in program.defines}
    deciding = sorted(values[name] for name in reachable(found.pragma_inputs, values))
    return program.unit.text, program.options, tuple(deciding)


def join(members: Sequence[tuple[Program, str]]) -> tuple[str, list[str]]:
    """One source for programs of one batch key, and each member's entry point in it."""
    parts, entries = [_SELF_TEST], []
    for number, (program, entry) in enumerate(members):
        found = _outline(program)
        assert found is not None
        suffix = f"_kh{number}_"
        macros = dict.fromkeys([*found.macros, *found.names, *(d.name for d in program.defines)])
        parts += [f'#pragma push_macro("{name}")\n' for name in macros]
        parts += [
            f"#ifdef {name}\n#error {name} is a macro\n#endif\n#define {name} {name}{suffix}\n"
            for name in found.names
        ]
        parts += [program.header, _only_entry(program.unit.text, entry), "\n"]
        parts += [f'#undef {name}\n#pragma pop_macro("{name}")\n' for name in macros]
        entries.append(entry + suffix)
    return "".join(parts), entries


def _outline(program: Program) -> Outline | None:
    return outline(program.unit.text, frozenset(define.name for define in program.defines))


@lru_cache(64)
def _only_entry(text: str, entry: str) -> str:
    """Mark the other kernels inline: the compiler checks them, but generates no code for them."""
    for match in reversed(list(_KERNEL.finditer(blank_comments(text)))):
        if match[1] != entry:
            text = f"{text[: match.start()]}__inline__ {text[match.start() :]}"
    return text
