"""Gets each distinct program compiled once: from memory, from the cache, in a batch, or alone."""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kharness.catalogue.variant import Stage
from kharness.core.options import Options
from kharness.devices.protocol import Backend, BuildError, Built, Kernel
from kharness.execution.watch import Phase, Watch
from kharness.languages.opencl.batch import batch_key, join
from kharness.launch.cache import BinaryCache, Entry

_KEPT_BETWEEN_JOBS = 32


class Compiled(NamedTuple):
    built: Built
    entry: str
    direct: bool
    """Whether it was compiled here and now from the variant's own text."""

    def kernel(self) -> Kernel:
        return self.built.kernel(self.entry)


class Builder:
    def __init__(self, backend: Backend, watch: Watch) -> None:
        self.backend, self.watch = backend, watch
        self.cache = BinaryCache()
        self._ready: OrderedDict[str, Compiled] = OrderedDict()

    def prepare(self, stages: Iterable[Stage], options: Options) -> None:
        """Load what the cache has and batch what it lacks. `get` builds whatever is left."""
        while len(self._ready) > _KEPT_BETWEEN_JOBS:
            self._ready.popitem(last=False)
        if self.backend.fingerprint is None:
            return
        batches: dict[Hashable, dict[str, Stage]] = defaultdict(dict)
        with self.watch.during(Phase.BATCH):
            for stage in stages:
                key = self._key(stage, options)
                if key in self._ready or (options.cache and self._load(key, stage, options)):
                    self._ready.move_to_end(key)
                elif options.batch and (shared := batch_key(stage.program, stage.kernel)):
                    batches[shared][key] = stage
        for members in batches.values():
            with self.watch.during(Phase.BATCH), suppress(BuildError):
                self._batch(members, options)

    def get(self, stage: Stage, options: Options) -> Compiled:
        key = self._key(stage, options)
        if key not in self._ready:
            with self.watch.during(Phase.BUILD):
                built = self.backend.build(stage.program.text, _flags(stage, options))
                if stage.kernel not in built.entries:
                    listed = ", ".join(built.entries) or "none; is a define missing?"
                    raise BuildError(f"no entry point '{stage.kernel}'; those built: {listed}")
                self._keep(built, {key: stage.kernel}, direct=True)
                self._store(built, {key: stage.kernel}, options)
        return self._ready[key]

    def _key(self, stage: Stage, options: Options) -> str:
        """The switches are part of it, so that turning one off never meets its products."""
        switches = (options.batch, options.cache)
        head = repr((self.backend.fingerprint, _flags(stage, options), stage.kernel, switches))
        return hashlib.sha256((head + stage.program.text).encode(errors="replace")).hexdigest()

    def _batch(self, members: Mapping[str, Stage], options: Options) -> None:
        stages = list(members.values())
        text, names = join([(stage.program, stage.kernel) for stage in stages])
        built = self.backend.build(text, _flags(stages[0], options))
        entries = {
            key: name for key, name in zip(members, names, strict=True) if name in built.entries
        }
        self._keep(built, entries, direct=False)
        self._store(built, entries, options)

    def _load(self, key: str, stage: Stage, options: Options) -> bool:
        if (entry := self.cache.find(key)) is None:
            return False
        try:
            built = self.backend.load(entry.binary, _flags(stage, options))
        except BuildError:
            return False
        self._keep(built, entry.entries, direct=False)
        return True

    def _store(self, built: Built, entries: Mapping[str, str], options: Options) -> None:
        if options.cache and entries and (binary := built.binary(len(entries))):
            self.cache.store(Entry(binary, entries))

    def _keep(self, built: Built, entries: Mapping[str, str], direct: bool) -> None:
        for key, entry in entries.items():
            self._ready[key] = Compiled(built, entry, direct)
            self._ready.move_to_end(key)


def _flags(stage: Stage, options: Options) -> Sequence[str]:
    return (*stage.program.options, *([] if options.optimise else ["-cl-opt-disable"]))
