"""Shards split a selection exactly, and `merge` puts only a whole set together."""

import json
import shutil

import pytest

from gate_support import CASES, fill, outcomes
from kharness.gate.shards import split

pytestmark = pytest.mark.needs("gl")


def shards(command, count, *words):
    for index in range(1, count + 1):
        command("run", "k.yaml", "--shard", f"{index}/{count}", "--json", f"{index}.json", *words)
    return [f"{index}.json" for index in range(1, count + 1)]


def test_three_shards_from_three_folders_merge_into_the_plain_run(
    plain, project, command, monkeypatch
):
    for index in (1, 2, 3):
        monkeypatch.chdir(shutil.copytree(plain.folder, project.folder / f"machine{index}"))
        words = ("run", "k.yaml", "--shard", f"{index}/3", "--json", f"../{index}.json", "-j", "1")
        type(project)(project.folder / f"machine{index}", None).cli(
            *words, env={"PYTHONHASHSEED": str(index)}
        )
    monkeypatch.chdir(project.folder)
    done = command("merge", "3.json", "1.json", "2.json", "--json", "all.json", "--html", "r.html")
    merged, whole = project.json("all.json"), plain.json("plain.json")
    assert outcomes(merged) == outcomes(whole)
    assert (done.exit_code, merged["selected"]) == (whole["exit_code"], whole["selected"])
    assert "k/wrong" in (project.folder / "r.html").read_text()


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 40])
def test_a_split_is_exact_and_divides_only_a_program_beyond_a_fair_share(project, count):
    fill(project, many="params: {N: {min: 1, max: 3}, F: [1, 2, 3, 4]}, defines: {FACTOR: $F}")
    variants = project.variants("k.yaml")
    shares = split(variants, count)
    assert sorted(id for share in shares for id in share) == sorted(v.id for v in variants)
    assert all(shares)
    homes = {(v.program_identity, n) for v in variants for n, s in enumerate(shares) if v.id in s}
    assert len(homes) == (4 if count <= 4 else 12)


def test_an_empty_shard_is_a_stated_success(project, command):
    fill(project, "stored")
    done = command("run", "k.yaml", "--shard", "2/2")
    assert (done.exit_code, "shard 2/2: 0 of 1 variants" in done.output) == (0, True)
    assert command("merge", *shards(command, 2)).exit_code == 0


def test_a_missing_or_repeated_shard_is_refused(project, command):
    fill(project, "good")
    files = shards(command, 3)
    stale = project.write("r.xml", "green")
    done = command("merge", "1.json", "3.json", "--junit", stale)
    assert (done.exit_code, "missing shard 2/3" in done.output, stale.exists()) == (2, True, False)
    done = command("merge", *files, "2.json")
    assert (done.exit_code, "shard 2/3 is repeated" in done.output) == (2, True)


@pytest.mark.parametrize(
    ("words", "edited", "cause"),
    [
        (["--shard", "2/2", "--seed", "1"], None, "its seed is 1, not 0"),
        (["--shard", "2/2", "--set", "N=[4,5,6]"], None, "another selection"),
        (["--shard", "2/2", "--compile-only"], None, "its mode is 'compile-only'"),
        (["--shard", "2/3"], None, "one of 3 shards"),
        ([], None, "only one of them is a shard"),
        (["--shard", "2/2"], "scale.comp", "other sources"),
        (["--shard", "2/2"], "k.yaml", "other sources"),
        (["--shard", "2/2"], "refs/helpers/factor.py", "other sources"),
    ],
)
def test_a_foreign_shard_is_refused(project, command, words, edited, cause):
    fill(project, "good")
    command("run", "k.yaml", "--shard", "1/2", "--json", "1.json")
    if edited:
        project.write(edited, (project.folder / edited).read_text() + "\n\n")
    command("run", "k.yaml", *words, "--json", "2.json")
    done = command("merge", "1.json", "2.json")
    assert (done.exit_code, cause in done.output) == (2, True), done.output


def test_a_shard_that_lost_a_result_is_not_green(project, command):
    fill(project, "good")
    files = shards(command, 2)
    project.write("1.json", json.dumps(project.json("1.json") | {"results": []}))
    done = command("merge", *files)
    assert (done.exit_code, "2 not run" in done.output) == (1, True)


def test_the_terms_of_the_shards_hold_in_the_merge(project, command):
    fill(project, "good", "wrong", gone=CASES["good"])
    command("run", "k.yaml", "-k", "wrong", "-k", "N=1", "--json", "base.json")
    fill(project, "good", "wrong", "lacking")
    done = command("merge", *shards(command, 2, "--baseline", "base.json"), "--json", "all.json")
    inherited = project.json("all.json")["baseline"]
    assert done.exit_code == 0
    assert (inherited["known"], inherited["vanished"]) == (["k/wrong"], ["k/gone[N=1]"])
    files = shards(command, 2)
    assert command("merge", *files).exit_code == 1
    assert command("merge", *files, "--baseline", "base.json", "--json", "all.json").exit_code == 0
    assert project.json("all.json")["baseline"] == inherited
    files = shards(command, 2, "--fail-on-skip")
    assert command("merge", *files, "--baseline", "base.json").exit_code == 1


def test_whole_runs_merge_if_they_share_no_variant_and_agree_on_sources(project, command):
    fill(project, "good", "stored")
    command("run", "k.yaml", "-k", "good", "--json", "a.json")
    command("run", "k.yaml", "-k", "stored", "--json", "b.json")
    assert "4 passed" in command("merge", "a.json", "b.json").output
    assert "'k/stored' is repeated" in command("merge", "b.json", "b.json").output
    project.write("scale.comp", (project.folder / "scale.comp").read_text() + "\n")
    command("run", "k.yaml", "-k", "stored", "--json", "b.json")
    assert "its source 'scale.comp' differs" in command("merge", "a.json", "b.json").output
