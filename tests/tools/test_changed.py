import numpy as np
import pytest

from history import History, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.gate.changed import changed_since

CATALOGUE = """
version: 1
backend: opencl
kernel: twice
tensors:
  src: {shape: [2], dtype: float32}
  dst: {shape: [2], dtype: float32, role: output}
global: [2]
expect: {dst: 2 * src}
cases:
  - {name: plain, source: plain.cl}
  - {name: header, source: header.cl, includes: [first, second, third]}
  - {name: python, source: plain.cl, references: {ref: refs/ref.py}}
  - {name: data, source: $file.cl, params: {file: [plain, other]},
     tensors: {src: {data: {file: src.npy}}}}
"""
DATA = ["data[file=plain]", "data[file=other]"]
ALL = ["plain", "header", "python", *DATA]


@pytest.fixture
def repo(tmp_path):
    history = History(tmp_path / "repo")
    np.save(history.folder / "src.npy", np.ones(2))
    files = {"c.yaml": CATALOGUE, "plain.cl": kernel(), "other.cl": kernel(), "notes.txt": ""}
    files |= {"header.cl": kernel(top='#include "a.h"'), "third/a.h": "// hidden"}
    files |= {"second/a.h": '#include "b.h"', "second/b.h": ""}
    files |= {"refs/ref.py": "import numpy\nfrom pack import part", "refs/unused.py": ""}
    files |= {"refs/pack/__init__.py": "", "refs/pack/part.py": "from .deep import x"}
    history.commit("start", files | {"refs/pack/deep.py": "x = 1"})
    return history


def changed(repo, revision="HEAD", **query):
    selection = changed_since(select(Query([repo.folder / "c.yaml"], **query)), revision)
    return [choice.id.removeprefix("c/") for choice in selection.choices]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"notes.txt": "x", "refs/unused.py": "x = 1", "third/a.h": "", "new.cl": ""}, []),
        ({"plain.cl": kernel()}, []),
        ({"other.cl": kernel("3")}, DATA[1:]),
        ({"other.cl": None}, DATA[1:]),
        ({"second/b.h": "// edited"}, ["header"]),
        ({"first/a.h": "// now shadows"}, ["header"]),
        ({"second/a.h": None}, ["header"]),
        ({"second/b.h": None}, ["header"]),
        ({"refs/pack/deep.py": "x = 2"}, ["python"]),
        ({"refs/pack/deep.py": None}, ["python"]),
        ({"src.npy": "other"}, DATA),
        ({"c.yaml": CATALOGUE + "# edited"}, ALL),
    ],
)
def test_selects_what_an_edit_reaches_committed_or_not(repo, files, expected):
    repo.write(files)
    before = repo.snapshot()
    assert changed(repo) == expected
    assert repo.snapshot() == before
    repo.commit("edit", {})
    assert changed(repo, "HEAD~1") == expected


@pytest.mark.parametrize(
    "python",
    [
        "table = open('ignored.txt').read()",
        "import numpy as np\ntable = np.load('/elsewhere/table.npy')",
        "from numpy import loadtxt as table",
        "import numpy as np\nread = getattr(np, 'lo' + 'ad')",
        "from scipy.io import loadmat",
        "import sqlite3",
        "import linecache",
        "from pack import opener",
    ],
)
def test_a_reference_that_may_open_files_is_always_selected(repo, python):
    files = {
        "refs/ref.py": python,
        "refs/pack/opener.py": "import io",
        "refs/linecache.py": "",
        ".gitignore": "ignored.txt",
    }
    repo.commit("read a table", files)
    assert changed(repo) == ["python"]


def test_line_ends_that_git_converts_are_no_change(repo):
    repo.commit("convert", {".gitattributes": "*.cl text eol=crlf\n"})
    source = repo.folder / "other.cl"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert changed(repo) == []
    source.write_bytes(source.read_bytes() + b"// edited\r\n")
    assert changed(repo) == DATA[1:]


def test_line_ends_that_git_leaves_alone_are_a_change(repo):
    source = repo.folder / "other.cl"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert changed(repo) == DATA[1:]


def test_a_link_that_leads_elsewhere_is_a_change(repo):
    (repo.folder / "second/a.h").unlink()
    (repo.folder / "second/a.h").symlink_to("../third/a.h")
    assert changed(repo) == ["header"]
    repo.commit("link", {})
    assert changed(repo) == []


def test_an_ignored_link_may_lead_anywhere(repo):
    repo.commit("ignore", {".gitignore": "first", "elsewhere/a.h": ""})
    (repo.folder / "first").symlink_to("elsewhere")
    assert changed(repo) == ["header"]


def test_a_source_outside_git_is_always_selected(repo, tmp_path):
    (tmp_path / "loose.cl").write_text(kernel())
    assert changed(repo, source=tmp_path / "loose.cl") == ALL


def test_a_submodule_is_measured_against_the_recorded_commit(repo):
    inner = History(repo.folder / "first")
    inner.commit("start", {"a.h": "// one"})
    repo.commit("add the submodule", {})
    assert changed(repo) == []
    inner.commit("edit", {"a.h": "// two"})
    assert changed(repo) == ["header"]


@pytest.mark.parametrize("revision", ["nowhere", "--all", "HEAD:plain.cl", "HEAD..HEAD"])
def test_an_unknown_revision_is_an_error(repo, revision):
    with pytest.raises(InputError, match=r"no revision|git failed"):
        changed(repo, revision)


def test_a_folder_outside_git_is_an_error(repo):
    (repo.folder / ".git").rename(repo.folder / "was-git")
    with pytest.raises(InputError, match="not in a git repository"):
        changed(repo)
