"""Tells GLSL that is written for Vulkan from GLSL that OpenGL can build."""

import re
from functools import lru_cache

from kharness.languages.lexer import FROM_DRIVER, Words, enclosed, names_in, split, words_of
from kharness.languages.program import Program

_VULKAN_ONLY = re.compile(r"\b(?:push_constant|constant_id|local_size_[xyz]_id|set)\b")
_VULKAN_EXTENSION = re.compile(
    r"GL_EXT_(?:shader_(?:8|16)bit_storage|shader_explicit_arithmetic_types|shader_subgroup"
    r"|control_flow_attributes|scalar_block_layout|buffer_reference|integer_dot_product)\w*"
    r"|GL_KHR_(?:memory_scope_semantics|cooperative_matrix)"
)


def vulkan_extension(log: str) -> str | None:
    """One in a compiler's log that is made for Vulkan, though a GL driver may offer it."""
    found = _VULKAN_EXTENSION.search(log)
    return found[0] if found else None


def vulkan_qualifier(words: Words) -> str | None:
    """The first word in a `layout(...)` that only Vulkan has."""
    layouts = (enclosed(words, at + 1) for at, word in enumerate(words) if word == "layout")
    found = (word for layout in layouts for word in _names(layout))
    return next(filter(_VULKAN_ONLY.fullmatch, found), None)


def _names(layout: Words) -> list[str]:
    return [qualifier[0] for qualifier in split(layout, ",")]


@lru_cache(256)
def live_vulkan_qualifier(program: Program) -> str | None:
    """One that is left after preprocessing, whether or not the driver defines its own macros."""
    if not (_VULKAN_ONLY.search(program.text) and vulkan_qualifier(words_of(program.text))):
        return None
    from kharness.languages.preprocessor import Preprocessor  # most runs never need pcpp

    found = None
    from_driver = filter(FROM_DRIVER.fullmatch, names_in([program.text]) - {"__VA_ARGS__"})
    for predefined in ({}, dict.fromkeys(from_driver, "1000")):
        expanded = Preprocessor({**predefined, **program.macros}).words_in(program.unit.text)
        if not (found := vulkan_qualifier(expanded)):
            break
    return found
