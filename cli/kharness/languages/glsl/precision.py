"""Whether an ES shader's precision qualifiers let floats be computed in half precision."""

import re

from kharness.languages.lexer import Words

REDUCED = frozenset({"mediump", "lowp"})
_DEFAULTS = {"sampler2D": "lowp", "samplerCube": "lowp"}  # in every kind of ES shader
_FLOAT = re.compile(r"float|vec[234]|mat[234](x[234])?")
_FLOAT_TEXTURE = re.compile(r"(sampler|image)(\dD|Cube|Buffer)\w*")
_OTHER_TYPE = re.compile(r"u?int|[iu]vec[234]|[iu](sampler|image)\w+|atomic_uint")


def float_precisions(words: Words) -> set[str]:
    """Those of the floats and float textures that the expanded code in use declares."""
    found = set()
    scopes: list[dict[str, str]] = [dict(_DEFAULTS)]
    qualifier, sets_default = None, False
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word == "{":
            scopes.append(dict(scopes[-1]))
        elif word == "}" and len(scopes) > 1:
            scopes.pop()
        elif word == "precision":
            sets_default = True
        elif word in (*REDUCED, "highp"):
            qualifier = word
        elif _FLOAT.fullmatch(word) or _FLOAT_TEXTURE.fullmatch(word):
            family = "float" if _FLOAT.fullmatch(word) else word
            if sets_default and qualifier:
                scopes[-1][family] = qualifier
            elif following != "(":  # before a bracket it is a constructor, which has no precision
                found.add(qualifier or scopes[-1].get(family, "highp"))
            qualifier, sets_default = None, False
        elif word == ";" or _OTHER_TYPE.fullmatch(word):
            qualifier, sets_default = None, False
    return found
