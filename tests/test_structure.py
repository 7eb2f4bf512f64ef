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
    {"core"},
    {"tensors", "devices"},
    {"languages", "core.results"},
    {"catalogue"},
    {"launch", "reference"},
    {"judge"},
    {"execution", "vcs"},
    {"gate", "report"},
    {"tools"},
    {"commands", "api", "pytest_plugin", "pytest_catalogues", "__init__", "__main__"},
]
API_NAMES = {"opencl", "gl", "oclgrind", "vulkan", "vk-layer", "main"}
TELLTALE = r"(not )?([\w.]+\.)?(backend|preamble|language(\.suffix)?)"


def modules():
    """(the module's name below kharness, its tree) for every module."""
    for file in PACKAGE.rglob("*.py"):
        yield ".".join(file.relative_to(PACKAGE).with_suffix("").parts), ast.parse(file.read_text())


def part_of(module):
    return module if module == "core.results" else module.partition(".")[0]


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def imports():
    """(the importing part of kharness, the imported name) for every import."""
    return {(part_of(module), name) for module, tree in modules() for name in imported(tree)}


def branches_on_the_language(tree):
    """Whatever names one language or API, or tests a value that tells which is in use."""
    particular = re.compile(r"kharness\.(languages|devices)\.(opencl|glsl|gl|vulkan)\b")
    yield from filter(particular.match, imported(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node.value in API_NAMES:
            yield node.value
        elif isinstance(node, ast.Compare):
            yield from filter(is_telltale, (node.left, *node.comparators))
        elif isinstance(node, ast.If | ast.IfExp | ast.Match):
            yield from filter(is_telltale, [getattr(node, "test", None) or node.subject])
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "type"):
            yield from filter(is_telltale, node.args)


def is_telltale(node):
    return re.fullmatch(TELLTALE, ast.unparse(node))


def test_only_languages_and_devices_know_which_is_in_use():
    outside = (pair for pair in modules() if part_of(pair[0]) not in ("languages", "devices"))
    assert [name for name, tree in outside if any(branches_on_the_language(tree))] == []


@pytest.mark.parametrize(
    "code",
    [
        "x = stage.kernel == 'main'",
        "x = {'gl': 1}[name]",
        "if variant.backend != other: pass",
        "x = 1 if program.preamble else 2",
        "x = isinstance(program.language, Other)",
        "x = program.language.suffix == '.cl'",
        "from kharness.languages import glsl",
    ],
)
def test_a_branch_on_the_language_would_be_noticed(code):
    assert any(branches_on_the_language(ast.parse(code)))


def test_no_private_part_of_a_library_is_used():
    foreign = (name for _, name in imports() if not name.startswith(("kharness.", "__future__")))
    assert [name for name in foreign if "._" in name] == []
    private = re.compile(r"\b(cl|pyopencl|moderngl|pytest|np|yaml|click)\._[a-z]", re.IGNORECASE)
    assert [name for name, tree in modules() if private.search(ast.unparse(tree))] == []


def test_imports_point_backwards_only():
    rank = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    ours = {
        (part, "core.results" if ".core.results." in name else name.split(".")[1])
        for part, name in imports()
        if name.startswith("kharness.")
    }
    assert {pair for pair in ours if rank[pair[0]] < rank[pair[1]]} == set()


@pytest.mark.parametrize(
    ("library", "part"),
    [
        ("click", "commands"),
        ("pcpp", "languages"),
        ("pyopencl", "devices"),
        ("moderngl", "devices"),
    ],
)
def test_a_library_stays_in_its_part(library, part):
    assert {user for user, name in imports() if name.split(".")[0] == library} == {part}


@pytest.mark.parametrize("arguments", [["--help"], ["list", "cases"], ["check", "cases"]])
def test_no_driver_is_imported_without_need(arguments):
    done = kharness(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, "numpy" in done.stderr) == (0, True)
    assert not re.search(r"pyopencl|moderngl|\| +vulkan$", done.stderr, re.MULTILINE)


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
