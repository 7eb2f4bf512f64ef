"""The variables that expanded code declares, and the types of simple expressions in them."""

import re
from collections.abc import Mapping

from kharness.languages.lexer import Words, call_end, enclosed, nesting, split

_STATEMENTS = ("return", "else", "case", "do", "goto")
_NOT_TYPES = (*_STATEMENTS, "sizeof", "struct", "union", "const", "volatile")
_SCALARS = {"": "float", "i": "int", "u": "uint", "b": "bool", "d": "double"}
_VECTOR = re.compile(r"([iubd]?)vec([234])")
_FLOAT = re.compile(r"(\d+\.\d*|\.\d+)[fF]?")

TypeOfName = Mapping[str, str]
"""The type of each name, with `[]` for each dimension. It is empty where it is not known."""


def declared_variables(words: Words) -> dict[int, str]:
    """The index of each variable's name where it is declared, and its type."""
    found: dict[int, str] = {}
    list_types = [""]  # for each open bracket, the type that a name after a comma has
    last_words = [""]  # and the last word, with any dimensions that follow it
    for at, word in enumerate(words):
        last, end = last_words[-1], at + 1
        while words[end : end + 1] == ["["]:
            end += len(enclosed(words, end)) + 2
        if word.isidentifier() and "".join(words[end : end + 1]) in ("=", ";", ",", ")"):
            is_instance = last == "}" and len(list_types) == 1
            if is_instance or (last.rstrip("[]").isidentifier() and last not in _NOT_TYPES):
                list_types[-1] = last
            if list_types[-1] and last in (list_types[-1], ","):
                found[at] = list_types[-1] + "[]" * words[at:end].count("[")
        if nesting(word) < 0 and len(list_types) > 1:
            del list_types[-1], last_words[-1]
        if word == "]":
            last_words[-1] += "[]"
        elif word != "[":
            last_words[-1] = word
        if word == ";":
            list_types[-1] = ""
        elif nesting(word) > 0:
            list_types.append("")
            last_words.append("")
    return found


def may_fit(given: str, taken: str) -> bool:
    """Whether an argument may convert to a parameter's type. None changes a vector's size."""
    return not (given and taken) or re.sub(r"\D", "", given) == re.sub(r"\D", "", taken)


def type_of(words: Words, types: TypeOfName) -> str:
    """Of arithmetic on variables, literals and constructors; otherwise empty."""
    operands = [words]
    for operator in "+-*/":
        operands = [part for operand in operands for part in split(operand, operator)]
    found = {_operand_type(operand, types) for operand in operands}
    if len(found) > 1:
        found -= set(_SCALARS.values())
    return found.pop() if len(found) == 1 else ""


def _operand_type(words: Words, types: TypeOfName) -> str:
    first, at = words[0], call_end(words, 0)
    if first == "(":
        inside = enclosed(words, 0)
        found, at = type_of(inside, types), len(inside) + 2
    elif first.isdigit():
        found = "int"
    elif _FLOAT.fullmatch(first):
        found = "float"
    elif first in _SCALARS.values() or _VECTOR.fullmatch(first):
        found = first
    else:
        found = types.get(first, "")
    while found and at < len(words):
        vector, member = _VECTOR.fullmatch(found), "".join(words[at + 1 : at + 2])
        if words[at] == "[" and found.endswith("[]"):
            found = found[:-2]
        elif vector and (words[at] == "[" or (words[at] == "." and len(member) == 1)):
            found = _SCALARS[vector[1]]
        elif words[at] == "." and vector:
            found = f"{vector[1]}vec{len(member)}"
        else:
            found = types.get(f".{member}", "") if words[at] == "." else ""
        at += len(enclosed(words, at)) + 2 if words[at] == "[" else 2
    return found
