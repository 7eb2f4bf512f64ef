"""How a machine is named, reached and given its agent."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import kharness
from kharness.core.errors import InputError
from kharness.devices.remote.address import parse
from remote_support import adb_phone, library, script

SOUND = ("c.yaml", "-k", "before")


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("ssh://board", ["--", "board"]),
        ("ssh://me@10.0.0.7:2222/", ["-l", "me", "-p", "2222", "--", "10.0.0.7"]),
        ("ssh://me@corp@[fe80::1%usb0]", ["-l", "me@corp", "--", "fe80::1%usb0"]),
        ("adb", ["adb", "shell", "-T"]),
        ("adb:10.0.0.7:5555", ["adb", "-s", "10.0.0.7:5555", "shell", "-T"]),
    ],
)
def test_an_address_becomes_arguments(text, ending):
    assert parse(text).command("true")[-1 - len(ending) :] == [*ending, "exec sh -c true"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("board", "did you mean ssh://board?"),
        ("adb:", "takes adb, adb:SERIAL"),
        ("", "takes adb"),
        ("ssh://", "takes adb"),
        ("ssh://board/home", "takes adb"),
        ("ssh://board:0", "from 1 to 65535"),
        ("ssh://-oProxyCommand=x", "not a plain host"),
        ("ssh://$(x)", "not a plain host"),
        ("ssh://a;b@board", "not a plain host or user"),
        ("adb:a\nb", "control character"),
    ],
)
def test_a_bad_address_is_refused(text, words):
    with pytest.raises(InputError) as refusal:
        parse(text)
    assert words in str(refusal.value)


def test_adb_gets_its_agent_once_and_the_serial_stays_text(copying, tmp_path):
    serial, env = "a b; $(touch x)'", adb_phone(tmp_path)
    for _ in range(2):
        assert copying.cli("run", *SOUND, "--remote", f"adb:{serial}", env=env).returncode == 0
    calls = list(map(json.loads, (tmp_path / "calls").read_text().splitlines()))
    assert [call[:-1] for call in calls] == [["-s", serial, "shell", "-T"]] * 4
    assert [" -x c " in call[-1] for call in calls] == [False, True, False, False]
    folder = tmp_path / "data" / f"kharness-{os.getuid()}"
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700] * 2


def test_a_machine_out_of_reach_is_an_error_and_is_tried_once(copying, tmp_path):
    env = adb_phone(tmp_path)
    done = copying.cli("run", "c.yaml", "--remote", "adb:absent", "--json", "r.json", env=env)
    assert (done.returncode, copying.json("r.json")["counts"]) == (2, {"error": 3})
    assert len((tmp_path / "calls").read_text().splitlines()) == 1
    listed = copying.cli("devices", "--remote", "adb:absent", env=env)
    assert listed.returncode == 2
    for text in (done.stdout, listed.stderr):
        assert "cannot reach adb:absent: adb: device 'absent' not found" in text


def test_a_missing_client_is_named(copying):
    done = copying.cli("devices", "--remote", "adb", env={"PATH": str(copying.folder)})
    assert (done.returncode, "cannot start adb" in done.stderr) == (2, True)


def test_a_machine_whose_compiler_fails_gets_an_agent_built_here(copying, tmp_path):
    for name in ("cc", "gcc", "clang"):
        script(tmp_path / "phone", name, "echo no headers >&2; exit 1")
    inner = shutil.which("adb", path=adb_phone(tmp_path / "inner")["PATH"])
    env = script(tmp_path, "adb", f'PATH={tmp_path}/phone/bin:$PATH exec {inner} "$@"')
    assert copying.cli("run", *SOUND, "--remote", "adb", env=env).returncode == 0
    assert "cat >" in (tmp_path / "inner" / "calls").read_text()


def test_what_a_login_prints_and_an_odd_folder_do_no_harm(copying, tmp_path):
    env = script(tmp_path, "ssh", 'echo Welcome; for last; do :; done; exec sh -c "$last"')
    env["XDG_CACHE_HOME"] = str(tmp_path / "it's $(odd) {0} *")
    done = copying.cli("devices", "--remote", "ssh://board", env=env)
    assert (done.returncode, "PoCL" in done.stdout) == (0, True)
    env = {"KHARNESS_CACHE_DIR": env["XDG_CACHE_HOME"] + "/kharness"}
    assert copying.cli("devices", "--remote", "local", env=env).stdout == done.stdout


def test_a_machine_without_opencl_is_a_skip_that_says_where_it_looked(copying):
    done = copying.cli("run", *SOUND, "--remote", "local", env={"KHARNESS_OPENCL": "/no/such.so"})
    assert (done.returncode, "/no/such.so does not load" in done.stdout) == (3, True)


def test_a_full_disk_there_is_an_error(copying, tmp_path):
    full = library(tmp_path, "full.so", "int posix_fallocate64(void) { return 28; }")
    env = script(tmp_path, "ssh", f'for last; do :; done; LD_PRELOAD={full} exec sh -c "$last"')
    env["XDG_CACHE_HOME"] = str(tmp_path)
    done = copying.cli("run", *SOUND, "--remote", "ssh://board", env=env)
    assert (done.returncode, "No space left on device" in done.stdout) == (2, True)


def test_a_shader_is_skipped_and_never_run_here_instead(run_kernel):
    (result,) = run_kernel("void main() {}", file="k.comp", remote="local")
    assert (result.status, result.reason) == (
        "skip",
        "--remote runs only opencl cases, and this is gl",
    )


@pytest.mark.parametrize("flags", [["--sanitize"], ["--scheduler=x"], ["--remote=adb"]])
def test_flags_that_cannot_go_with_it_are_refused(copying, flags):
    done = copying.cli("run", *SOUND, "--remote", "local", *flags)
    assert (done.returncode, "--remote" in done.stderr) == (2, True)


def test_compare_sets_it_against_this_machine_and_bench_times_it(copying):
    done = copying.cli("compare", *SOUND, "--remote", "local", "--json", "c.json")
    assert done.returncode == 0
    assert [side["label"] for side in copying.json("c.json")["sides"]] == ["this machine", "local"]
    assert done.stdout.count("through local") == 1
    done = copying.cli("bench", *SOUND, "--remote", "local")
    assert (done.returncode, "through local" in done.stdout) == (0, True)


def test_the_api_and_the_plugin_take_it(copying):
    (result,) = kharness.run(copying.folder / "c.yaml", k="before", remote="local").results
    assert (result.status, result.remote) == ("pass", "local")
    command = [sys.executable, "-m", "pytest", "--kharness", "--kharness-remote=local", *SOUND]
    env = os.environ | {"KHARNESS_OPENCL": "/no/such.so"}
    done = subprocess.run([*command, "-rs"], cwd=copying.folder, env=env, capture_output=True)
    assert b"no OpenCL device on local" in done.stdout
