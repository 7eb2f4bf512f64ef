"""The rules of the code base, and the package as it is shipped."""

import ast
import re
import subprocess
import sys
import zipfile

import pytest

from support import ROOT, kharness

PACKAGE = ROOT / "cli" / "kharness"
LAYERS = [
    {"errors", "limits", "files", "options"},
    {"tensors", "sources"},
    {"catalogue"},
    {"launch", "results"},
    {"backends"},
    {"checks"},
    {"workers"},
    {"runner", "dense"},
    {"search", "gate", "scaffold"},
    {"report"},
    {"commands", "api", "pytest_plugin", "pytest_catalogues", "__init__", "__main__"},
]


def imports():
    """(the importing part of kharness, the imported module's name) for every import."""
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield part, node.module
            elif isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)


def test_imports_point_backwards_only():
    rank = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    ours = {(part, name.split(".")[1]) for part, name in imports() if name.startswith("kharness.")}
    assert {pair for pair in ours if rank[pair[0]] < rank[pair[1]]} == set()


@pytest.mark.parametrize(
    ("library", "part"), [("click", "commands"), ("pyopencl", "backends"), ("moderngl", "backends")]
)
def test_a_library_stays_in_its_part(library, part):
    assert {user for user, name in imports() if name.split(".")[0] == library} == {part}


@pytest.mark.parametrize("arguments", [["--help"], ["list", "cases"], ["check", "cases"]])
def test_no_driver_is_imported_without_need(arguments):
    done = kharness(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, "numpy" in done.stderr) == (0, True)
    assert not re.search("pyopencl|moderngl", done.stderr)


def test_the_product_knows_no_bundled_kernel():
    names = "|".join(file.stem for file in (ROOT / "cases").glob("*.yaml"))
    files = [file for file in PACKAGE.rglob("*.*") if file.suffix != ".pyc"]
    assert [file for file in files if re.search(names, file.read_text(), re.IGNORECASE)] == []


def test_the_wheel_runs_its_bundled_catalogues_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert kharness("check", "bundled:", cwd=tmp_path, env=env).returncode == 0
    first = kharness("list", "bundled:im2col", cwd=tmp_path, env=env).stdout.splitlines()[0]
    done = kharness("run", "bundled:im2col", "-k", first, "--json", "r.json", cwd=tmp_path, env=env)
    assert done.returncode == 0
    assert "site/kharness/bundled/kernels/im2col.cl" in (tmp_path / "r.json").read_text()
