"""Once a data pattern has shown a fault, further runs establish which kinds of fault there are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from kharness.core.results import Evidence, Finding, Kind, Output
from kharness.judge import dependence
from kharness.judge.dependence import Masks
from kharness.judge.elements import element_finding
from kharness.judge.limits import Expectation
from kharness.judge.stray_writes import PLACES, damage_finding
from kharness.launch.memory import BODY, DeviceMemory, Region, Trial
from kharness.tensors.dtypes import Arrays, Mask, bits
from kharness.tensors.poison import Fill

_MAX_STRAY_INDICES = 4096


class CauseFinder:
    def __init__(
        self,
        memory: DeviceMemory,
        data: Arrays,
        expectations: Mapping[str, Expectation],
        seen: Sequence[Trial],
    ) -> None:
        """`seen` are the kept trials that raised the alarm; they count even if it never recurs."""
        self.memory, self.data, self.expectations = memory, data, expectations
        self.judged = memory.variant.judged
        self.masks: dict[tuple[str, Kind], Mask] = {}
        missing = [fill for fill in Fill if all(trial.fill is not fill for trial in seen)]
        self.trials = [*seen, *(memory.run(data, fill).kept() for fill in missing)]

    def findings(self) -> list[Finding]:
        damage = {d.region: (d, trial.fill) for trial in self.trials[::-1] for d in trial.damage}
        found = [damage_finding(one, fill, self.memory) for one, fill in damage.values()]
        return found + [finding for name in self.judged for finding in self._explain(name)]

    def evidence(self, pattern: str) -> Evidence:
        stray = {
            name: tuple(
                self.memory.variant.tensors[name].layout.index_of(int(position))
                for position in positions[:_MAX_STRAY_INDICES]
            )
            for trial in self.trials
            for (name, part), positions, _ in trial.damage
            if part == "padding"
        }
        return Evidence(pattern, self.data, self._outputs, stray, self.masks)

    def _explain(self, name: str) -> Iterator[Finding]:
        output, changed = self._outputs[name], self._changed[name]
        explained = output.unwritten.copy()

        def report(kind: Kind, claim: str, mask: Mask) -> Finding:
            np.logical_or(explained, mask, out=explained)
            earlier = self.masks.get((name, kind))
            self.masks[name, kind] = mask if earlier is None else mask | earlier
            return element_finding(kind, claim, mask, output, self.expectations.get(name))

        if output.unwritten.any():
            yield report(Kind.UNWRITTEN, "were never written", output.unwritten)
        suspect = (changed & ~explained).any() or output.wrong.any()
        if suspect and self.memory.variant.deterministic and self._unstable[name].any():
            mask = self._unstable[name] | (changed & ~explained)
            yield report(Kind.NONDETERMINISTIC, "differ between identical runs", mask)
        if (changed & ~explained).any():
            for region, masks in self._culprits.items():
                if (mask := masks[name] & ~output.unwritten).any():
                    finding = report(*_dependence_on(region, name), mask)
                    blame = {"depends_on": region.tensor, "region": region.part}
                    yield replace(finding, details={**finding.details, **blame})
        if self.memory.variant.deterministic and (changed & ~explained).any():
            yield report(
                Kind.STRAY_READ, "depend on memory outside the inputs", changed & ~explained
            )
        if (output.wrong & ~explained).any():
            yield report(Kind.MISMATCH, "are out of tolerance", output.wrong & ~explained)

    @cached_property
    def _outputs(self) -> dict[str, Output]:
        outputs = {}
        for name in self.judged:
            wrong = [self._wrong(name, trial) for trial in self.trials]
            got = self.trials[0].outputs[name].copy()
            # Show each wrong element as a run that got it wrong left it, the earliest run first.
            for trial, mask in zip(self.trials[::-1], wrong[::-1], strict=True):
                np.copyto(got, trial.outputs[name], where=mask)
            expectation = self.expectations.get(name)
            outputs[name] = Output(
                tensor=self.memory.variant.tensors[name],
                got=got,
                expected=expectation.values if expectation else None,
                wrong=(ever_wrong := np.asarray(np.logical_or.reduce(wrong))),
                unwritten=self._unwritten(name, ever_wrong),
            )
        return outputs

    def _unwritten(self, name: str, wrong: Mask) -> Mask:
        """Elements that keep what they started with, except where a prefill is the right value."""
        tensor = self.memory.variant.tensors[name]
        if (prefill := self.data.get(name)) is None:
            kept = [self.memory.holds_poison(name, trial) for trial in self.trials]
        else:
            kept = [wrong & (bits(trial.outputs[name]) == bits(prefill)) for trial in self.trials]
        mask = np.asarray(np.logical_and.reduce(kept) & (tensor.role != "inout"))
        if mask.any():
            # Adding to NaN or to a huge value leaves it as it was, and a prefill can be written.
            start = np.asarray(np.where(self.trials[0].outputs[name] == 3, 5, 3), tensor.dtype)
            probe = self.memory.run({**self.data, name: start}, self.trials[0].fill)
            mask &= probe.outputs[name] == start
        return mask

    def _wrong(self, name: str, trial: Trial) -> Mask:
        got, expectation = trial.outputs[name], self.expectations.get(name)
        wrong = expectation.compare(got).wrong if expectation else None
        return np.zeros(got.shape, bool) if wrong is None else wrong

    def _differ(self, one: Trial, other: Trial) -> Masks:
        masks = {n: bits(one.outputs[n]) != bits(other.outputs[n]) for n in self.judged}
        if self.memory.variant.deterministic:
            return masks
        return {
            n: mask & (self._wrong(n, one) | self._wrong(n, other)) for n, mask in masks.items()
        }

    @cached_property
    def _changed(self) -> Masks:
        return dependence.union([self._differ(self.trials[0], t) for t in self.trials[1:]])

    @cached_property
    def _unstable(self) -> Masks:
        return dependence.unstable(self.memory, self.data, self.trials, self._differ)

    @cached_property
    def _culprits(self) -> dict[Region, Masks]:
        if any(mask.any() for mask in self._unstable.values()):
            return {}
        return dependence.culprits(self.memory, self.data, self.trials, self._differ)


def _dependence_on(region: Region, name: str) -> tuple[Kind, str]:
    if region.part != BODY:
        return Kind.STRAY_READ, f"depend on {PLACES[region.part].format(region.tensor)}"
    holder = "it" if region.tensor == name else f"'{region.tensor}'"
    return Kind.UNWRITTEN, f"depend on what {holder} held before the launch"
