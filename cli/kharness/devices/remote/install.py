"""Starts the agent on a machine, building it first if that machine does not have this version.

It is named by the hash of its source, so a usual start is a single connection.
"""

import hashlib
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kharness.devices.protocol import LinkLost, OnWait
from kharness.devices.remote.address import Address
from kharness.devices.remote.link import Link, NeverGreeted, last_lines, patience
from kharness.devices.remote.toolchains import BUILD_SECONDS, NoToolchain, Target, cross_built
from kharness.devices.remote.wire import VERSION

_DEVICES = Path(__file__).parents[1]
_FILES = (
    *(f"opencl/c/{name}" for name in ("opencl.h", "memory.h", "opencl.c", "memory.c")),
    *(f"remote/agent/{name}" for name in ("wire.h", "wire.c", "verbs.c", "main.c")),
)
_FEATURES = "#define _GNU_SOURCE\n#define _FILE_OFFSET_BITS 64\n"  # before any header
_ONLY_APART = re.compile(
    r'^(#include ".*"|#pragma once|#define _(GNU_SOURCE|FILE_OFF).*)$', re.MULTILINE
)
# Whoever owns the folder decides what runs, and /data/local/tmp is open to others.
_ENTER = (
    'umask 077; d={folder}; mkdir -p "$d" && cd "$d" || exit; '
    '[ -O . ] || {{ echo "$d belongs to another user" >&2; exit 1; }}; chmod 700 .; '
    "m=$(uname -m); a=./agent-{digest}-$m; "
)
_START = (
    '[ -s "$a" -a -x "$a" ] && exec "$a" {version} {patience}; '
    "s=$(uname -s); [ -e /system/bin/linker -o -e /system/bin/linker64 ] && s=Android; "
    "c=; for n in clang gcc cc; do command -v $n >/dev/null && c=$n; done; "
    'echo "kharness lacks its agent on $s $m $c."'
)
_LACKS = re.compile(rb"kharness lacks its agent on (\S+) (\S+) (\w*)\.")
# It is put in place whole, and only once it is seen to run: with no arguments it exits with 70.
_PUT = (
    't=$a.$$; {make} && chmod 700 "$t" && {{ "$t"; [ $? = 70 ]; }} && mv -f "$t" "$a"; '
    's=$?; rm -f "$t"; exit $s'
)
_COMPILE = '{compiler} -std=gnu11 -O2 -x c - -o "$t" -ldl'
_COPY = 'cat >"$t" && [ $(wc -c <"$t") = {size} ]'


@cache
def agent_source() -> str:
    """All its files as one text."""
    parts = (f'#line 1 "{name}"\n{(_DEVICES / name).read_text()}' for name in _FILES)
    return _FEATURES + _ONLY_APART.sub("", "".join(parts))


def start_agent(address: Address, on_wait: OnWait) -> Link:
    """Raises LinkLost."""
    start = _script(address, _START.format(version=VERSION, patience=patience()))
    try:
        return Link(start, on_wait)
    except NeverGreeted as error:
        if not (lacks := _LACKS.search(error.said)):
            raise
    system, machine, compiler = (word.decode(errors="replace") for word in lacks.groups())
    with _while_busy(on_wait):
        _install(address, Target(system, machine), compiler)
    return Link(start, on_wait)


def _script(address: Address, commands: str) -> list[str]:
    digest = hashlib.sha256(agent_source().encode()).hexdigest()[:16]
    return address.command(_ENTER.format(folder=address.folder, digest=digest) + commands)


def _install(address: Address, target: Target, compiler: str) -> None:
    problem = "it has no C compiler"
    if compiler:
        complaint = _put(address, _COMPILE.format(compiler=compiler), agent_source().encode())
        if complaint is None:
            return
        problem = f"its {compiler} cannot build the agent ({complaint})"
    try:
        binary = cross_built(agent_source(), target)
    except NoToolchain as error:
        raise LinkLost(f"{problem}, and {error}") from None
    if (complaint := _put(address, _COPY.format(size=len(binary)), binary)) is not None:
        raise LinkLost(f"{problem}, and the agent built here does not run there: {complaint}")


def _put(address: Address, make: str, content: bytes) -> str | None:
    """What went wrong, if anything did."""
    command = _script(address, _PUT.format(make=make))
    try:
        done = subprocess.run(
            command, input=content, capture_output=True, timeout=BUILD_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {BUILD_SECONDS} s"
    if done.returncode == 0:
        return None
    return last_lines(done.stderr, 3) or f"exit status {done.returncode}"


@contextmanager
def _while_busy(on_wait: OnWait) -> Iterator[None]:
    """Each step has a time limit of its own, so the caller's clock is held."""
    is_over = threading.Event()

    def hold() -> None:
        while not is_over.wait(1):
            on_wait(0.0)

    holder = threading.Thread(target=hold, daemon=True)
    holder.start()
    try:
        yield
    finally:
        is_over.set()
        holder.join()
