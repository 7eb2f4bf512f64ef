"""The names that an edit may use at a token. A wrong guess costs an edit that does not build."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kharness.tools.mutate.editable import Stretch

_WHOLE_NUMBER = re.compile(r"u?(?:int|long|short)|size_t")


class Given(NamedTuple):
    """What the catalogue hands to the kernel."""

    names: Sequence[str]
    """Its macros, and the parameters that may be arguments."""
    sizes: Sequence[str]
    """Those of them whose value is the length of some tensor's axis."""


class Scopes:
    def __init__(self, code: Stretch) -> None:
        self.code = code
        self.starts: list[int] = []
        """For each token, where its function or declaration begins."""
        start, closing = 0, -1
        for index, word in enumerate(code.words):
            self.starts.append(start)
            if word == "{" and index > closing:
                closing = code.partner.get(index, len(code.words))
            elif index == closing or (word == ";" and index > closing):
                start = index + 1

    def declared_before(self, index: int) -> Iterator[int]:
        """The tokens that declare the variables in scope, the nearest first."""
        code, at = self.code, index - 1
        while at >= self.starts[index]:
            if code[at] == "}":
                at = min(at, code.partner.get(at, at))
            elif code.is_declared(at) and code[at + 1] in ("=", ";", ",", ")", "["):
                yield at
            at -= 1

    def variables(self, index: int) -> list[str]:
        return [self.code[at] for at in self.declared_before(index)]

    def counters(self, index: int) -> list[str]:
        """The whole numbers in scope that the kernel works out itself."""
        return [self.code[at] for at in self.declared_before(index) if self.is_counter(at)]

    def is_counter(self, index: int) -> bool:
        return bool(_WHOLE_NUMBER.fullmatch(self.code[index - 1])) and self.code[index + 1] == "="
