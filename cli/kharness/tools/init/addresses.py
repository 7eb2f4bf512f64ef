"""Follows a whole number through expanded code, to see whether it moves a pointer unscaled."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from kharness.languages.lexer import Words, enclosed, nesting, outer, split
from kharness.tools.init.flow import Function
from kharness.tools.init.macros import BUILTIN_TYPE

_ADDING = ("=", "+=")
_SCALING = ("*=", "/=", "%=", "<<=", ">>=")
_NO_SUM = {"<<", ">>", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", ","}


class Carriers:
    """The variables that an argument's value goes into, told apart by name alone.

    A value is *plain* while it is only added to. A stride may also be multiplied once, by an index.
    """

    def __init__(
        self, name: str, is_stride: bool, code: Words, functions: Mapping[str, Function]
    ) -> None:
        self._is_plain = {name: True}
        self._strides = {name} if is_stride else set()
        assignments = list(_assignments(code, functions))
        before = None
        while before != (self._is_plain, self._strides):
            before = dict(self._is_plain), set(self._strides)
            for target, operator, value in assignments:
                self._assign(target, operator, value)

    def _assign(self, target: str, operator: str, value: Words) -> None:
        found = self.uses_in(value)
        if found or (operator in _SCALING and target in self._is_plain):
            is_plain = all(found) and operator in _ADDING
            self._is_plain[target] = self._is_plain.get(target, True) and is_plain
        if len(names := outer(value)) == 1 and names[0] in self._strides:
            self._strides.add(target)

    def uses_in(self, expression: Words) -> list[bool]:
        """For each time that the value has a part in an expression, whether it is plain."""
        words = _simplified(expression)
        is_sum = not _NO_SUM & set(outer(words))
        signed = [part for word in words for part in (["+", "-"] if word == "-" else [word])]
        terms = split(signed, "+")
        return [is_sum and one for term in terms for one in self._uses_in_term(term)]

    def _uses_in_term(self, term: Words) -> Iterator[bool]:
        own = outer(term)
        is_alone = not {"-", "*", "/", "%"} & set(own)
        is_constant = "sizeof" in term or any(word[0].isdigit() for word in own)
        is_by_index = not ({"/", "%"} & set(own) or is_constant)
        at = 0
        while at < len(term):
            word = term[at]
            inside = enclosed(term, at) if nesting(word) > 0 else None
            if word in self._is_plain:
                yield self._is_plain[word] and (is_alone or (is_by_index and word in self._strides))
            elif word == "(" and inside:  # what stands in [] only chooses a value
                is_call = at > 0 and term[at - 1].isidentifier()
                yield from (one and is_alone and not is_call for one in self.uses_in(inside))
            at += 1 if inside is None else len(inside) + 2


def _assignments(
    code: Words, functions: Mapping[str, Function]
) -> Iterator[tuple[str, str, Words]]:
    """Target, operator and value. A call assigns to the function's parameters."""
    for at, (name, word) in enumerate(pairwise(code), 1):
        if word in (*_ADDING, "-=", *_SCALING) and name.isidentifier():
            end = at + 1
            while end < len(code) and code[end] not in (",", ";") and nesting(code[end]) >= 0:
                end += len(enclosed(code, end)) + 2 if nesting(code[end]) else 1
            yield name, word, code[at + 1 : end]
        elif word == "(" and name in functions:
            arguments = split(enclosed(code, at), ",")
            for parameter, value in zip(functions[name].parameters, arguments, strict=False):
                yield parameter, "=", value


def _simplified(expression: Words) -> Words:
    """With operators for `mad24` and `mul24`, and no brackets round a single word."""
    words = list(expression)
    for at in reversed(range(len(words))):
        if words[at] in ("mad24", "mul24"):
            inside = enclosed(words, at + 1)
            parts = [_grouped(part) for part in split(inside, ",")]
            signed = zip(("+", "*", "+"), parts, strict=False)
            spelt = [word for sign, part in signed for word in (sign, *part)]
            words[at : at + len(inside) + 3] = _grouped(spelt)
        elif words[at] == "(" and not (at and words[at - 1].isidentifier()):
            inside = enclosed(words, at)
            words[at : at + len(inside) + 2] = _grouped(inside)
    return words


def _grouped(words: Words) -> Words:
    """A type keeps its brackets, or a cast would look like a call."""
    is_single = len(words) == 1 and not BUILTIN_TYPE.fullmatch(words[0])
    return words if is_single else ["(", *words, ")"]
