"""Commands as kharness prints them: on one line, and meaning the same when pasted into a shell."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def operand(path: str | Path) -> str:
    """A path that cannot be taken for an option, or for a name such as `bundled:NAME`."""
    text = str(path)
    is_ambiguous = text.startswith("-") or ":" in text.partition("/")[0]
    return f"./{text}" if is_ambiguous else text


def _quoted(word: str) -> str:
    """A tab, a line break or a byte that is no text would not survive printing as it is."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(map(_escaped, word)) + "'"


def _escaped(character: str) -> str:
    if character.isprintable() and character not in "'\\!":
        return character
    try:
        encoded = os.fsencode(character)
    except UnicodeEncodeError:  # no argument can hold it
        return "?"
    return "".join(f"\\{byte:03o}" for byte in encoded)
