"""Which of `read_image*` and `write_image*` a kernel applies to each image, through its helpers.

It reads expanded code. An image is never a variable, so it reaches a built-in only as the
parameter of one function after another.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple

from kharness.languages.lexer import Words, enclosed, is_bracketed, nesting, split, without_calls

ACCESS = re.compile(r"(?:read|write)_image(f|h|i|ui)")
LINEAR = "CLK_FILTER_LINEAR"

_HEADED = ("if", "for", "while", "switch")
_ANNOTATIONS = ("_Pragma", "__attribute__", "__attribute", "__declspec")
_UNEVALUATED = ("sizeof", "vec_step", "typeof", "__typeof", "__typeof__", "_Generic")
_JUMPS = ("return", "break", "continue", "goto")
_SHORT_CIRCUITS = ("?", "&&", "||")


class Use(NamedTuple):
    image: str
    """A parameter of the kernel."""
    function: str
    sampler: str
    """A parameter of the kernel, LINEAR for a linear sampler of the source's own, or empty."""
    always: bool
    """Whether it runs whenever the kernel does."""


class _Function(NamedTuple):
    parameters: list[str]
    body: Words


def image_uses(definitions: Iterable[Words], entry: str) -> list[Use]:
    """`definitions` are the items at file scope."""
    return _Source(definitions).uses(entry)


class _Source:
    def __init__(self, definitions: Iterable[Words]) -> None:
        self._functions: dict[str, list[_Function]] = defaultdict(list)
        self._samplers: dict[str, str] = {}
        self._found: dict[tuple[str, int], list[Use]] = {}
        for words in definitions:
            if words and words[-1] == "}" and "(" in words:
                opening = words.index("{")
                head = reduce(without_calls, _ANNOTATIONS, words[:opening])
                if "(" in head:
                    at = head.index("(")
                    parameters = [part[-1] for part in split(enclosed(head, at), ",")]
                    self._functions[head[at - 1]].append(_Function(parameters, words[opening:]))
            else:
                self._samplers |= _samplers_in_scope(words, len(words), self._samplers)

    def uses(self, name: str) -> list[Use]:
        return [
            use for number in range(len(self._functions[name])) for use in self._of(name, number)
        ]

    def _of(self, name: str, number: int) -> list[Use]:
        """In terms of the function's own parameters. `number` picks one of its overloads."""
        if (name, number) not in self._found:
            self._found[name, number] = []  # should it call itself
            function = self._functions[name][number]
            self._found[name, number] = list(self._scan(function))
        return self._found[name, number]

    def _scan(self, function: _Function) -> Iterator[Use]:
        body, spans = function.body, None
        for at, word in enumerate(body[:-1]):
            if body[at + 1] != "(" or not (ACCESS.fullmatch(word) or word in self._functions):
                continue
            given = [_bare(argument) for argument in split(enclosed(body, at + 1), ",")]
            for image, called, sampler, always in self._reached(word, given):
                if len(image) == 1 and image[0] in function.parameters:
                    spans = list(_conditional_spans(body)) if spans is None else spans
                    is_sure = always and not any(at in span for span in spans)
                    yield Use(image[0], called, self._sampler(sampler, function, at), is_sure)

    def _reached(self, name: str, given: list[Words]) -> Iterator[tuple[Words, str, Words, bool]]:
        """The uses that one call leads to, with the caller's words for image and sampler."""
        if ACCESS.fullmatch(name):
            has_sampler = name.startswith("read") and len(given) > 2
            yield given[0], name, given[1] if has_sampler else [], True
            return
        overloads = self._functions[name]
        for number, callee in enumerate(overloads):
            if len(callee.parameters) == len(given):
                passed = dict(zip(callee.parameters, given, strict=True))
                for use in self._of(name, number):
                    sampler = passed.get(use.sampler, [use.sampler])
                    yield (
                        passed[use.image],
                        use.function,
                        sampler,
                        use.always and len(overloads) == 1,
                    )

    def _sampler(self, words: Words, function: _Function, at: int) -> str:
        outer = self._samplers | {name: name for name in function.parameters}
        return _sampler_of(words, _samplers_in_scope(function.body, at, outer))


def _bare(words: Words) -> Words:
    """Without the brackets that a macro puts round an argument."""
    while len(words) > 2 and is_bracketed(words):
        words = words[1:-1]
    return words


def _sampler_of(words: Words, known: Mapping[str, str]) -> str:
    if len(words) == 1 and words[0] in known:
        return known[words[0]]
    return LINEAR if LINEAR in words and "?" not in words else ""


def _samplers_in_scope(words: Words, end: int, outer: Mapping[str, str]) -> dict[str, str]:
    scopes = [dict(outer)]
    for at, word in enumerate(words[:end]):
        if word == "{":
            scopes.append(dict(scopes[-1]))
        elif word == "}":
            scopes.pop()
        elif word == "sampler_t":
            for part in split(words[at : _statement_end(words, at) - 1], ","):
                if "=" in part:
                    name, _, *value = part[part.index("=") - 1 :]
                    scopes[-1][name] = _sampler_of(value, scopes[-1])
    return scopes[-1]


def _conditional_spans(body: Words) -> Iterator[range]:
    """The stretches of a function that may not run although it is called."""
    for at, word in enumerate(body):
        if word in _HEADED:
            start = _after_brackets(body, at + 1)
            yield range(at if word == "for" else start, _statement_end(body, start))
        elif word in _UNEVALUATED:
            yield range(at, _expression_end(body, at + 2))
        elif word == "else":
            yield range(at, _statement_end(body, at + 1))
        elif word in _JUMPS:
            yield range(_statement_end(body, at), len(body))
        elif word in _SHORT_CIRCUITS:
            yield range(at, _expression_end(body, at))


def _after_brackets(words: Words, opening: int) -> int:
    return opening + len(enclosed(words, opening)) + 2


def _expression_end(words: Words, start: int) -> int:
    """The index of the semicolon, or of the bracket that closes round `start`."""
    depth = 0
    for at in range(start, len(words)):
        depth += nesting(words[at])
        if depth < 0 or (not depth and words[at] == ";"):
            return at
    return len(words)


def _statement_end(words: Words, start: int) -> int:
    """The index after the statement that starts here."""
    first = words[start] if start < len(words) else ";"
    if first == "{":
        return _after_brackets(words, start)
    if first == "do":
        return _statement_end(words, _statement_end(words, start + 1))
    if first in (*_ANNOTATIONS, *_HEADED):
        end = _statement_end(words, _after_brackets(words, start + 1))
        if first == "if" and "else" in words[end : end + 1]:
            return _statement_end(words, end + 1)
        return end
    return _expression_end(words, start) + 1
