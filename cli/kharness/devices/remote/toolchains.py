"""Builds the agent on this machine for another one that has no compiler.

Android takes the NDK, or else zig. Linux takes zig. This machine's own compilers are not used,
because what they build needs a glibc as new as this machine's, and a board's is often older.
"""

import hashlib
import importlib.util
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kharness.core.files import cache_folder, write_atomically

BUILD_SECONDS = 300

_ANDROID_API = 24
# By system and `uname -m`. armv8l is a 64-bit CPU that runs 32-bit programs. For Linux these are
# zig's names, which end in the oldest glibc that will do; RISC-V has none before 2.27.
_TRIPLES = {
    "Android": {
        "aarch64": f"aarch64-linux-android{_ANDROID_API}",
        "armv7l": f"armv7a-linux-androideabi{_ANDROID_API}",
        "armv8l": f"armv7a-linux-androideabi{_ANDROID_API}",
        "i686": f"i686-linux-android{_ANDROID_API}",
        "x86_64": f"x86_64-linux-android{_ANDROID_API}",
    },
    "Linux": {
        "aarch64": "aarch64-linux-gnu.2.17",
        "armv7l": "arm-linux-gnueabihf.2.17",
        "armv8l": "arm-linux-gnueabihf.2.17",
        "i686": "x86-linux-gnu.2.17",
        "riscv64": "riscv64-linux-gnu.2.27",
        "x86_64": "x86_64-linux-gnu.2.17",
    },
}
_C_OPTIONS = ("-std=gnu11", "-O2")
# Android 15 and later may have pages of this size, and then loads nothing that is aligned to less.
_ANDROID_PAGES = "max-page-size=16384"
# They would put this machine's headers and libraries before the target's.
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH")


class Target(NamedTuple):
    system: str
    """`Android`, or what `uname -s` prints."""
    machine: str
    """What `uname -m` prints."""


class NoToolchain(Exception):
    """Its message ends a sentence that starts: "it has no C compiler, and"."""


class _Recipe(NamedTuple):
    """Runs in a folder that holds agent.c and `files`, and leaves the file `agent` there."""

    program: Path
    steps: list[list[str]]
    """The program's arguments, for each time that it runs."""
    files: dict[str, str]


def cross_built(source: str, target: Target) -> bytes:
    """Raises NoToolchain."""
    recipe = _recipe_for(target)
    try:
        # The program's size and date stand for its version.
        status = recipe.program.stat()
        key = repr((source, target, recipe, status.st_size, status.st_mtime_ns))
        cached = cache_folder() / "cross-built" / hashlib.sha256(key.encode()).hexdigest()
        with suppress(OSError):
            if (binary := cached.read_bytes()).startswith(b"\x7fELF"):
                return binary
        binary = _build(source, recipe)
    except subprocess.TimeoutExpired:
        raise NoToolchain(f"{recipe.program} did not finish in {BUILD_SECONDS} s") from None
    except OSError as error:
        raise NoToolchain(f"{recipe.program} cannot build the agent here: {error}") from None
    with suppress(OSError):
        write_atomically(cached, binary)
    return binary


def _recipe_for(target: Target) -> _Recipe:
    if target.system not in _TRIPLES:
        raise NoToolchain(f"the agent runs on Linux and Android, not on {target.system!r}")
    if not (triple := _TRIPLES[target.system].get(target.machine)):
        raise NoToolchain(
            f"kharness cannot build for {target.system} on the CPU {target.machine!r}; "
            "install a C compiler there"
        )
    zig = _find_zig()
    if target.system == "Linux":
        if not zig:
            raise NoToolchain("this machine has no cross-compiler; run `pip install ziglang`")
        build = ["cc", "-target", triple, *_C_OPTIONS, "-s", "agent.c", "-o", "agent", "-ldl"]
        return _Recipe(zig, [build], {})
    if clang := _find_ndk_clang():
        link = ["-pie", "-s", f"-Wl,-z,{_ANDROID_PAGES}", "-o", "agent", "-ldl"]
        return _Recipe(clang, [[f"--target={triple}", *_C_OPTIONS, "-fPIE", "agent.c", *link]], {})
    advice = "install the Android NDK and set ANDROID_NDK_HOME to its folder"
    if target.machine != "aarch64":
        raise NoToolchain(f"this machine has no cross-compiler for {target.machine}; {advice}")
    if not zig:
        raise NoToolchain(
            f"this machine has no cross-compiler; run `pip install ziglang`, or {advice}"
        )
    return _android_without_ndk(zig, triple)


def _android_without_ndk(zig: Path, triple: str) -> _Recipe:
    """For arm64 alone: android/start.c says why.

    Zig has no libc for Android. Its clang compiles with musl's headers, and its linker is given
    empty libraries of bionic's names, which leaves each symbol for the phone's loader to find.
    """
    clang = ["clang", f"--target={triple}", *_C_OPTIONS, "-fPIC", "-fno-stack-protector"]
    clang += ["-nostdinc"]
    for headers in ("include", "libc/include/aarch64-linux-musl", "libc/include/generic-musl"):
        clang += ["-isystem", str(zig.parent / "lib" / headers)]
    libraries = ("libc.so", "libdl.so")
    link = ["ld.lld", "-pie", "-s", "--dynamic-linker=/system/bin/linker64", "-z", _ANDROID_PAGES]
    link += ["-z", "now", "--fix-cortex-a53-843419", "--unresolved-symbols=ignore-all"]
    steps = [
        *([*clang, "-c", name] for name in ("agent.c", "start.c", "empty.c")),
        *(["ld.lld", "-shared", f"-soname={name}", "empty.o", "-o", name] for name in libraries),
        [*link, "start.o", "agent.o", *libraries, "-o", "agent"],
    ]
    start = (Path(__file__).parent / "android" / "start.c").read_text()
    return _Recipe(zig, steps, {"start.c": start, "empty.c": ""})


def _find_zig() -> Path | None:
    """The program that `python -m ziglang` starts."""
    package = importlib.util.find_spec("ziglang")
    if not package or not package.origin:
        return None
    return Path(package.origin).absolute().with_name("zig")


def _find_ndk_clang() -> Path | None:
    """Clang itself, since not every NDK's scripts for each target allow a space in the path."""
    for folder in _ndk_folders():
        with suppress(OSError):
            if found := sorted(folder.absolute().glob("toolchains/llvm/prebuilt/*/bin/clang")):
                return found[0]
    return None


def _ndk_folders() -> Iterator[Path]:
    for variable in ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK"):
        if folder := os.environ.get(variable):
            yield Path(folder)
    for variable in ("ANDROID_HOME", "ANDROID_SDK_ROOT"):
        if sdk := os.environ.get(variable):
            with suppress(OSError):
                yield from sorted(Path(sdk, "ndk").iterdir(), key=_version, reverse=True)


def _version(folder: Path) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", folder.name)]


def _build(source: str, recipe: _Recipe) -> bytes:
    with tempfile.TemporaryDirectory(prefix="kharness-", ignore_cleanup_errors=True) as folder:
        for name, text in {"agent.c": source, **recipe.files}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        environment = {key: value for key, value in os.environ.items() if key not in _SEARCH_PATHS}
        # Zig would leave 45 MB in the user's home for each CPU, and fail if it cannot.
        environment |= {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        for arguments in recipe.steps:
            done = subprocess.run(
                [recipe.program, *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=BUILD_SECONDS,
                check=False,
            )
            if done.returncode != 0:
                log = done.stderr.decode(errors="replace").strip()
                why = log or f"exit status {done.returncode}"
                raise NoToolchain(f"{recipe.program} cannot build the agent here: {why}")
        return Path(folder, "agent").read_bytes()
