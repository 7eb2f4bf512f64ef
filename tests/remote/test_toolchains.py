"""The agent, built on this machine for another."""

import json
import os
import struct
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from kharness.devices.remote import toolchains
from kharness.devices.remote.install import agent_source
from kharness.devices.remote.toolchains import NoToolchain, Target, cross_built

BOARD, PHONE = Target("Linux", "aarch64"), Target("Android", "aarch64")
NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK")
SDK_VARIABLES = ("ANDROID_HOME", "ANDROID_SDK_ROOT")
EM_AARCH64, ET_DYN = 183, 3
# Without the NDK, nothing else notices a symbol that a phone lacks. Add one only if bionic has it
# at API 24, and its types and constants are the same in musl's headers: see android/start.c.
BIONIC = """
    __errno __libc_init _exit access atoi calloc clock_gettime close closedir dlerror dlopen dlsym
    dup2 environ fcntl fflush fork free getenv getpid getppid kill malloc memchr memcmp memcpy
    memmove memset mmap mprotect munmap open opendir pipe2 poll prctl read readdir realloc setenv
    posix_fallocate
    setpgid setrlimit signal snprintf strchr strcmp strcpy strcspn strerror strlen strncmp strstr
    waitpid write
"""
# Its "binary" says how it was called, and differs each time.
STAND_IN_CLANG = r"""
import json, os, sys
from pathlib import Path
call = {
    "command": sys.argv,
    "source": Path("agent.c").read_text(),
    "CPATH": os.environ.get("CPATH"),
    "mark": os.urandom(8).hex(),
}
Path(sys.argv[sys.argv.index("-o") + 1]).write_text("\x7fELF" + json.dumps(call))
"""


class Elf(NamedTuple):
    type: int
    machine: int
    interpreter: str
    page_sizes: set[int]
    needed: set[str]
    imported: set[str]
    versions: set[str]


def read_elf(binary):
    """For a 64-bit, little-endian file."""

    def text(at):
        return binary[at : binary.index(0, at)].decode()

    def table(layout, at, size):
        return list(struct.iter_unpack(layout, binary[at : at + size]))

    assert binary[:6] == b"\x7fELF\2\1"
    kind, machine, segments_at, sections_at, segment_count, section_count = struct.unpack_from(
        "<16xHH12xQQ8xH2xH", binary
    )
    pt_load, pt_interp, sht_dynamic, sht_dynsym, dt_needed = 1, 3, 6, 11, 1
    segments = table("<I4xQ32xQ", segments_at, 56 * segment_count)
    sections = table("<4xI16xQQI20x", sections_at, 64 * section_count)
    by_type = {section_type: rest for section_type, *rest in sections}
    symbols_at, symbols_size, link = by_type[sht_dynsym]
    _, names_at, names_size, _ = sections[link]
    symbols = table("<I2xH16x", symbols_at, symbols_size)
    dynamic = table("<qQ", *by_type[sht_dynamic][:2])
    names = binary[names_at : names_at + names_size].decode().split("\0")
    return Elf(
        kind,
        machine,
        interpreter=next(text(at) for role, at, _ in segments if role == pt_interp),
        page_sizes={alignment for role, _, alignment in segments if role == pt_load},
        needed={text(names_at + name) for tag, name in dynamic if tag == dt_needed},
        imported={text(names_at + name) for name, section in symbols if name and not section},
        versions={name for name in names if name.startswith("GLIBC_")},
    )


def make_ndk(folder, script=STAND_IN_CLANG):
    clang = folder / "toolchains/llvm/prebuilt/linux-x86_64/bin/clang"
    clang.parent.mkdir(parents=True, exist_ok=True)
    clang.write_text(f"#!/usr/bin/env python3\n{script}")
    clang.chmod(0o755)
    return clang


def call_for(source="", target=PHONE):
    return json.loads(cross_built(source, target).removeprefix(b"\x7fELF"))


@pytest.fixture(autouse=True)
def _no_ndk_and_an_empty_cache(monkeypatch, tmp_path):
    for variable in NDK_VARIABLES + SDK_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("KHARNESS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def ndk(monkeypatch, tmp_path):
    folder = tmp_path / "my [own] ndk"
    make_ndk(folder)
    monkeypatch.setenv("ANDROID_NDK_HOME", str(folder))
    return folder


def test_the_agent_builds_for_an_arm64_board_with_an_old_glibc(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    elf = read_elf(cross_built(agent_source(), BOARD))
    assert (elf.machine, elf.interpreter) == (EM_AARCH64, "/lib/ld-linux-aarch64.so.1")
    assert (elf.needed, elf.versions) == ({"libc.so.6", "libdl.so.2"}, {"GLIBC_2.17"})
    assert not (tmp_path / "home").exists()


def test_the_agent_builds_for_an_arm64_phone_without_the_ndk():
    elf = read_elf(cross_built(agent_source(), PHONE))
    assert (elf.type, elf.machine, elf.interpreter) == (ET_DYN, EM_AARCH64, "/system/bin/linker64")
    assert (elf.needed, elf.page_sizes) == ({"libc.so", "libdl.so"}, {16384})
    assert {"__libc_init", "__errno", "dlopen"} <= elf.imported
    assert elf.imported - set(BIONIC.split()) == set()


@pytest.mark.parametrize(
    ("machine", "triple"),
    [("aarch64", "aarch64-linux-android24"), ("armv8l", "armv7a-linux-androideabi24")],
)
def test_the_ndk_comes_before_zig(ndk, machine, triple):
    call = call_for("int x;", Target("Android", machine))
    options = "-std=gnu11 -O2 -fPIE agent.c -pie -s -Wl,-z,max-page-size=16384 -o agent -ldl"
    clang = ndk / "toolchains/llvm/prebuilt/linux-x86_64/bin/clang"
    assert call["command"] == [str(clang), f"--target={triple}", *options.split()]
    assert call["source"] == "int x;"


@pytest.mark.parametrize("variable", NDK_VARIABLES)
def test_a_variable_names_the_ndk(monkeypatch, tmp_path, variable):
    clang = make_ndk(tmp_path / "named")
    make_ndk(tmp_path / "sdk/ndk/27.0.1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, "named")
    monkeypatch.setenv("ANDROID_HOME", "sdk")
    assert call_for()["command"][0] == str(clang)


@pytest.mark.parametrize("variable", SDK_VARIABLES)
def test_the_newest_whole_ndk_of_the_sdk_is_taken(monkeypatch, tmp_path, variable):
    make_ndk(tmp_path / "ndk/27.2.9")
    newest = make_ndk(tmp_path / "ndk/27.2.10")
    (tmp_path / "ndk/28.0.1").mkdir()
    monkeypatch.setenv("ANDROID_NDK_HOME", str(tmp_path / "removed"))
    monkeypatch.setenv(variable, str(tmp_path))
    assert call_for()["command"][0] == str(newest)


def test_this_machines_headers_are_kept_out(monkeypatch, ndk):
    monkeypatch.setenv("CPATH", "/usr/include")
    assert call_for()["CPATH"] is None


def test_a_build_is_kept_for_its_source_target_and_compiler(ndk):
    first = call_for("a")
    assert call_for("b")["source"] == "b"
    assert call_for("a", Target("Android", "x86_64")) != first
    assert call_for("a") == first
    make_ndk(ndk, STAND_IN_CLANG + "# a later version")
    assert call_for("a") != first


def test_a_build_that_was_emptied_in_the_cache_is_made_again(ndk, tmp_path):
    call_for("a")
    (kept,) = (tmp_path / "cache").glob("*/*")
    kept.write_bytes(b"")
    assert call_for("a")["source"] == "a"


def test_a_cache_that_cannot_be_written_is_no_error(ndk, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert call_for("a")["source"] == "a"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Target("Linux", "mips64"), "for Linux on the CPU 'mips64'; install a C compiler there"),
        (Target("Android", "\x1b[2J"), r"for Android on the CPU '\x1b[2J'"),
        (Target("Darwin", "x86_64"), "runs on Linux and Android, not on 'Darwin'"),
        (Target("Android", "armv7l"), "for armv7l; install the Android NDK and set ANDROID_NDK"),
    ],
)
def test_a_target_that_zig_cannot_serve_is_named(target, message):
    with pytest.raises(NoToolchain) as raised:
        cross_built("", target)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("target", "advice"),
    [(BOARD, "`pip install ziglang`$"), (PHONE, "`pip install ziglang`, or .* ANDROID_NDK_HOME")],
)
def test_with_no_toolchain_the_message_says_what_to_install(monkeypatch, tmp_path, target, advice):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    with pytest.raises(NoToolchain, match=advice):
        cross_built("", target)


def test_a_compilers_complaint_is_passed_on():
    with pytest.raises(NoToolchain, match=r"zig cannot build the agent here: .*error: no luck"):
        cross_built("#error no luck\n", PHONE)


def test_a_compiler_that_does_not_start_is_named(ndk):
    make_ndk(ndk).chmod(0o644)
    with pytest.raises(NoToolchain, match=r"clang cannot build the agent here: .*denied"):
        cross_built("", PHONE)


def test_a_compiler_that_hangs_is_stopped(monkeypatch, ndk):
    make_ndk(ndk, "import signal; signal.pause()")
    monkeypatch.setattr(toolchains, "BUILD_SECONDS", 0.1)
    with pytest.raises(NoToolchain, match="clang did not finish"):
        cross_built("", PHONE)
