"""The one lexer, for OpenCL C, GLSL and the C++ files that hold them. It does not preprocess."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from kharness.core.budget import spend

Words = Sequence[str]

IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
FROM_DRIVER = re.compile(r"(?:cl|cles|CL|GL|FP_FAST)_\w+|__\w+")
"""The names of macros that a compiler may define by itself."""
OPENERS = ("#if", "#ifdef", "#ifndef")
CONDITIONALS = (*OPENERS, "#elif")

CONTINUATION = re.compile(r"\\[ \t\f\v]*\n")
"""As Clang has it. GLSL allows no space after the backslash."""
NUMBER = re.compile(r"\.?\d(?:[eEpP][-+]|[\w.])*")

_REST_OF_LINE = rf"(?:{CONTINUATION.pattern}|[^\n])*"
_COMMENT = rf"//{_REST_OF_LINE}|/\*.*?(?:\*/|\Z)"
_LITERAL = (
    r'\b(?:u8)?R"(?P<mark>[^\s()\\"]*)\(.*?\)(?P=mark)"'
    r'|"(?:\\(?:[ \t\f\v]+\n|.)|[^"\\\n])*"'
    r"|'(?:\\.|[^'\\\n])'"
)
_OPERATOR = r"<<=?|>>=?|\+\+|--|&&|\|\||->|##|[-+*/%&|^<>=!]=|[^\s\\]"
_WORD = re.compile(rf"{_LITERAL}|{NUMBER.pattern}|\w+|{_OPERATOR}", re.DOTALL)
_COMMENT_OR_LITERAL = re.compile(
    rf'(?P<comment>{_COMMENT})|{_LITERAL}|(?P<unclosed>\b(?:u8)?R(?=")|")', re.DOTALL
)
_TOKEN = re.compile(
    rf"^[ \t\f\v]*(?:#|%:)(?P<directive>{_REST_OF_LINE})|{_WORD.pattern}", re.DOTALL | re.MULTILINE
)
_DIRECTIVE = re.compile(r"\s*(\w*)(.*)", re.DOTALL)


class Token(NamedTuple):
    """A word or symbol, or a directive's whole lines: then `text` is `#name`."""

    text: str
    start: int
    end: int
    rest: str | None = None
    """A directive's operands, on one line."""

    @property
    def is_directive(self) -> bool:
        return self.rest is not None

    @property
    def operands(self) -> str:
        return self.rest or ""

    @property
    def macro(self) -> str:
        """The name that a `#define`, `#undef` or `#ifdef` is about."""
        name = IDENTIFIER.match(self.operands)
        return name[0] if name else ""


def blank_comments(text: str) -> str:
    """The text with spaces for comments. Every offset and line number stays the same."""
    return _with_comments_as(blanked, text)


def blanked(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str) -> str:
    """The text with spaces for comments, line ends and all, as the preprocessor takes them."""
    return _with_comments_as(lambda comment: " " * len(comment), text)


def _with_comments_as(new: Callable[[str], str], text: str) -> str:
    def replacement(match: re.Match[str]) -> str:
        # The search for an end that is not there may have gone through all the rest.
        spend((len(text) - match.start()) // 16 if match["unclosed"] else 1)
        return new(match[0]) if match["comment"] else match[0]

    spend(len(text) // 16)
    return _COMMENT_OR_LITERAL.sub(replacement, text)


def _paid(matches: Iterator[re.Match[str]]) -> Iterator[re.Match[str]]:
    while some := list(islice(matches, 256)):
        spend(2 * len(some))
        yield from some


def tokens(text: str) -> Iterator[Token]:
    for match in _paid(_TOKEN.finditer(without_comments(text))):
        if match["directive"] is None:
            yield Token(match[0], *match.span())
        else:
            parts = _DIRECTIVE.fullmatch(CONTINUATION.sub("", match["directive"]))
            assert parts is not None
            yield Token(f"#{parts[1]}", *match.span(), parts[2].strip())


def inner_tokens(text: str, directive: Token) -> list[Token]:
    """A directive of `text`, word by word from its `#`."""
    found = _paid(_WORD.finditer(without_comments(text[directive.start : directive.end])))
    return [Token(m[0], directive.start + m.start(), directive.start + m.end()) for m in found]


def all_tokens(text: str) -> Iterator[tuple[Token, bool]]:
    """Every word, those of directives too, and whether it is in a directive."""
    for token in tokens(text):
        for inner in inner_tokens(text, token) if token.is_directive else [token]:
            yield inner, token.is_directive


def words_of(text: str) -> list[str]:
    """The words of a text that has no comment, taking a directive as so many words."""
    return [match[0] for match in _WORD.finditer(text)]


def names_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in IDENTIFIER.findall(text)}


def macro_bodies(found: Iterable[Token]) -> dict[str, str]:
    """For each macro, all that any of its definitions has after the name."""
    bodies: dict[str, str] = {}
    for token in found:
        if token.text in ("#define", "#undef") and (name := token.macro):
            bodies[name] = f"{bodies.get(name, '')} {token.operands[len(name) :]}"
    return bodies


def reachable(names: Iterable[str], bodies: Mapping[str, str]) -> set[str]:
    """The macros among `names`, and those that their bodies lead to."""
    seen: set[str] = set()
    waiting = set(names)
    while waiting := (waiting & bodies.keys()) - seen:
        seen |= waiting
        spend(sum(2 + len(bodies[name]) // 8 for name in waiting))
        waiting = names_in(bodies[name] for name in waiting)
    return seen


def replaced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """The text with new text for each span from start to end. Spans must not overlap."""
    parts, at = [], 0
    for start, end, new in sorted(edits):
        parts += [text[at:start], new]
        at = end
    return "".join(parts) + text[at:]


def nesting(word: str) -> int:
    """By how much a word changes the depth of brackets."""
    if word in ("(", "[", "{"):
        return 1
    return -1 if word in (")", "]", "}") else 0


def is_balanced(words: Words) -> bool:
    depths = [0, *accumulate(map(nesting, words))]
    return min(depths) == depths[-1] == 0


def outer(words: Words) -> list[str]:
    """The words less all brackets, and what is inside them."""
    depths = accumulate(map(nesting, words))
    return [w for w, depth in zip(words, depths, strict=True) if depth <= 0 and not nesting(w)]


def call_end(words: Words, at: int) -> int:
    """The index after a word and the argument lists that follow it."""
    end, depth = at + 1, 0
    while end < len(words) and (depth or words[end] == "("):
        depth += (words[end] == "(") - (words[end] == ")")
        end += 1
    return end


def enclosed(words: Words, opening: int) -> Words:
    """The words between the bracket at `opening` and its partner."""
    depth = 0
    for index in range(opening, len(words)):
        if not (depth := depth + nesting(words[index])):
            return words[opening + 1 : index]
    return words[opening + 1 :]


def is_bracketed(words: Words) -> bool:
    return list(words[:1]) == ["("] and len(enclosed(words, 0)) == len(words) - 2


def split(words: Words, separator: str) -> Iterator[Words]:
    """The parts between the separators that stand outside all brackets."""
    start, depth = 0, 0
    for index, word in enumerate([*words, separator]):
        depth += nesting(word)
        if word == separator and not depth:
            if index > start:
                yield words[start:index]
            start = index + 1


def without_calls(words: Words, name: str) -> list[str]:
    """The words less each `name(...)`."""
    kept = list(words)
    while name in kept:
        at = kept.index(name)
        del kept[at : at + len(enclosed(kept, at + 1)) + 3]
    return kept
