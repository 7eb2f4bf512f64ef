"""A GLSL image's format qualifier. No driver reports it, or minds if the texture differs."""

import re
from functools import lru_cache

from kharness.core.errors import InputError
from kharness.languages.lexer import IDENTIFIER, blank_comments
from kharness.languages.program import Program
from kharness.tensors.spec import Tensor

IMAGE_FORMAT = re.compile(r"(rgba|rg|r)(8|16|32)(f|i|ui)")
_DECLARATION = re.compile(r"layout\s*\(([^()]*)\)[\w\s]*?\b[iu]?image[23]D\s+(\w+)\s*;")
_KINDS = {"f": "float", "i": "int", "ui": "uint"}


def texels(qualifier: str) -> tuple[int, str] | None:
    """The channels and dtype that a qualifier such as `rgba16f` stands for."""
    match = IMAGE_FORMAT.fullmatch(qualifier)
    return (len(match[1]), _KINDS[match[3]] + match[2]) if match else None


def require_format(program: Program, name: str, tensor: Tensor) -> None:
    """Refuse a tensor that fits none of the image's declarations: a GPU would misread it."""
    values = {define.head: define.value for define in program.defines}
    declared = [
        next(filter(texels, (values.get(word, word) for word in IDENTIFIER.findall(layout))), "")
        for layout, image in _declarations(program.unit.text)
        if image == name
    ]
    if declared and all(one and texels(one) != (tensor.channels, tensor.dtype) for one in declared):
        raise InputError(
            f"is declared {' or '.join(declared)}, but '{tensor.name}' has "
            f"{tensor.channels}-channel {tensor.dtype} texels"
        )


@lru_cache(64)
def _declarations(text: str) -> list[tuple[str, str]]:
    return _DECLARATION.findall(blank_comments(text))
