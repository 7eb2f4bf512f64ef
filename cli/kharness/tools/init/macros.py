"""The macros that code uses and nothing defines, each with a value to try, guessed from its use.

By custom their names are upper case. Others are found if a condition or the compiler names them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from kharness.languages.lexer import FROM_DRIVER, Words, call_end, enclosed, split, without_calls
from kharness.tools.init.pasting import (
    after_a_stem,
    completions,
    longest_first,
    pasted_into,
    stems_of,
)

BUILTIN_TYPE = re.compile(
    r"(u?(char|short|int|long)|half|float|double|bool)(2|3|4|8|16)?|void|(un)?signed"
    r"|(size|ptrdiff|u?intptr|sampler|(clk_)?event|queue|ndrange|image[123]d\w*|(u?int|float)\d+)_t"
    r"|[biud]?vec[234]|d?mat[234](x[234])?|[iu]?(image|sampler)(\dD|Cube|Buffer)\w*"
)
_UPPER = re.compile(r"[A-Z][A-Z\d_]*")
_BUILTIN = re.compile(
    r"(CLK?|GL|FLT|DBL|HALF|FP)_(?!TYPE)\w+|[US]?(CHAR|SHRT|INT|LONG)_(MIN|MAX|BIT)|INFINITY|NAN"
    r"|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)(_[FH])?"
    r"|MAXFLOAT|HUGE_VALF?|NULL|ATOMIC_\w+_INIT"
)
_TYPE_NAME = re.compile(
    r"(\w+_)?(D?TYPE|DT|FLOAT|REAL|U?INT)\d*|\w*DATA_TYPE\w*|\w*[a-z]T(ype)?\d*"
)
_QUALIFIER = re.compile(r"(__)?(global|local|constant|private|const|volatile|struct)")
_NOT_TYPES = ("return", "else", "case", "do", "sizeof")
_FUNCTIONS = re.compile(
    r"(convert|as)_(u?(char|short|int|long)|float)\d*(_sat)?|v(load|store)\w*|(read|write)_image\w+"
)
_UNDECLARED = re.compile(
    r"(?:undeclared (?:identifier|function)|unknown type name|declaration of function"
    r"|no function with name|undefined variable) ['\"](\w+)|`(\w+)' undeclared"
)
_OF_AN_EXTENSION = re.compile(
    r"\w*sub_?[gG]roup\w*|(qcom|intel|amd|arm|gl|atom|atomic|work_group|get|dot|memory)_\w+"
    r"|(convert|as)_(half|double)\w*|(read|write)_image\w+|v(load|store)\w*|(half|float)32"
)
_FROM_A_TYPE = re.compile(r"u?(char|short|int|long)\d|(half|float|double)\d")
_LANES = re.compile(r"[xyzw]+|s[\da-fA-F]+|lo|hi|even|odd")
_TAKES_A_WIDTH = r"(v(load|store)\w*|\w*(char|short|int|long|half|float|double|vec|TYPE\w*))"

TRIAL_NUMBER = "2"  # the least that is also a vector's width


class Macro(NamedTuple):
    kind: Literal["flag", "number", "type", "qualifier", "function", "table", "text"]
    value: str
    """One to try. Unless `is_known`, the draft only gives it as an example."""
    is_known: bool = False
    choices: tuple[str, ...] = ()
    """The values that the source provides for."""
    reason: str = ""
    """What it was chosen for, if another macro might have done as well."""


def undeclared_in(log: str) -> set[str]:
    """The names that a compiler misses, less those that another device may have built in."""
    names = {one or other for one, other in _UNDECLARED.findall(log)}
    return {name for name in names if not _OF_AN_EXTENSION.fullmatch(name)}


def in_mixed_case(text: str) -> set[str]:
    """Names to suspect when no compiler says which it misses. Built-in functions may be such."""
    names = set(re.findall(r"\b(?!gl_)[A-Za-z]\w*[A-Z]\w*\b(?!\s*\()", text))
    return names | set(re.findall(r"\bconvert[A-Z]\w*", text))


def missing_macros(
    words: Words, written: Collection[str], suspects: Collection[str], bodies: Mapping[str, str]
) -> dict[str, Macro]:
    """`written` has the names in the source before expansion, which may paste them into others.

    `suspects` may be macros however they are spelt, and `bodies` are the source's own macros.
    """
    declared = set(declared_names(without_calls(words, "__attribute__")))
    candidates = {
        name
        for name in written
        if (_UPPER.fullmatch(name) or name in suspects) and name not in declared
        if not any(one.fullmatch(name) for one in (_BUILTIN, BUILTIN_TYPE, FROM_DRIVER))
    }
    parts = sorted((n for n in candidates if len(n) > 1 and n not in bodies), key=longest_first)
    uses: dict[str, list[int]] = defaultdict(list)
    pasted: dict[str, dict[str, str]] = defaultdict(dict)
    seen, stems = {*written, *declared, *bodies}, stems_of(bodies)
    made = {word for word in words if word.isidentifier() and word not in seen}
    inside = {w: list(pasted_into(w, parts)) or list(after_a_stem(w, stems)) for w in made}
    stuck = {word for word in made if inside[word] and word.startswith(tuple(stems))}
    for index, word in _outside_calls(words, stuck):
        if word in candidates:
            uses[word].append(index)
        elif word in made:
            for name, pattern in inside[word]:
                pasted[name][word] = pattern
            if word in suspects and not inside[word] and not _FROM_A_TYPE.match(word):
                # The pasted word is itself the macro.
                is_vector = word.endswith(TRIAL_NUMBER) and _next(words, index).isidentifier()
                uses[word.removesuffix(TRIAL_NUMBER) if is_vector else word].append(index)
    known = dict.fromkeys(sorted(declared), "") | dict(bodies)
    found = {
        name: _from_uses(name, words, uses.get(name, []), name in pasted)
        or _from_pastes(name, pasted.get(name, {}), known, name in uses)
        for name in {**uses, **pasted}
    }
    # A part that the source provides for, just as it is spelt, needs no value.
    return {name: one for name, one in found.items() if name in uses or name not in one.choices}


def _outside_calls(words: Words, stuck: Collection[str]) -> Iterator[tuple[int, str]]:
    """Until `REPEAT_N(...)` has its N, what it is given may be mere parts of names."""
    index = 0
    while index < len(words):
        word = words[index]
        if words[index - 1] not in (".", "->"):
            yield index, word
        index = call_end(words, index) if word in stuck else index + 1


def by_name(name: str) -> Macro:
    """For a macro whose use tells nothing."""
    return _type(name) if _TYPE_NAME.fullmatch(name) else Macro("number", TRIAL_NUMBER)


def _next(words: Words, at: int) -> str:
    return "".join(words[at + 1 : at + 2])


def declared_names(words: Words) -> Iterator[str]:
    """Names that the code declares. Some more do no harm, as long as they are no macros."""
    brackets: list[str] = []
    padded = ["", "", "", *words, "", ""]
    for index, word in enumerate(words):
        third, second, last, _, following = padded[index : index + 5]
        if word in ("(", "[", "{"):
            in_list = last == "=" or brackets[-1:] == ["="]
            brackets.append("enum" if "enum" in (last, second) else "=" if in_list else word)
        elif word in (")", "]", "}") and brackets:
            brackets.pop()
        elif word.isidentifier() and following in ("=", ";", ",", ")", "[", "(", "{", "}"):
            inside = brackets[-1] if brackets else "{"
            pointer = (
                last == "*"
                and second != ")"
                and any(
                    BUILTIN_TYPE.fullmatch(one) or _QUALIFIER.fullmatch(one)
                    for one in (second, third)
                )
            )
            is_cast = second == "(" and _QUALIFIER.fullmatch(last)
            if (
                (last.isidentifier() and last not in _NOT_TYPES and not is_cast)
                or pointer
                or following == "="
                or (last == "," and inside == "{" and following != "(")
                or (last in ("{", ",") and inside == "enum")
                or (last == "}" and following in (";", "["))
            ):
                yield word


def _from_uses(name: str, words: Words, places: list[int], is_pasted: bool) -> Macro | None:
    found = next(filter(None, (_from_use(name, words, at) for at in places)), None)
    if found and found.value == "float" and not is_pasted:
        found = found._replace(value=f"float{_width_in_use(words, places)}")
    return found or (None if is_pasted else by_name(name))


def _width_in_use(words: Words, places: list[int]) -> str:
    """Of the narrowest vector that has the lanes which variables of a type are asked for."""
    variables = {_next(words, at) for at in places if _next(words, at).isidentifier()}
    asked = zip(words, words[1:], words[2:], strict=False)
    lanes = {lane for name, dot, lane in asked if dot == "." and name in variables}
    if not lanes or not all(map(_LANES.fullmatch, lanes)):
        return ""
    return "2" if set("".join(lanes)) <= set("xys01") else "4"


def _from_pastes(
    name: str, patterns: Mapping[str, str], known: Mapping[str, str], is_used: bool
) -> Macro:
    """By the macros and functions that the pasted words could name."""
    options = [completions(pattern, known) for pattern in patterns.values()]
    first, *rest = [one for one in options if one] or [[]]
    choices = tuple(one for one in first if all(one in other for other in rest))
    is_width = any(re.match(f"{_TAKES_A_WIDTH}{name}", word) for word in patterns)
    if choices == ("1",):  # the language has the other widths
        return Macro("number", TRIAL_NUMBER)
    if any(map(str.isdigit, choices)):
        numbers = tuple(sorted(filter(str.isdigit, choices), key=int))
        return Macro(
            "number", TRIAL_NUMBER if TRIAL_NUMBER in numbers else numbers[0], False, numbers
        )
    if choices and not any(map(BUILTIN_TYPE.fullmatch, choices)) and "DATA_TYPE" not in name:
        return Macro("text", choices[0], choices=choices)
    if any(re.fullmatch(f"(convert_|as_){name}.*|{name}(2|3|4|8|16)", word) for word in patterns):
        return _type(name)
    is_plain = is_width or is_used or _TYPE_NAME.fullmatch(name)
    return by_name(name) if is_plain else Macro("text", name)


def _from_use(name: str, words: Words, at: int) -> Macro | None:
    last, following, then = ["", *words[at - 1 : at]][-1], *[*words[at + 1 : at + 3], "", ""][:2]
    if following == "(" and _FUNCTIONS.fullmatch(name.lower()):
        return Macro("function", name.lower())
    if following == "(" and (conversion := re.fullmatch(r"(?i)CONVERT\D+?(2|3|4|8|16|)", name)):
        return Macro("function", f"convert_float{conversion[1]}")
    if following == "(" and not _TYPE_NAME.fullmatch(name):
        return Macro("function", _image_function(words, at))
    if following == "(" and "convert" in name.lower():
        return Macro("function", "")
    if following == "[":
        return Macro("table", "((constant int *)0)")  # enough to build, and never run
    if BUILTIN_TYPE.fullmatch(following):
        return Macro("qualifier", "")
    if following.isidentifier() or _QUALIFIER.fullmatch(last) or (following, then) == ("*", ")"):
        return _type(name)
    if last == "(" and following == ")" and _is_cast(words[at - 2], then):
        return _type(name)
    if last == "=" and words[at - 2].startswith("local_size_"):
        return Macro("number", "1" if words[at - 2].endswith("z") else "4")
    opening = next((i for i in range(at, 0, -1) if words[i] in ("(", ";")), 0)
    if last in ("(", ",") and words[opening - 1] == "layout":
        return Macro("text", "rgba32f", choices=("rgba32f", "rgba16f"))
    return None


def _is_cast(before: str, after: str) -> bool:
    """Given the words on either side of `(NAME)`."""
    if before.isidentifier() and before != "return":
        return before == "sizeof"
    return after == "(" or after[:1].isalnum()


def _type(name: str) -> Macro:
    """`REAL2` and `T4` are vectors, but `srcT2` is the type of a second source."""
    if integer := re.fullmatch(r"U?INT\d*", name):
        return Macro("type", integer[0].lower())
    width = re.search(r"(?<![\dT])[23]$|(?<!\d)(4|8|16)$", name.replace("FLOAT", "REAL"))
    return Macro("type", f"float{width[0] if width else ''}")


def _image_function(words: Words, at: int) -> str:
    """A macro called on an OpenCL image stands for the function that reads or writes it."""
    first = next(split(enclosed(words, at + 1), ","), [""])[0]
    for index in range(at, 1, -1):
        if words[index] == first and re.fullmatch(r"image\w+_t", words[index - 1]):
            return "write_imagef" if "write" in words[index - 2] else "read_imagef"
    return ""
