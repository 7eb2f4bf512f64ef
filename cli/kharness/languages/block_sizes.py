"""The constants by which a source seems to cut its work into blocks. No verdict rests on them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from kharness.devices.protocol import Unsupported
from kharness.languages.expansion import Expander, Expansion, stand_ins
from kharness.languages.lexer import Words
from kharness.languages.liveness import definitions_in, reached
from kharness.languages.program import Program

LARGEST_BLOCK = 1024  # the largest work-group of most GPUs

_WHOLE = re.compile(r"(0[xX][\da-fA-F]+|0|[1-9]\d*)[uUlL]*")
_VECTOR = re.compile(
    r"(?:v(?:load|store)\w*?|u?(?:char|short|int|long)|half|float|double|\w*vec)(\d+)"
)
_SCALING = ("%", "%=", "/", "/=", "*", "*=", "+=", "-=")
_SHIFTS = (">>", ">>=", "<<", "<<=")
_GROUP_SIZES = ("local_size_x", "local_size_y", "local_size_z")
_CASTS = ("int", "uint", "size_t", "long", "ulong")


def block_sizes(kernels: Sequence[tuple[Program, str]]) -> list[set[int]]:
    """For each program and entry point. A host's number that differs among them is no constant."""
    values: dict[str, set[str]] = {}
    for program, _ in kernels:
        for define in stand_ins(program):
            values.setdefault(define.name, set()).add(define.value)
    fixed = {name: min(given) for name, given in values.items() if len(given) == 1}
    expander, known = Expander(lambda program: ""), dict[tuple[Expansion, str], set[int]]()
    found = []
    for program, entry in kernels:
        try:
            expansion = expander.expansion(program)
        except Unsupported:
            found.append(set[int]())
            continue
        if (expansion, entry) not in known:
            known[expansion, entry] = constants_in(_live(expansion, entry, fixed))
        found.append(known[expansion, entry])
    return found


def _live(expansion: Expansion, entry: str, fixed: Mapping[str, str]) -> list[str]:
    definitions = definitions_in((fixed.get(w.text, w.text), set()) for w in expansion.words)
    live = reached(definitions, entry)[0]
    return [word for definition in definitions if definition in live for word in definition.words]


def constants_in(words: Words) -> set[int]:
    """Those that divide, multiply, step, shift or mask, and the widths of vectors and groups."""
    return {size for size in _candidates(_folded(words)) if 2 <= size <= LARGEST_BLOCK}


def _candidates(words: Words) -> Iterator[int]:
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if vector := _VECTOR.fullmatch(word):
            if vector[1] != "3":  # those are coordinates
                yield int(vector[1])
        elif (number := _number(word)) is None:
            continue
        elif before in _SCALING or after == "*" or before in _GROUP_SIZES:
            yield number
        elif before in _SHIFTS and number < LARGEST_BLOCK.bit_length():
            yield 1 << number
        elif before in ("&", "&=", "~") and not number & (number + 1):
            yield number + 1


def _number(word: str) -> int | None:
    whole = _WHOLE.fullmatch(word)
    return int(whole[1], 0) if whole else None


def _folded(words: Words) -> list[str]:
    """With numbers for `const` names, and for simple sums and casts of them."""
    named: dict[str, str] = {}
    done, is_const = ["", "", "", "", ""], False
    for word in words:
        done.append(named.get(word, word))
        if word == ")":
            _fold_brackets(done)
        elif word in (";", ",", "}") and is_const:
            if done[-5] == "=" and (result := _result(*done[-4:-1])):
                done[-4:-1] = [result]
            if done[-3] == "=" and done[-4].isidentifier() and _number(done[-2]) is not None:
                named[done[-4]] = done[-2]
        elif word == "=" and done[-2] in _GROUP_SIZES:
            done.pop()
        is_const = word in ("const", "constant", "__constant", "enum") or (
            is_const and word not in ";)"
        )
    return done


def _fold_brackets(done: list[str]) -> None:
    """Those that have just closed."""
    if done[-5] == "(" and (result := _result(*done[-4:-1])):
        done[-4:-1] = [result]
    if done[-3] == "(" and done[-2] in _CASTS:
        del done[-3:]
    elif done[-3] == "(" and _number(done[-2]) is not None:
        if done[-4] in _CASTS:
            done[-4:] = [done[-2]]
        elif not done[-4].isidentifier():
            done[-3:] = [done[-2]]


def _result(left: str, operator: str, right: str) -> str | None:
    a, b = _number(left), _number(right)
    if a is None or not b:
        return None
    results = {"+": a + b, "-": a - b, "*": a * b, "/": a // b, "<<": a << min(b, 32)}
    return str(results[operator]) if operator in results else None
