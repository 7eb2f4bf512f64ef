"""Selects the variants that may behave otherwise than at a git revision. In doubt, it selects."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from kharness.catalogue.selection import Selection
from kharness.core.errors import InputError
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.languages.program import Unit
from kharness.reference.needs import python_needs
from kharness.vcs.git import Repository, repository_of, root_of


def changed_since(selection: Selection, revision: str) -> Selection:
    """The choices whose catalogue, bases, sources, references or data differ from `revision`.

    The work tree is compared, so uncommitted and untracked files count. A file that no repository
    with this revision holds counts as changed, and so does Python that may open files. The result
    may have no choices.
    """
    files, needs = _Watched(), cache(python_needs)
    cases = {case: replace(case, files=files) for case in selection.cases}
    inputs: dict[str, set[Path]] = {}  # for each variant whose files can all be known
    for choice in selection.choices:
        files.sought = {path.resolve() for path in choice.case.catalogues}
        try:
            variant = cases[choice.case].variant(choice.params)
            references = tuple(file for file, _ in variant.references.values())
            modules = tuple(name for name, _ in variant.modules.values())
            python = needs(references, variant.python, modules)
        except (InputError, OSError):  # the run says what is wrong
            continue
        if not python.opaque:
            inputs[choice.id] = files.sought | python.files | set(variant.data_files)
    known = [path.resolve() for case in cases for path in case.catalogues] + sorted(files.sources)
    baseline = _Baseline(revision, known)
    chosen = [c for c in selection.choices if c.id not in inputs or baseline.affects(inputs[c.id])]
    return replace(selection, choices=chosen)


class _Watched(SourceFiles):
    """Notes every path that is tried: a header that is gone from one matters as much."""

    def __init__(self) -> None:
        super().__init__()
        self.sought: set[Path] = set()
        self.sources: set[Path] = set()
        self._tried: dict[Request, set[Path]] = {}
        self._current: set[Path] = set()

    def read(self, path: Path) -> bytes | None:
        self._current.add(path)
        return super().read(path)

    def unit(self, request: Request, macros: Mapping[str, str]) -> Unit:
        self.sources.update(request.paths)
        self._current = self._tried.setdefault(request, set())
        unit = super().unit(request, macros)
        self.sought |= self._current
        return unit


class _Baseline:
    """The revision, in each of the repositories that hold `known` and have it."""

    def __init__(self, revision: str, known: list[Path]) -> None:
        roots = dict.fromkeys(root for path in known if (root := root_of(path)))
        found = {repo: repo.find(revision) for repo in map(Repository, roots)}
        self.commits = {repo: commit for repo, commit in found.items() if commit}
        if known and not self.commits:
            (next(iter(found), None) or repository_of(known[0])).commit(revision)
        self.differs = cache(self._differs)
        touched = [path for repo in self.commits for path in self._touched(repo)]
        self.relinked = [path.resolve() for path in touched if path.is_symlink()]

    def affects(self, paths: set[Path]) -> bool:
        # Paths arrive with their links resolved, which hides a link that now leads elsewhere.
        relinked = any(path.is_relative_to(target) for target in self.relinked for path in paths)
        return relinked or any(map(self.differs, paths))

    def _differs(self, path: Path) -> bool:
        now = SourceFiles().read(path)
        # Outermost first: a submodule is measured against the commit that its parent records.
        for repo in sorted(self.commits, key=lambda repo: repo.root):
            if path.is_relative_to(repo.root):
                commit, inner = self.commits[repo], repo.nested(path)
                if inner is None or repo.pinned(commit, inner):
                    return path.is_dir() or not repo.is_same(commit, path, now)
        return now is not None

    def _touched(self, repo: Repository) -> list[Path]:
        """All that may differ. Git lists a file whose time stamp alone has changed, too."""
        names = repo.names("diff-index", "--name-only", self.commits[repo], "--")
        names += repo.names("ls-files", "--others")  # ignored ones too
        return [repo.root / name for name in names]
