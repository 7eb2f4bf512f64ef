"""Writes a command's files, and never over one of its inputs."""

import os
from collections.abc import Iterable
from pathlib import Path

from kharness.catalogue.selection import Selection
from kharness.core.errors import InputError, Place
from kharness.core.files import is_stream, write_atomically
from kharness.reference.host_files import HostFiles

_SOURCE_SUFFIXES = (".yaml", ".yml", ".cl", ".comp", ".glsl", ".h", ".cpp", ".py", ".npy")


def save(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Place(str(path))) from None


def inputs_of(selection: Selection) -> set[Path]:
    """The catalogues, and the sources, headers, references and data of the selected variants."""
    inputs, host = set(selection.catalogues), HostFiles()
    for choice in selection.choices:
        try:
            variant = choice.variant()
        except InputError:  # the command says what is wrong, if it comes to this variant
            continue
        inputs.update(variant.sources, host.of(variant))
    return inputs


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    read = set(map(os.path.realpath, inputs))
    for path in outputs:
        if os.path.realpath(path) in read:
            message = "cannot write here: it is also an input; name another file"
            raise InputError(message, Place(str(path)))


def refuse_report(path: Path) -> None:
    """Such a path is more likely an input that has taken the place of a forgotten file name."""
    if path.suffix.lower() in _SOURCE_SUFFIXES:
        cause = "it is named like a catalogue or a source; name the report's file"
        raise InputError(f"cannot write here: {cause}", Place(str(path)))


def existing(paths: Iterable[Path | None]) -> list[Path]:
    """Those that writing would replace."""
    return [path for path in paths if path and not is_stream(path) and os.path.lexists(path)]
