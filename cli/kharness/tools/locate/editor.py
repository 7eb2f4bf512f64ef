"""Applies edits to variants, in a form that is quick to build and to judge."""

from dataclasses import replace
from functools import lru_cache

from kharness.catalogue.variant import Stage, Variant
from kharness.languages.lexer import blank_comments, macro_bodies, tokens, words_of
from kharness.languages.macro_reach import macro_words, passed_through
from kharness.languages.program import Program, Unit
from kharness.tools.mutate.mutants import Mutant


def edited(variant: Variant, mutant: Mutant | None, slim: bool) -> Variant:
    """`slim` leaves out other kernels, comments and the macros to which nothing leads.

    In a library those are most of the text, which is scanned and compiled anew for every edit.
    What is idle is a guess, so the caller must see that the failure is still the same.
    """
    stages = (replace(stage, program=_edited(stage, mutant, slim)) for stage in variant.stages)
    return replace(variant, stages=tuple(stages), xfail=())


def _edited(stage: Stage, mutant: Mutant | None, slim: bool) -> Program:
    program = stage.program
    unit, idle = _needed(program, stage.kernel) if slim else (program.unit, frozenset[int]())
    texts = [unit.text, mutant.applied_to(unit).text if mutant else unit.text]
    before, after = (_slimmed(text, idle) if slim else text for text in texts)
    return replace(program, unit=replace(unit, text=after, edited_from=before))


@lru_cache(4)
def _slimmed(text: str, idle: frozenset[int]) -> str:
    lines = enumerate(blank_comments(text).split("\n"))
    return "\n".join("" if at in idle else line.rstrip() for at, line in lines)


@lru_cache(16)
def _needed(program: Program, entry: str) -> tuple[Unit, frozenset[int]]:
    """The unit without other kernels, and the indices of the lines that define idle macros."""
    unit = program.language.isolated(program.unit, entry, program.macros)
    found = list(tokens(unit.text))
    code = [token.rest or token.text for token in found if token.text != "#define"]
    words = words_of(" ".join([*code, *program.macros, *program.macros.values()]))
    needed = passed_through(words, macro_words(macro_bodies(found), known=()))
    idle: set[int] = set()
    line, offset = 0, 0
    for token in found:
        if token.text == "#define" and token.macro not in needed:
            line, offset = line + unit.text.count("\n", offset, token.start), token.start
            idle.update(range(line, line + unit.text.count("\n", token.start, token.end) + 1))
    return unit, frozenset(idle)
