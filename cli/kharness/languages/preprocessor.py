"""The one preprocessor, a wrapper of pcpp. No build that gives a verdict gets its output."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import pcpp
from pcpp.evaluator import Value, p_expression_binop

from kharness.core.budget import spend
from kharness.languages.lexer import (
    CONDITIONALS,
    FROM_DRIVER,
    NUMBER,
    blank_comments,
    names_in,
    tokens,
)
from kharness.languages.program import Program

_VERSIONS = (0, *range(100, 470, 10))  # the values worth telling apart; any other is taken for 1
# pcpp would raise an IndexError. The real compiler reports these.
_NO_OPERAND = re.compile(r"^ ?# ?(ifdef|ifndef|define|undef) ?$", re.MULTILINE)
_ANSWER = re.compile(r"kharness_macro (\w+) is (\d+)")
_WIDTH = 64  # bits of a number in `#if`


class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, defines: Mapping[str, str]) -> None:
        """`defines` maps each macro's head to its value."""
        super().__init__()
        self.errors: list[tuple[int, str]] = []
        """The line and the text of each `#error` that was reached."""
        for rule in self.evaluator.parser.productions:
            if "CPP_LSHIFT" in str(rule):
                rule.callable = _shift_left
        for head, value in defines.items():
            self.define(f"{head} {value}")

    def expand(self, text: str) -> Iterator[tuple[str, set[int]]]:
        """Each word of the expanded text, with the lines that had a part in it."""
        lines_of = cache(lambda macro: {getattr(part, "written_on", 0) for part in macro.value})
        for token in self._expanded(text):
            macros = filter(None, map(self.macros.get, set(getattr(token, "expanded_from", ()))))
            own = {token.lineno, getattr(token, "written_on", 0)}
            yield str(token.value), own.union(*map(lines_of, macros))

    def words_in(self, text: str) -> list[str]:
        """The same words without their lines."""
        return [str(token.value) for token in self._expanded(text)]

    def _expanded(self, text: str) -> Iterator[Any]:
        # pcpp splits lines at form feeds and the like, so only plain spaces go in.
        text = re.sub(r"[^\S\n]+", " ", blank_comments(text))
        self.parse(_NO_OPERAND.sub(r"\g<0> kharness_no_operand", text))
        return (token for token in iter(self.token, None) if token.type not in self.t_WS)

    def substitute(self, operands: str) -> str:
        """A directive's operands with the macros replaced."""
        return "".join(str(token.value) for token in self.expand_macros(self.tokenize(operands)))

    def holds(self, conditions: Iterable[str], more: Mapping[str, str]) -> bool:
        """Whether `#if` conditions hold now, given more macros."""
        for name, value in more.items():
            self.define(f"{name} {value}")
        try:
            return all(self.evalexpr(self.tokenize(one))[0] for one in conditions)
        finally:
            for name in more:
                self.undef(name)

    def on_error(self, file: str, line: int, message: str) -> None:
        """Faults in the source are for the real compiler to report."""

    def on_directive_unknown(self, directive: Any, operands: Any, *context: Any) -> bool:
        if directive.value == "error":
            self.errors.append((directive.lineno, "".join(str(t.value) for t in operands)))
        return True

    def group_lines(self, text: str, source: str) -> Iterator[list[Any]]:
        for line in super().group_lines(text, source):
            for token in line:
                token.written_on = token.lineno  # expansion overwrites lineno
            yield _with_whole_numbers(line)

    def tokenize(self, text: str) -> list[Any]:
        spend(10 + 2 * len(text))
        return _with_whole_numbers(super().tokenize(text))

    def expand_macros(self, tokens: list[Any], *context: Any, **named: Any) -> Any:
        expanded = super().expand_macros(tokens, *context, **named)
        spend(10 + sum(3 + len(getattr(token, "expanded_from", ())) // 8 for token in expanded))
        return expanded

    def macro_expand_args(self, macro: Any, args: Any) -> list[Any]:
        replaced = super().macro_expand_args(macro, args)
        spend(sum(5 + len(str(token.value)) // 32 for token in replaced))
        return _with_whole_numbers(replaced)


def _shift_left(parts: Any) -> None:
    """pcpp makes the whole number before it cuts it down: gigabytes, for `1 << 99999999999`."""
    if isinstance(parts[3], Value) and int(parts[3]) > _WIDTH:
        parts[3] = Value(_WIDTH)
    p_expression_binop(parts)


def _with_whole_numbers(found: list[Any]) -> list[Any]:
    """pcpp takes `16f` or `2D` for two tokens, and would paste or expand one of them alone."""
    whole: list[Any] = []
    for token in found:
        joined = f"{whole[-1].value}{token.value}" if whole else ""
        if NUMBER.fullmatch(joined) and token.value not in ("+", "-"):
            whole[-1] = copy.copy(whole[-1])
            whole[-1].value = joined
        else:
            whole.append(token)
    return whole


def driver_macros(program: Program, log_of: Callable[[Program], str]) -> dict[str, str]:
    """Of the macros that the source tests, those that the compiler defines by itself."""
    found = [token for token in tokens(program.unit.text) if token.is_directive]
    tested = names_in(t.operands for t in found if t.text in (*CONDITIONALS, "#define"))
    tested |= names_in(define.value for define in program.defines)
    return defined_among(filter(FROM_DRIVER.fullmatch, tested - {"__VA_ARGS__"}), program, log_of)


def defined_among(
    names: Iterable[str], program: Program, log_of: Callable[[Program], str]
) -> dict[str, str]:
    """`log_of` compiles a program. Each defined name stops it with an #error giving the value."""
    waiting = sorted(names)
    macros: dict[str, str] = {}
    while waiting:
        text = "".join(map(_question, waiting)) + "#error kharness_end\n"
        log = log_of(replace(program, unit=replace(program.unit, text=text), defines=()))
        macros |= (answers := dict(_ANSWER.findall(log)))
        if "kharness_end" in log or not answers:
            break
        waiting = [name for name in waiting if name > max(answers)]  # it gave up after some errors
    return macros


def _question(name: str) -> str:
    answer = f"#error kharness_macro {name} is"
    branches = "".join(f"#elif {name} + 0 == {value}\n{answer} {value}\n" for value in _VERSIONS)
    return f"#if !defined({name})\n{branches}#else\n{answer} 1\n#endif\n"
