"""Finds macros under which a kernel is compiled in and no `#error` is reached."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from kharness.core.errors import InputError
from kharness.languages.entries import Guards, Placed
from kharness.languages.lexer import (
    FROM_DRIVER,
    IDENTIFIER,
    Words,
    is_bracketed,
    names_in,
    outer,
    reachable,
    split,
    words_of,
)
from kharness.tools.init.conditions import Conditions, body_of
from kharness.tools.init.expansion import Expansion

_MAX_TRIES = 2000  # for one clause
_MAX_STEPS = 64
_SPLICER_ERROR = re.compile(r"not found; add its folder|cannot tell which file|includes itself")

Values = dict[str, str]


class Need(NamedTuple):
    """A clause that has to hold at a line."""

    line: int
    clause: str


class Solver:
    """In `values`, a macro that need only be defined has its own name, so that it stays visible.

    A number there is a first try, which a later need may change.
    """

    def __init__(self, conditions: Conditions, fixed: Mapping[str, str]) -> None:
        self.conditions, self.fixed = conditions, fixed
        self.values: Values = {}
        self.reasons: dict[str, str] = {}
        """For each macro that was one choice of several, what it was chosen for."""
        self.needs: list[Need] = []
        self._directives = conditions.deciding_text()

    def require(self, offset: int, guards: Guards) -> list[Need]:
        """Compile the code at an offset in, if that can be done."""
        needs = self._needs(offset, guards)
        self.needs += needs
        self.solve()
        return needs

    def solve(self) -> None:
        for _ in range(_MAX_STEPS):
            self.state = Expansion(self._directives, {**self.fixed, **self.values})
            failing = [need for need in self.needs if not self._holds(need, {})]
            if not (self._meet_each(failing) or self._avoid_an_error()):
                return

    def provide(self, name: str) -> bool:
        """Switch on one of the source's own definitions of a macro.

        The one with the fewest unmet conditions is the plainest, as a scalar is beside its vectors.
        """
        found = [self._needs_of(one) for one in self.conditions.definitions.get(name, ())]
        found.sort(key=lambda needs: sum(not self._holds(need, {}) for need in needs))
        is_done = any(self._adopt(needs, f"defines {name}") for needs in found)
        if is_done:
            self.solve()
        return is_done

    def meets(self, needs: Sequence[Need]) -> bool:
        return all(self._holds(need, {}) for need in needs)

    def is_forced(self, name: str, needs: Sequence[Need]) -> bool:
        """Whether the needs leave a macro only the value that it has."""
        own = [need for need in needs if name in self._names(need.clause)]
        value = int(self.values[name])
        others = {*self._numbers([need.clause for need in own]), str(value + 1), str(2 * value)}
        others.discard(str(value))
        return not any(all(self._holds(need, {name: one}) for need in own) for one in others)

    def _needs(self, offset: int, guards: Guards) -> list[Need]:
        line = self.conditions.unit.text.count("\n", 0, offset) + 1
        found = (one for level in guards for text in level for one in _clauses(words_of(text)))
        guarding = {f"!defined{name}" for name in self.conditions.defaults}
        return [Need(line, one) for one in found if re.sub(r"[\s()]", "", one) not in guarding]

    def _needs_of(self, placed: Placed) -> list[Need]:
        return self._needs(placed.token.start, placed.guards)

    def _holds(self, need: Need, more: Values) -> bool:
        return self.state.holds_at(need.line, need.clause, more)

    def _meet_each(self, failing: Sequence[Need]) -> bool:
        """Whether anything changed."""
        if any(map(self._meet_by_a_definition, failing)):
            return True
        more: Values = {}
        for need in failing:
            more = self._met([need], more) or more
        self.values |= more
        return bool(more)

    def _meet_by_a_definition(self, need: Need) -> bool:
        """A macro that the source derives from others is set through those."""
        names = [n for n in IDENTIFIER.findall(need.clause) if n not in self.conditions.defaults]
        return any(
            self._holds(need, {name: body_of(one.token) or "1"})
            and self._adopt(self._needs_of(one), f"defines {name}")
            for name in names
            for one in self.conditions.definitions.get(name, ())
        )

    def _avoid_an_error(self) -> bool:
        for line, message in self.state.errors:
            error = self._error_at(line, message)
            for level in reversed(error.guards) if error else ():
                for condition in level:
                    needs = [Need(line, one) for one in _clauses(words_of(condition), True)]
                    if self._adopt(needs, "avoids an #error"):
                        return True
        return False

    def _adopt(self, needs: list[Need], reason: str) -> bool:
        """Take on further needs, if other values meet them."""
        if set(needs) <= set(self.needs) or not (more := self._met(needs, {})):
            return False
        self.needs += needs
        derived = self.conditions.bodies.keys() - self.conditions.defaults.keys()
        self.values |= {name: value for name, value in more.items() if name not in derived}
        self.reasons |= dict.fromkeys(more, reason)
        return True

    def _met(self, needs: Iterable[Need], start: Values) -> Values | None:
        """`start` and the fewest further values for each need in turn, spoiling none that holds."""
        more, kept = dict(start), [need for need in self.needs if self._holds(need, start)]
        for need in needs:
            kept.append(need)
            names = self._free(need)
            affected = [need, *(one for one in kept if self._names(one.clause) & set(names))]
            numbers = self._numbers([one.clause for one in affected])
            choices = {n: numbers if self._takes_a_number(n, need) else [n] for n in names}
            tries = (more | one for one in islice(_assignments(choices), _MAX_TRIES))
            found = next((t for t in tries if all(self._holds(one, t) for one in affected)), None)
            if found is None:
                return None
            more = found
        return more

    def _names(self, clause: str) -> set[str]:
        bodies, names = self.conditions.bodies, names_in([clause])
        return names | names_in(bodies[name] for name in reachable(names, bodies))

    def _free(self, need: Need) -> list[str]:
        """The names that the host may set, as they are written, with the driver's own last."""
        defined, given = self.state.defined_at(need.line), names_in(self.fixed)
        written = IDENTIFIER.findall(need.clause)
        names = [
            name
            for name in dict.fromkeys([*written, *sorted(self._names(need.clause))])
            if name not in defined or name in self.values or name in self.conditions.defaults
            if name != "defined" and name not in given
            if name in written or name in self.conditions.written
        ]
        return sorted(names, key=lambda name: bool(FROM_DRIVER.fullmatch(name)))

    def _takes_a_number(self, name: str, need: Need) -> bool:
        return name in self.conditions.evaluated or name not in names_in([need.clause])

    def _numbers(self, clauses: Sequence[str]) -> list[str]:
        numbers = self.conditions.numbers_in(clauses)
        near = [n + step for step in (1, -1) for n in numbers]
        positive = [n for n in (*numbers, *near, 1, 2) if n > 0]
        return list(dict.fromkeys(map(str, [*positive, 0, -1, *(-n for n in numbers)])))

    def _error_at(self, line: int, message: str) -> Placed | None:
        unit = self.conditions.unit
        if _SPLICER_ERROR.search(message):
            advice = message.replace("to includes", "with -I")
            raise InputError(advice.replace("define it", "give it with -D"), unit.origins[line - 1])
        errors = (one for one in self.conditions.tokens if one.token.text == "#error")
        return next(
            (e for e in errors if unit.text.count("\n", 0, e.token.start) + 1 == line), None
        )


def _clauses(words: Words, negated: bool = False) -> Iterator[str]:
    """Conditions that all hold exactly if this one does, each as small as can be."""
    parts = list(split(words, "||" if negated else "&&"))
    is_looser = "?" in outer(words) or (not negated and "||" in outer(words))
    if len(parts) > 1 and not is_looser:
        for part in parts:
            yield from _clauses(part, negated)
    elif is_bracketed(words):
        yield from _clauses(words[1:-1], negated)
    elif list(words[:1]) == ["!"] and is_bracketed(words[1:]):
        yield from _clauses(words[1:], not negated)
    else:
        yield f"!({' '.join(words)})" if negated else " ".join(words)


def _assignments(choices: Mapping[str, Sequence[str]]) -> Iterator[Values]:
    for count in range(len(choices) + 1):
        for names in combinations(choices, count):
            for values in product(*(choices[name] for name in names)):
                yield dict(zip(names, values, strict=True))
