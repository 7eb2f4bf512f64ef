"""The command line's -D and -U that change nothing in a selection, as a misspelt one does not."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from kharness.catalogue.build_flags import macro_name
from kharness.core.errors import InputError
from kharness.languages.lexer import names_in
from kharness.languages.program import Program

if TYPE_CHECKING:
    from kharness.catalogue.selection import Choice


def idle_flags(choices: list["Choice"]) -> list[str]:
    """A warning for each. The choices all have the same flags."""
    macros = choices[0].case.flags.macros if choices else ()
    defined = {macro_name(head) for head, value in macros if value is not None}
    removed = {head for head, value in macros if value is None}
    seen: set[str] = set()
    for choice in choices:
        if not (defined or removed):
            break
        try:
            for program in _programs(choice):
                defined -= names_in(program.macros.values())
                if program.unit.text not in seen:
                    seen.add(program.unit.text)
                    defined -= names_in([program.unit.text])
            if defined or removed:
                own = set(_catalogues_macros(choice))
                defined, removed = defined - own, removed - own
        except InputError:  # the run says what is wrong
            return []
    return [
        *(f"-D {name}: no selected case or source names this macro" for name in sorted(defined)),
        *(
            f"-U{name} has no effect, as no selected case defines it; to remove a macro of the "
            f"compiler's, write prelude: '#undef {name}'"
            for name in sorted(removed)
        ),
    ]


def _programs(choice: "Choice") -> list[Program]:
    return [stage.program for stage in choice.variant().stages]


def _catalogues_macros(choice: "Choice") -> Iterator[str]:
    case = replace(choice.case, flags=replace(choice.case.flags, macros=()))
    for program in _programs(replace(choice, case=case, allowance=None)):
        yield from map(macro_name, program.macros)
