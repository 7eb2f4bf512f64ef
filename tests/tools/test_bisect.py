import shlex

import pytest

from history import CATALOGUE, History, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.tools.bisect.bisector import Bisector, Mark
from kharness.vcs.history import midpoint

RIGHT, WRONG, BROKEN = kernel(), kernel("3 * src[i]"), kernel("2 * src[i")
INCLUDING = kernel("FACTOR * src[i]", '#include "f.h"')


@pytest.fixture
def repo(project):
    """The kernel's repository. The catalogue is outside it."""
    project.write("c.yaml", CATALOGUE.replace("k.cl", "repo/k.cl"))
    history = History(project.folder / "repo")
    history.commit("start", {"k.cl": RIGHT})
    history.git("tag", "start")
    return history


@pytest.fixture
def bisect(project):
    def search(good="start", bad="HEAD", **query):
        selection = select(Query([project.folder / "c.yaml"], **query))
        return Bisector(selection, project.runner, Options(), lambda step: None).bisect(good, bad)

    return search


def test_finds_the_commit_among_broken_builds_and_leaves_the_repository_alone(project, repo):
    swapped = RIGHT.replace(
        "const float *src, __global float *dst", "float *dst, __global const float *src"
    )
    repo.commit("half done", {"k.cl": BROKEN})
    repo.commit("reorder the arguments", {"k.cl": swapped})
    repo.commit("half done again", {"k.cl": BROKEN})
    repo.commit("restore", {"k.cl": RIGHT})
    planted = repo.commit("speed [bold]up", {"k.cl": WRONG, "notes": "unrelated"})
    repo.commit("write notes", {"notes": "more"})
    repo.commit("break the build", {"k.cl": BROKEN})
    repo.commit("mend the build", {"k.cl": WRONG})
    repo.write({"k.cl": "staged"})
    repo.git("add", "k.cl")
    repo.write({"k.cl": "edited"})
    project.write("c.yaml", CATALOGUE)
    before = repo.snapshot()
    flags = ("--source", "repo/k.cl", "--good", "start", "--bad", "main", "--json", "out.json")
    done = project.cli("bisect", "c.yaml", "-j", 1, *flags)
    assert done.returncode == 0, done.stderr
    assert repo.snapshot() == before
    assert f"first bad commit: {planted} speed [bold]up" in done.stdout
    assert "-    dst[i] = 2 * src[i];\n+    dst[i] = 3 * src[i];" in done.stdout
    assert "unrelated" not in done.stdout
    assert "write notes" not in done.stdout
    assert "mismatch: 5 of 5" in done.stdout
    document = project.json("out.json")
    assert document["first_bad"]["hash"] == planted
    assert "skip" in {step["mark"] for step in document["steps"]}
    again = project.cli(*document["results"][0]["rerun"].split()[1:])
    assert again.returncode == 1
    assert "dst[i] = 3 * src[i];" in again.stdout


def test_says_when_skipped_commits_hide_the_answer(repo, bisect):
    hidden = [repo.commit("delete", {"k.cl": None}), repo.commit("break", {"k.cl": BROKEN})]
    hidden.append(repo.commit("mend", {"k.cl": WRONG}))
    found = bisect()
    assert found.first_bad is None
    assert [commit.hash for commit in found.candidates] == hidden
    assert found.exit_code == 3


def test_seeks_a_broken_build_when_that_is_the_failure(repo, bisect):
    repo.commit("wrong, but builds", {"k.cl": WRONG})
    planted = repo.commit("break", {"k.cl": BROKEN})
    repo.commit("comment", {"k.cl": BROKEN + "// later"})
    assert bisect().first_bad.hash == planted


def test_sees_a_header_that_neither_end_includes(repo, bisect):
    repo.commit("split", {"k.cl": INCLUDING, "f.h": "#define FACTOR 2"})
    planted = repo.commit("tune", {"f.h": "#define FACTOR 3"})
    repo.commit("inline", {"k.cl": WRONG, "f.h": None})
    found = bisect()
    assert found.first_bad.hash == planted
    assert "+#define FACTOR 3" in found.diff


def test_follows_a_renamed_source_and_include_folder(project, repo, bisect):
    good = repo.commit("split", {"k.cl": INCLUDING, "inc/f.h": "#define FACTOR 2"})
    planted = repo.commit("tune", {"inc/f.h": "#define FACTOR 3"})
    repo.git("mv", "k.cl", "new.cl")
    repo.git("mv", "inc", "headers")
    repo.commit("rename", {})
    repo.commit("annotate", {"new.cl": INCLUDING + "// words\n" * 200})
    project.write("c.yaml", CATALOGUE.replace("k.cl", "repo/new.cl\nincludes: repo/headers"))
    assert bisect(good).first_bad.hash == planted


def test_untracked_headers_stay_in_place(repo, bisect):
    good = repo.commit("split", {"k.cl": INCLUDING})
    planted = repo.commit("tune", {"k.cl": WRONG})
    repo.write({"f.h": "#define FACTOR 2"})
    assert bisect(good).first_bad.hash == planted


def test_blames_the_commit_that_moves_a_submodule(repo, bisect):
    inner = History(repo.folder / "lib")
    inner.commit("start", {"f.h": "#define FACTOR 2"})
    good = repo.commit("split", {"k.cl": INCLUDING.replace("f.h", "lib/f.h")})
    inner.commit("tune", {"f.h": "#define FACTOR 3"})
    planted = repo.commit("update lib", {})
    repo.commit("idle", {})
    found = bisect(good)
    assert found.first_bad.hash == planted
    assert "+#define FACTOR 3" in found.diff


def test_finds_a_commit_on_a_merged_branch(repo, bisect):
    repo.git("checkout", "-q", "-b", "side")
    planted = repo.commit("tune", {"k.cl": WRONG})
    repo.git("checkout", "-q", "main")
    repo.commit("comment", {"k.cl": kernel(top="// main")})
    repo.git("merge", "-q", "side", "-m", "merge")
    assert bisect().first_bad.hash == planted
    assert bisect(good="main~1", bad="side").first_bad.hash == planted


def test_blames_a_merge_of_two_good_branches(repo, bisect):
    repo.git("checkout", "-q", "-b", "side")
    repo.commit("add a macro", {"k.cl": kernel(top="#define FACTOR 3")})
    repo.git("checkout", "-q", "main")
    repo.commit("use it", {"k.cl": kernel("\n#ifdef FACTOR\n1 +\n#endif\n2 * src[i]")})
    repo.git("merge", "-q", "side", "-m", "merge")
    assert bisect().first_bad.subject == "merge"


def test_a_branch_that_only_carries_an_old_fault_is_not_blamed(repo, bisect):
    repo.commit("old fault", {"k.cl": WRONG})
    repo.git("branch", "side")
    good = repo.commit("fix", {"k.cl": RIGHT})
    repo.git("checkout", "-q", "side")
    repo.commit("comment", {"k.cl": kernel("3 * src[i]", "// side")})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "side", "-m", "merge")
    planted = repo.commit("new fault", {"k.cl": WRONG})
    assert bisect(good).first_bad.hash == planted


def test_a_variant_that_always_failed_is_left_out(project, repo, bisect):
    cases = "{name: twice}, {name: never, expect: {dst: src}}"
    project.write("c.yaml", CATALOGUE.replace("k.cl", "repo/k.cl").replace("{name: twice}", cases))
    repo.commit("comment", {"k.cl": kernel(top="// main")})
    planted = repo.commit("tune", {"k.cl": WRONG})
    found = bisect()
    assert (found.first_bad.hash, found.sought, found.ignored) == (
        planted,
        ("c/twice",),
        ("c/never",),
    )
    assert [step.mark for step in found.steps] == [Mark.BAD, Mark.GOOD, Mark.GOOD]


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("HEAD~1", "HEAD", "the good commit, .* does not pass either: mismatch"),
        ("start", "HEAD~2", "nothing fails at the bad commit"),
        ("HEAD", "start", "swapped"),
        ("nowhere", "HEAD", "no revision 'nowhere'"),
    ],
)
def test_checks_both_ends_first(repo, bisect, good, bad, message):
    for subject, files in (("idle", {}), ("tune", {"k.cl": WRONG}), ("idle", {})):
        repo.commit(subject, files)
    with pytest.raises(InputError, match=message):
        bisect(good, bad)


def test_the_midpoint_halves_a_chain_and_steps_round_a_skip():
    chain = {str(n): [str(n - 1)] for n in range(100, 0, -1)}
    assert midpoint(chain, chain.keys()) == "50"
    assert midpoint(chain, chain.keys() - {"49", "50"}) == "51"
    assert midpoint(chain, ()) is None


def make_shallow(repo, depth):
    origin = repo.folder.rename(repo.folder.with_name("origin"))
    repo.folder.mkdir()
    repo.git("clone", "-q", f"--depth={depth}", origin.as_uri(), ".")


@pytest.mark.parametrize("has_good", [False, True], ids=["no good end", "a gap"])
def test_a_shallow_clone_is_told_how_to_fetch(repo, bisect, has_good):
    planted = repo.commit("break it", {"k.cl": WRONG})
    repo.commit("go on", {"k.cl": WRONG + "// more"})
    make_shallow(repo, depth=1)
    if has_good:
        repo.git("fetch", "-q", "--depth=1", "origin", "tag", "start")
    with pytest.raises(InputError, match="the clone is shallow, so fetch") as refusal:
        bisect()
    repo.git(*shlex.split(str(refusal.value).rpartition(": git ")[2]))
    assert bisect().first_bad.hash == planted


def test_a_shallow_clone_is_searched_only_if_no_suspect_is_cut_off(repo, bisect):
    repo.git("checkout", "-q", "-b", "side")
    for number in range(4):
        repo.commit(f"side {number}", {"k.cl": f"{WRONG}// {number}"})
    repo.git("checkout", "-q", "main")
    good = repo.commit("write notes", {"notes": "some"})
    repo.git("merge", "-q", "--no-edit", "side")
    repo.commit("mend it", {"k.cl": RIGHT})
    planted = repo.commit("break it again", {"k.cl": WRONG})
    make_shallow(repo, depth=5)
    with pytest.raises(InputError, match=r"are missing; the clone is shallow"):
        bisect(good, "HEAD~2")
    assert bisect("HEAD~1").first_bad.hash == planted


@pytest.mark.parametrize("words", ["run --changed", "compare --rev"])
def test_other_commands_say_to_fetch_too(project, repo, words):
    repo.commit("go on", {"notes": "some"})
    make_shallow(repo, depth=1)
    done = project.cli(*words.split(), "HEAD~1", "c.yaml")
    assert (done.returncode, done.stderr.endswith("fetch --unshallow\n")) == (2, True)
