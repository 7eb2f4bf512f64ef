"""What `compare` and `bench` set side by side: two devices, sources or revisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError, shown
from kharness.core.options import Options
from kharness.core.results import Result
from kharness.execution.runner import Runner
from kharness.vcs.revisions import RevisionFiles, at_commit, source_repository


class Contrast(NamedTuple):
    """The values of --device, --source, --rev and --remote. One value holds for both sides."""

    devices: Sequence[str | None] = ()
    sources: Sequence[Path | None] = ()
    """None is the catalogue's own."""
    revisions: Sequence[str | None] = ()
    """None is the work tree."""
    remotes: Sequence[str | None] = ()
    """None is this machine."""

    @property
    def is_pair(self) -> bool:
        return any(len(values) > 1 for values in self)

    def with_work_tree(self) -> "Contrast":
        """A lone revision, with nothing else to tell the sides apart, faces the work tree."""
        lone = self.revisions and not self.is_pair
        return self._replace(revisions=(*self.revisions, None)) if lone else self

    def with_own_source(self) -> "Contrast":
        """Likewise, a lone source faces the catalogue's own."""
        lone = self.sources and not self.is_pair
        return self._replace(sources=(None, *self.sources)) if lone else self

    def with_this_machine(self) -> "Contrast":
        """Likewise, a lone remote faces this machine."""
        lone = any(self.remotes) and not self.is_pair
        return self._replace(remotes=(None, *self.remotes)) if lone else self


@dataclass(frozen=True)
class Side:
    label: str
    variants: Sequence[Variant]
    options: Options
    commit: str | None = None

    def run(self, runner: Runner, indices: Iterable[int], **changes: Any) -> list[Result]:
        """The results of some of the variants, with `changes` made to the options."""
        variants = [self.variants[index] for index in indices]
        results = runner.results(variants, replace(self.options, **changes))
        return [at_commit(result, self.commit) for result in results]


def sides_of(choices: Sequence[Choice], options: Options, contrast: Contrast) -> list[Side]:
    """Two sides, or one if nothing is given twice."""
    for flag, values in zip(("--device", "--source", "--rev", "--remote"), contrast, strict=True):
        if len(values) > 2:
            raise InputError(f"there are two sides, so give {flag} at most twice")
    return [_side(choices, options, contrast, index) for index in range(1 + contrast.is_pair)]


def bare_variants(choices: Sequence[Choice], **changes: Any) -> list[Variant]:
    """The variants with `changes` made to their cases, and with no failure excused."""
    cases = {case: replace(case, **changes) for case in {choice.case for choice in choices}}
    return [replace(cases[c.case].variant(c.params), xfail=()) for c in choices]


def _side(choices: Sequence[Choice], options: Options, contrast: Contrast, index: int) -> Side:
    device = contrast.devices[-index] if contrast.devices else None
    source = contrast.sources[-index] if contrast.sources else None
    revision = contrast.revisions[-index] if contrast.revisions else None
    remote = contrast.remotes[-index] if contrast.remotes else None
    changes: dict[str, Any] = {"source": source.resolve()} if source else {}
    commit = None
    if revision is not None:
        moved = [replace(c, case=replace(c.case, **changes)) for c in choices]
        repository = source_repository(moved)
        commit = repository.commit(revision)
        changes["files"] = RevisionFiles(repository, commit)
    names = (
        device or "",
        shown(source) if source else "the catalogue's source",
        revision or "the work tree",
        remote or "this machine",
    )
    label = ", ".join(name for name, values in zip(names, contrast, strict=True) if len(values) > 1)
    options = replace(options, devices=(device,) if device else (), remote=remote)
    return Side(label, bare_variants(choices, **changes), options, commit and commit.hash)
