"""Reads a git repository. Nothing here writes to it: not to its work tree, index or HEAD."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kharness.core.errors import InputError, Place, shown
from kharness.core.shell import command_line

# A hook sets these for its own repository, and they would outrank `git -C`.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_PLAIN_LOG = ("--no-show-signature", "--no-color")


class Commit(NamedTuple):
    hash: str
    subject: str
    parents: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.hash[:10]} {self.subject}"


def root_of(path: Path) -> Path | None:
    """The innermost work tree above an absolute path, which need not exist."""
    return next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)


@dataclass(frozen=True)
class Repository:
    root: Path

    def ask(self, *arguments: str, given: bytes = b"") -> bytes | None:
        """Git's output, or None where it answers no with exit status 1."""
        env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
        command = ["git", "--no-optional-locks", "-C", str(self.root), *arguments]
        try:
            done = subprocess.run(command, input=given, capture_output=True, env=env, check=False)
        except OSError as error:
            raise InputError(f"cannot run git: {error.strerror}") from None
        if done.returncode not in (0, 1):
            cause = done.stderr.decode(errors="replace").strip()
            raise InputError(f"git failed: {cause}", Place(str(self.root)))
        return None if done.returncode else done.stdout

    def text(self, *arguments: str) -> str:
        return (self.ask(*arguments) or b"").decode(errors="replace")

    def names(self, command: str, *arguments: str) -> list[str]:
        """The fields of a command that lists file names."""
        listed = self.ask("--literal-pathspecs", command, "-z", *arguments) or b""
        return [os.fsdecode(field) for field in listed.split(b"\0") if field]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def find(self, revision: str) -> str | None:
        """The hash of the commit that a revision names."""
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        found = self.text(*verify, revision).strip()
        return (found.isalnum() and self.text(*verify, f"{found}^{{commit}}").strip()) or None

    def commit(self, revision: str) -> Commit:
        if (found := self.find(revision)) is None:
            hint = self.fetch_hint()
            raise InputError(f"no revision '{revision}' in the repository {self.root}{hint}")
        text = self.text("rev-list", "-1", "--format=%P%n%s", found, "--")
        _, parents, subject = (*text.split("\n"), "")[:3]
        return Commit(found, subject, tuple(parents.split()))

    def fetch_hint(self) -> str:
        """The tail of a message about something that a shallow clone may merely lack."""
        if self.text("rev-parse", "--is-shallow-repository").strip() != "true":
            return ""
        fetch = command_line(["git", "-C", str(self.root), "fetch", "--unshallow"])
        return f"; the clone is shallow, so fetch more history, and any branch it lacks: {fetch}"

    def read(self, commit: str, path: Path) -> bytes | None:
        """A file below the root as a commit has it, through its links and submodules."""
        if inner := self.nested(path):
            pinned = self.pinned(commit, inner)
            return inner.read(inner.commit(pinned).hash, path) if pinned else None
        request = os.fsencode(f"{commit}:{self.relative(path)}\n")
        answer = self.ask("cat-file", "--batch", "--follow-symlinks", given=request) or b""
        head, _, body = answer.partition(b"\n")
        return body[:-1] if body and head.split()[1:2] == [b"blob"] else None

    def is_same(self, commit: str, path: Path, content: bytes | None) -> bool:
        """Whether a file's content is the commit's, or what a checkout's filters make of that."""
        stored = self.read(commit, path)
        if stored is None or content is None or stored == content:
            return stored == content
        owner = self.nested(path) or self
        name = f"--path={owner.relative(path)}"
        cleaned = owner.ask("hash-object", "--stdin", name, given=content)
        return cleaned == owner.ask("hash-object", "--stdin", "--no-filters", given=stored)

    def nested(self, path: Path) -> "Repository | None":
        """The outermost repository between this one and a path below it."""
        between = [folder for folder in path.parents if self.root in folder.parents]
        return next((Repository(f) for f in between[::-1] if os.path.lexists(f / ".git")), None)

    def pinned(self, commit: str, inner: "Repository") -> str | None:
        """The commit of a submodule that a commit of this repository records."""
        entry = " ".join(self.names("ls-tree", commit, "--", self.relative(inner.root))).split()
        return entry[2] if entry[1:2] == ["commit"] else None

    def tracks(self, path: Path) -> bool:
        """Whether the index has the file, or the submodule that holds it."""
        inner = self.nested(path)
        return bool(self.names("ls-files", "--", self.relative(inner.root if inner else path)))

    def ignores(self, path: Path) -> bool:
        inner = self.nested(path)
        name = self.relative(inner.root if inner else path)
        return self.ask("check-ignore", "--quiet", "--", name) is not None

    def renames(self, commit: str) -> dict[Path, Path]:
        """For files of HEAD, their other names in a commit."""
        flags = ("-r", "-M", "--diff-filter=R", "--name-status")
        fields = self.names("diff-tree", *flags, "HEAD", commit, "--")
        pairs = zip(fields[1::3], fields[2::3], strict=True)
        return {self.root / now: self.root / then for now, then in pairs}

    def former_names(self, path: Path) -> list[Path]:
        """Newest first. Unlike `renames`, this follows a file that was since rewritten."""
        flags = ("--follow", "--diff-filter=R", "--name-status", "--format=", *_PLAIN_LOG)
        fields = self.names("log", *flags, "HEAD", "--", self.relative(path))
        return [self.root / name for name in fields[1::3]]


def repository_of(path: Path) -> Repository:
    if (root := root_of(path)) is None:
        raise InputError("is not in a git repository", Place(shown(path)))
    return Repository(root)
