"""Kernel sources as a commit has them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kharness.catalogue.selection import Choice, Selection
from kharness.core.errors import InputError, Place, shown
from kharness.core.results import Result
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.vcs.git import Commit, Repository, repository_of

_FOLLOWED = 3  # files of a moved folder whose history is searched for its old name


class RevisionFiles(SourceFiles):
    """Files outside the repository, and those that git ignores, still come from the disk."""

    def __init__(self, repository: Repository, commit: Commit, untracked: bool = False) -> None:
        """With `untracked`, so does every file that a checkout would leave in place."""
        super().__init__()
        self.repository, self.commit, self.untracked = repository, commit, untracked
        self.contents: dict[Path, bytes | None] = {}
        """Every path of the repository that was tried, and what the commit has there."""
        self._moved: dict[Request, Request] = {}

    def read(self, path: Path) -> bytes | None:
        repository = self.repository
        if not path.is_relative_to(repository.root):
            return super().read(path)
        if path not in self.contents:
            self.contents[path] = repository.read(self.commit.hash, path)
        if self.contents[path] is None and path.is_file():
            stays = not repository.tracks(path) if self.untracked else repository.ignores(path)
            return super().read(path) if stays else None
        return self.contents[path]

    def located(self, request: Request) -> Request:
        if request not in self._moved:
            folders = tuple(moved for folder in request.folders for moved in self._folders(folder))
            moved = request.with_paths(map(self._file, request.paths))
            self._moved[request] = replace(moved, folders=folders)
        return self._moved[request]

    @cached_property
    def _renames(self) -> dict[Path, Path]:
        return self.repository.renames(self.commit.hash)

    def _file(self, path: Path) -> Path:
        """The name that the commit has for a source file."""
        if self.read(path) is not None or not path.is_relative_to(self.repository.root):
            return path
        if path in self._renames:
            return self._renames[path]
        for name in self.repository.former_names(path):
            if self.read(name) is not None:
                return name
        message = f"source file '{shown(path)}' is not in commit {self.commit.hash[:10]}"
        raise InputError(message + self.repository.fetch_hint())  # its renaming may be cut off

    def _folders(self, folder: Path) -> list[Path]:
        """An include folder, or if the commit lacks it, the folders that its files were in."""
        repository = self.repository
        if repository.root not in folder.parents:
            return [folder]
        if repository.names("ls-tree", self.commit.hash, "--", repository.relative(folder)):
            return [folder]
        samples = repository.names("ls-files", "--", repository.relative(folder))[:_FOLLOWED]
        followed = [
            (now, then)
            for now in map(repository.root.joinpath, samples)
            for then in repository.former_names(now)
            if self.read(then) is not None
        ]
        moved = (
            then.parents[depth]
            for now, then in (*self._renames.items(), *followed)
            if now.is_relative_to(folder)
            and (depth := len(now.relative_to(folder).parts) - 1) < len(then.parents)
        )
        return [folder, *dict.fromkeys(moved)]


def at_revision(selection: Selection, revision: str) -> tuple[list[Choice], str]:
    """The choices with the sources that a checkout would give them, and the commit's hash."""
    repository = source_repository(selection.choices)
    files = RevisionFiles(repository, repository.commit(revision), untracked=True)
    cases = {case: replace(case, files=files) for case in selection.cases}
    return [Choice(cases[c.case], c.params) for c in selection.choices], files.commit.hash


def at_commit(result: Result, commit: str | None) -> Result:
    """With a rerun command for that commit's sources: `kharness run` reads only the work tree."""
    if commit is None:
        return result
    command = result.rerun.replace("kharness run", "kharness explain", 1)
    return replace(result, rerun=f"{command} --rev {commit[:10]}")


class _Blank(SourceFiles):
    def read(self, path: Path) -> bytes:
        return b""

    def located(self, request: Request) -> Request:
        return Request(request.path)


def source_repository(choices: Iterable[Choice]) -> Repository:
    """The one repository that holds the choices' source files, whether or not the disk has them.

    Of files that are joined, the last counts. The others may lie outside it, as headers may.
    """
    blank = _Blank()
    paths = {
        stage.program.unit.path
        for choice in choices
        for stage in replace(choice.case, files=blank).variant(choice.params).stages
    }
    found = {repository_of(path): path for path in sorted(paths)}
    (first, _), *others = found.items()
    if others:
        message = f"is outside {first.root}, which holds other sources; select fewer cases with -k"
        raise InputError(message, Place(shown(others[0][1])))
    return first
