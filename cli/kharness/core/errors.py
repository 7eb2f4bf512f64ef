"""Bad input, and where it is. A wrong kernel is a result, never an exception."""

import errno
import os
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Place(NamedTuple):
    """A line of a user's file. Line 0 stands for the whole file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class InputError(Exception):
    """The command, a catalogue or a reference is wrong."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown word: the nearest known one, or all of them."""
    words = list(known)
    nearest = [w for w in words if w.lower() == word.lower()] or get_close_matches(word, words, 1)
    if nearest:
        return f"; did you mean '{nearest[0]}'?"
    return f"; known: {', '.join(words)}" if words else ""


def shown(path: Path) -> str:
    """A path as reports print it: relative when it is below the working directory."""
    path, here = Path(os.path.realpath(path)), Path.cwd()  # also for a loop of links
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def cause_of_exit(process: subprocess.Popen[bytes]) -> str:
    """Why a process that has closed its connection is gone."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    return exit_in_words(process.returncode)


def exit_in_words(code: int | None) -> str:
    """A signal is negative."""
    if code is not None and -code in list(signal.Signals):
        return f"{signal.Signals(-code).name} ({signal.strsignal(-code)})"
    return f"exit status {code}"
