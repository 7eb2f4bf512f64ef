"""The part of a repository's history that touches some files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from kharness.vcs.git import Repository

Graph = Mapping[str, Sequence[str]]
"""Each commit's nearest ancestors in the graph; children come before their parents."""


def suspects(repository: Repository, bad: str, good: Iterable[str], paths: Iterable[Path]) -> Graph:
    """The commits that touch `paths` and lead to `bad`, but to none of `good`."""
    revisions = [bad, *(f"^{commit}" for commit in good)]
    walk = ("--literal-pathspecs", "rev-list", "--parents", "--topo-order")
    listed = repository.text(*walk, *revisions, "--", *_names(repository, paths))
    return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}


def is_cut_off(repository: Repository, bad: str, good: str) -> bool:
    """Whether a shallow clone hides the parents of a commit that leads to `bad` but not `good`."""
    roots = repository.text("rev-list", "--max-parents=0", bad, f"^{good}", "--").split()
    headers = (repository.text("cat-file", "commit", root).partition("\n\n")[0] for root in roots)
    return any("\nparent " in header for header in headers)


def midpoint(graph: Graph, eligible: Collection[str]) -> str | None:
    """The eligible commit whose verdict, whichever it is, rules out the most."""
    ancestry: dict[str, int] = {}
    for number, commit in enumerate(reversed(list(graph))):
        ancestry[commit] = 1 << number
        for parent in graph[commit]:
            ancestry[commit] |= ancestry.get(parent, 0)
    return min(
        (commit for commit in ancestry if commit in eligible),
        key=lambda commit: abs(2 * ancestry[commit].bit_count() - len(graph)),
        default=None,
    )


def patch(repository: Repository, before: str | None, after: str, paths: Iterable[Path]) -> str:
    """The unified diff of `paths`. With nothing `before`, the commit is a root."""
    flags = ("-p", "-M", "--no-color", "--no-commit-id", "--submodule=diff", before or "--root")
    names = _names(repository, paths)
    return repository.text("--literal-pathspecs", "diff-tree", *flags, after, "--", *names)


def _names(repository: Repository, paths: Iterable[Path]) -> list[str]:
    """To its parent's history, all of a submodule is one path."""
    tops = {inner.root if (inner := repository.nested(path)) else path for path in paths}
    return sorted(map(repository.relative, tops))
