"""Compiler flags as text: a catalogue's `options`, and the command line's -D and --options."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kharness.core.errors import InputError, Place, shown
from kharness.languages.program import Define

MACRO_HEAD = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?")

_WITH_OPERAND = ("-I", "-D", "-U")
_COMMAND_LINE = Place("-D")
_NOT_TEXT = re.compile("[\\0\\ud800-\\udfff]")  # Python keeps undecodable bytes as surrogates


def option_words(text: str) -> list[str]:
    """Split as a shell does, with one word for each option: `-I dir` becomes `-Idir`."""
    try:
        words = iter(shlex.split(text))
    except ValueError as error:
        raise InputError(f"cannot read 'options': {error}") from None
    return [word + next(words, "") if word in _WITH_OPERAND else word for word in words]


def require_portable(option: str) -> None:
    """Drivers differ in how they read quotes, and a worker has none of the user's files."""
    if option.startswith(("-include", "-imacros")) or " " in option:
        raise InputError(f"write the option '{option}' under 'prelude' or 'defines'")


def one_line(value: str) -> str:
    """A macro's value, fit for a `#define` line."""
    line = re.sub(r"\\?\n", " ", value).strip()
    if line.endswith("\\"):  # it would swallow the next line
        raise InputError(f"a macro's value cannot end in a backslash: {line}")
    return line


@dataclass(frozen=True)
class BuildFlags:
    """What the command line adds to every stage's build."""

    macros: tuple[tuple[str, str | None], ...] = ()
    """Head and value, once for each name. None undefines it."""
    folders: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()

    @classmethod
    def parse(cls, defines: Iterable[str] = (), options: Iterable[str] = ()) -> "BuildFlags":
        """From the values of -D and --options. The last word on a macro holds, and -D is last."""
        macros: dict[str, tuple[str, str | None]] = {}
        folders: list[Path] = []
        others: list[str] = []
        for word in [*option_words(" ".join(options)), *(f"-D{text}" for text in defines)]:
            if _NOT_TEXT.search(word) and not word.startswith("-I"):
                raise InputError(f"-D and --options need UTF-8 text, not {word!a}")
            if word.startswith(("-D", "-U")):
                head, value = _macro(word)
                macros[macro_name(head)] = head, value
            elif word.startswith("-I"):
                if not (word[2:] and Path(word[2:]).is_dir()):
                    raise InputError(f"--options: there is no folder '{word[2:]}'")
                folders.append(Path(word[2:]).resolve())
            elif not (others or word.startswith("-")):
                raise InputError(f"--options needs options such as -cl-mad-enable, not '{word}'")
            else:
                require_portable(word)
                others.append(word)
        return cls(tuple(macros.values()), tuple(folders), tuple(others))

    def over_defines(self, defines: Iterable[Define]) -> tuple[Define, ...]:
        kept = (define for define in defines if not self.sets(define.name))
        own = (Define(h, value, _COMMAND_LINE) for h, value in self.macros if value is not None)
        return (*kept, *own)

    def over_options(self, options: Sequence[str]) -> tuple[str, ...]:
        """Less those that are set anew here, as drivers differ in which of two they obey."""
        return (*(one for one in options if not self._replaces(one)), *self.options)

    def _replaces(self, option: str) -> bool:
        if option.startswith(("-D", "-U")):
            return self.sets(option[2:])
        return "=" in option and any(
            own.partition("=")[0] == option.partition("=")[0] for own in self.options
        )

    def sets(self, macro: str) -> bool:
        return any(macro_name(head) == macro_name(macro) for head, _ in self.macros)

    def arguments(self) -> Iterator[str]:
        """The command-line words that give these flags again."""
        for head, value in self.macros:
            if value is not None:
                yield from ("-D", f"{head}={value}")
        words = [f"-U{head}" for head, value in self.macros if value is None]
        words += [*(f"-I{shown(folder)}" for folder in self.folders), *self.options]
        if words:
            yield f"--options={shlex.join(words)}"


def _macro(word: str) -> tuple[str, str | None]:
    head, has_value, value = word[2:].partition("=")
    if word.startswith("-U"):
        if not word[2:].isidentifier():
            raise InputError(f"-U needs a macro's name, not '{word[2:]}'")
        return head, None
    if not MACRO_HEAD.fullmatch(head):
        raise InputError(f"-D needs NAME or NAME=VALUE, not '{word[2:]}'")
    return one_line(head), one_line(value) if has_value else "1"


def macro_name(macro: str) -> str:
    return re.split(r"[(=]", macro)[0]
