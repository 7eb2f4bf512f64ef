"""Writes a command's files, and never over one of its inputs."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from kharness.catalogue.selection import Selection
from kharness.core.errors import InputError, Place
from kharness.core.files import is_stream, write_atomically
from kharness.reference.host_files import HostFiles

_SOURCE_SUFFIXES = (".yaml", ".yml", ".cl", ".comp", ".glsl", ".h", ".cpp", ".py", ".npy")
# How each format begins, as this and earlier releases write it.
_OWN_REPORT = re.compile(
    rb'\{\s*"version": \d+,\s*"exit_code"|## kharness: |<\?xml[^>]*>\s*<testsuites name="kharness"'
    rb"|\s*<!doctype html>.*<title>kharness",
    re.DOTALL | re.IGNORECASE,
)


class IsInput(InputError):
    def __init__(self, path: Path, cause: str = "it is also an input; name another file") -> None:
        super().__init__(f"cannot write here: {cause}", Place(str(path)))


def save(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except BrokenPipeError:  # its reader wants no more, as with `--json /dev/stdout | head`
        return
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Place(str(path))) from None


def beginning(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError:
        return b""


def is_report(path: Path) -> bool:
    return bool(_OWN_REPORT.match(beginning(path)))


def existing(paths: Iterable[Path | None]) -> list[Path]:
    """Those that writing would replace."""
    return [path for path in paths if path and not is_stream(path) and os.path.lexists(path)]


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    read = set(map(os.path.realpath, inputs))
    for path in outputs:
        if os.path.realpath(path) in read:
            raise IsInput(path)


def refuse_source_name(path: Path) -> None:
    """Such a path is more likely an input that has taken the place of a forgotten file name."""
    if path.suffix.lower() in _SOURCE_SUFFIXES:
        raise IsInput(path, "it is named like a catalogue or a source; name the report's file")


def refuse_inputs_of(selection: Selection, outputs: Iterable[Path | None]) -> None:
    """Raises too if a variant cannot be resolved, since its files are then unknown."""
    if not (at_risk := [path for path in existing(outputs) if not is_report(path)]):
        return
    inputs, host = set(selection.catalogues), HostFiles()
    for choice in selection.choices:
        variant = choice.variant()
        inputs.update(variant.sources, host.of(variant))
        inputs.update(path for path in at_risk if any(path.name in code for code in variant.python))
    refuse_inputs(at_risk, inputs)
