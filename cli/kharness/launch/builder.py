"""Gets each distinct program compiled once: from memory, from the cache, in a batch, or alone."""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kharness.catalogue.variant import Stage
from kharness.core.options import Options
from kharness.devices.protocol import BuildError, Device
from kharness.languages.language import Kernel
from kharness.languages.program import Program
from kharness.launch.cache import BinaryCache, SavedProgram

_KEPT_BETWEEN_JOBS = 32

Batch = Mapping[str, Stage]
"""Stages by their keys."""


class Ready(NamedTuple):
    kernel: Kernel
    direct: bool
    """Whether it was compiled here and now from the variant's own text."""


class Builder:
    def __init__(self, device: Device) -> None:
        self.device, self.description = device, device.describe()
        self.cache = BinaryCache()
        self._ready: OrderedDict[str, Ready] = OrderedDict()
        self._refused: set[str] = set()
        """The keys of this job's edits that had an error in their batch."""

    def plan(self, stages: Iterable[Stage], options: Options) -> list[Batch]:
        """Load what the cache has, and group what it lacks. `get` builds whatever is left."""
        self._release_oldest()
        self._refused.clear()
        if self.description.fingerprint is None:
            return []
        batches: dict[Hashable, dict[str, Stage]] = defaultdict(dict)
        for stage in stages:
            key, program = self._key(stage, options), stage.program
            if key in self._ready or (options.cache and self._load(key, program)):
                self._ready.move_to_end(key)
            elif options.batch and (shared := program.language.batch_key(program, stage.kernel)):
                batches[shared][key] = stage
        return [batch for batch in batches.values() if len(batch) > 1]

    def build(self, batch: Batch, options: Options) -> None:
        programs: dict[str, Program] = {}
        members: dict[Program, list[str]] = defaultdict(list)
        for stage in batch.values():
            members[programs.setdefault(stage.program.text, stage.program)].append(stage.kernel)
        language = next(iter(members)).language
        try:
            built = language.build_batch(self.device, members, options.optimise, options.cache)
        except BuildError:
            return
        named = {key: (programs[stage.program.text], stage.kernel) for key, stage in batch.items()}
        found = {key: built[member] for key, member in named.items() if member in built}
        self._refused |= {key for key, kernel in found.items() if kernel is None}
        self._keep({key: kernel for key, kernel in found.items() if kernel}, options, direct=False)

    def get(self, stage: Stage, options: Options) -> Ready:
        key, program = self._key(stage, options), stage.program
        if key in self._refused and not options.confirm:
            raise BuildError("the edit did not build in its batch")
        if key not in self._ready:
            language = program.language
            build = language.build_sanitized if options.sanitize else language.build
            kernel = build(self.device, program, stage.kernel, options.optimise)
            self._keep({key: kernel}, options, direct=True)
        return self._ready[key]

    def _key(self, stage: Stage, options: Options) -> str:
        """The switches are part of it, so that turning one off never meets its products."""
        switches = (options.optimise, options.batch, options.cache, options.sanitize)
        head = repr((self.description.fingerprint, stage.program.options, stage.kernel, switches))
        return hashlib.sha256((head + stage.program.text).encode(errors="replace")).hexdigest()

    def _load(self, key: str, program: Program) -> bool:
        if (saved := self.cache.find(key)) is None:
            return False
        try:
            built = self.device.load(saved.binary, program.options)
        except BuildError:
            return False
        for other, kernel in saved.kernels.items():
            if kernel.launched in built.entries:
                self._ready.setdefault(other, Ready(replace(kernel, program=built.program), False))
        return key in self._ready

    def _keep(self, kernels: dict[str, Kernel], options: Options, direct: bool) -> None:
        """The kernels are those of one program."""
        self._ready |= {key: Ready(kernel, direct) for key, kernel in kernels.items()}
        if not (kernels and options.cache and self.description.fingerprint):
            return
        first = next(iter(kernels.values()))
        if self.description.saving_compiles_all and first.entry_count > len(kernels):
            return
        if binary := self.device.save(first.program):
            self.cache.store(SavedProgram(binary, kernels))

    def _release_oldest(self) -> None:
        dropped = set()
        while len(self._ready) > _KEPT_BETWEEN_JOBS:
            dropped.add(self._ready.popitem(last=False)[1].kernel.program)
        for program in dropped - {ready.kernel.program for ready in self._ready.values()}:
            self.device.release(program)
