"""Machines to reach with --remote: a real sshd, and stand-ins for adb and the C compiler.

Each function fills a folder, and gives the environment under which kharness finds what is there.
"""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import psutil

from kharness.devices.registry import open_device
from support import SAME_CACHE

SSHD = Path(sys.prefix) / "sshd"
"""Debian's packages, as ./dev unpacks them."""
CABLE = Path(__file__).with_name("cable.py")

# Run by root, sshd demands a system user and a folder in /run. So it is told that it is an ordinary
# user, who also has a home and a shell of the test's choosing.
_ORDINARY_USER = """
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
uid_t getuid(void) { return 4242; }
uid_t geteuid(void) { return 4242; }
struct passwd *getpwuid(uid_t uid) {
    static struct passwd user = {"tester", "x", 4242, 4242, "", NULL, "/bin/sh"};
    user.pw_dir = getenv("TESTER_HOME");
    return &user;
}
struct passwd *getpwnam(const char *name) { return strcmp(name, "tester") ? NULL : getpwuid(0); }
"""
# A kernel's own crash must stay a signal, and a refused allocation an error code. Recording where
# each block was allocated would slow the driver's compiler severalfold.
_ASAN_OPTIONS = "handle_segv=0:allocator_may_return_null=1:malloc_context_size=0"


def script(folder, name, text):
    """Put a program first on PATH."""
    (programs := folder / "bin").mkdir(parents=True, exist_ok=True)
    (programs / name).write_text(f"#!/bin/sh\n{text}\n")
    (programs / name).chmod(0o755)
    return {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


def library(folder, name, source, *flags):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", folder / name, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / name


def ssh_board(folder, round_trip=None):
    """The host `board`: `sshd -i` behind a proxy command, so that no port is opened.

    With a `round_trip` in seconds, the file `pulled` in the folder pulls its cable.
    """
    (home := folder / "home").mkdir(parents=True)
    for key in ("host_key", "user_key"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    (folder / "known_hosts").write_text(f"board {(folder / 'host_key.pub').read_text()}")
    driver_cache = os.environ.get("POCL_CACHE_DIR") or platformdirs.user_cache_path("pocl/kcache")
    variables = {"POCL_CACHE_DIR": driver_cache, **SAME_CACHE}
    settings = " ".join(f'"{name}={value}"' for name, value in variables.items())
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\n"
        f"UsePAM no\nPasswordAuthentication no\nSetEnv {settings}\n"
    )
    server = [
        "env",
        f"LD_PRELOAD={library(folder, 'user.so', _ORDINARY_USER)}",
        f"LD_LIBRARY_PATH={':'.join(map(str, SSHD.glob('**/lib/*-linux-gnu*')))}",
        f"TESTER_HOME={home}",
        *(f"{SSHD}/usr/sbin/sshd", "-i", "-f", f"{folder}/sshd_config", "-E", f"{folder}/log"),
    ]
    if round_trip is not None:
        server = [sys.executable, str(CABLE), str(round_trip), f"{folder}/pulled", *server]
    (folder / "config").write_text(
        f"Host *\nProxyCommand {shlex.join(server)}\nUser tester\nIdentityFile {folder}/user_key\n"
        f"IdentityAgent none\nUserKnownHostsFile {folder}/known_hosts\nHostKeyAlias board\n"
        "RequestTTY force\nRemoteCommand false\n"  # a user's settings that would break the agent
    )
    return script(folder, "ssh", f'exec {shutil.which("ssh")} -F {folder}/config "$@"')


def adb_phone(folder):
    """Each call's arguments are added to the file `calls`, and `data` is /data/local/tmp."""
    program = f"""
import json, os, sys
arguments = sys.argv[1:]
with open({str(folder / "calls")!r}, "a") as calls:
    print(json.dumps(arguments), file=calls)
if arguments[:2] == ["-s", "absent"]:
    sys.exit("adb: device 'absent' not found")
line = " ".join(arguments[arguments.index("shell") + 2 :])
os.execv("/bin/sh", ["sh", "-c", line.replace("/data/local/tmp", {str(folder / "data")!r})])
"""
    return script(folder, "adb", f'exec {sys.executable} -c {shlex.quote(program)} "$@"')


def sanitized_agent(folder):
    """`--remote local` then builds its agent with AddressSanitizer. See `sanitizer_reports`."""
    checks = "-g -fsanitize=address,undefined -fno-sanitize-recover=all"
    return {
        **script(folder, "cc", f'exec {shutil.which("cc")} {checks} "$@"'),
        "KHARNESS_CACHE_DIR": str(folder / "cache"),
        "ASAN_OPTIONS": f"log_path={folder}/report:{_ASAN_OPTIONS}",
        "UBSAN_OPTIONS": f"log_path={folder}/report",
    }


def sanitizer_reports(folder):
    (agent,) = (folder / "cache" / "agent").iterdir()
    assert b"__asan_init" in agent.read_bytes()
    return [file.read_text() for file in folder.glob("report.*")]


def agents_in(folder):
    """The live processes of the agent that is installed below a folder, each parent first."""
    parents = {}
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).exe().startswith(f"{folder}/"):
                parents[process] = process.ppid()
    pids = {process.pid for process in parents}
    return sorted(parents, key=lambda process: parents[process] in pids)


@dataclass(frozen=True)
class NotingFlights:
    """For `Options.opener`. As each run is sent, it adds to a file how many are in flight."""

    file: Path

    def __call__(self, request):
        device = open_device(request)
        send = device.send

        def noted(*arguments):
            flight = send(*arguments)
            with self.file.open("a") as notes:
                print(len(device._flights), file=notes)
            return flight

        device.send = noted
        return device
