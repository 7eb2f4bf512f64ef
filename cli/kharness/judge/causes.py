"""Once a data pattern has shown a fault, further runs establish which kinds of fault there are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from kharness.core.results import Evidence, Finding, Kind, Output
from kharness.judge import dependence
from kharness.judge.checks import MAY_LEAVE, Checks, still_poison
from kharness.judge.dependence import Masks
from kharness.judge.elements import element_finding
from kharness.judge.limits import Expectation
from kharness.judge.stray_writes import damage_finding, place_of
from kharness.launch.memory import BODY, DeviceMemory, Region, Trial
from kharness.tensors.dtypes import Array, Arrays, Mask, bits
from kharness.tensors.poison import Fill

_MAX_STRAY_INDICES = 4096


class CauseFinder:
    def __init__(
        self,
        memory: DeviceMemory,
        data: Arrays,
        expectations: Mapping[str, Expectation],
        checks: Checks,
        seen: Sequence[Trial],
    ) -> None:
        """`seen` are the kept trials that raised the alarm; they count even if it never recurs."""
        self.memory, self.data, self.expectations = memory, data, expectations
        self.checks, self.variant = checks, memory.variant
        self.judged = memory.variant.judged
        self.masks: dict[tuple[str, Kind], Mask] = {}
        missing = [fill for fill in Fill if all(trial.fill is not fill for trial in seen)]
        self.trials = list(seen)
        for fill in missing:
            self.trials.append(self._kept(memory.run(data, fill)))

    def _kept(self, trial: Trial) -> Trial:
        """Outputs with the bits of the first trial's share its arrays."""
        for first in self.trials[:1]:
            pairs = ((values, first.outputs[name]) for name, values in trial.outputs.items())
            if all(np.array_equal(bits(one), bits(other)) for one, other in pairs):
                return replace(trial, outputs=first.outputs)
        return trial.kept()

    def findings(self) -> list[Finding]:
        damage = {d.region: (d, trial.fill) for trial in self.trials[::-1] for d in trial.damage}
        found = [damage_finding(one, fill, self.memory) for one, fill in damage.values()]
        for name in self.judged:  # the fields of a struct may all have one check
            found += [new for new in self._explain(name) if not any(_same(new, f) for f in found)]
        return found

    def evidence(self, pattern: str) -> Evidence:
        stray = {
            name: tuple(
                self.variant.tensors[name].layout.index_of(int(position))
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

        is_steady = self.variant.is_steady(name)
        if output.unwritten.any():
            finding = report(Kind.UNWRITTEN, "were never written", output.unwritten)
            yield replace(finding, diagnosis=(MAY_LEAVE,) if self._is_lax(name) else ())
        suspect = (changed & ~explained).any() or output.wrong.any()
        if suspect and is_steady and self._unstable[name].any():
            mask = self._unstable[name] | (changed & ~explained)
            yield report(Kind.NONDETERMINISTIC, "differ between identical runs", mask)
        if (changed & ~explained).any():
            for region, masks in self._culprits.items():
                if (mask := masks[name] & ~output.unwritten).any():
                    finding = report(*self._dependence_on(region, name), mask)
                    blame = {"depends_on": region.tensor, "region": region.part}
                    yield replace(finding, details={**finding.details, **blame})
        if is_steady and (changed & ~explained).any():
            yield report(
                Kind.STRAY_READ, "depend on memory outside the inputs", changed & ~explained
            )
        if not (rest := output.wrong & ~explained).any():
            return
        if name not in self.checks.names:
            yield report(Kind.MISMATCH, "are out of tolerance", rest)
        elif (complaint := self._complaint(name)) is None:
            claim = "fail its 'check'" + (" or its 'expect'" if name in self.expectations else "")
            yield report(Kind.MISMATCH, claim, rest)
        elif not explained.any():  # a check that is false as a whole is so for that cause
            yield self._false_check(name, complaint)

    def _is_lax(self, name: str) -> bool:
        return name in self.checks.names and not self.checks.fail(self.trials[0])

    def _false_check(self, name: str, complaint: str) -> Finding:
        code, owner = self.variant.check[name], self.variant.tensors[name].owner
        notes = [f"{code.place}: {code.text}"]
        left = still_poison(name, self.memory, self.trials)
        if count := np.count_nonzero(left):
            notes.append(f"{count:,} of {left.size:,} values in '{name}' were never written")
        return Finding(Kind.MISMATCH, f"the check of '{owner}' {complaint}", name, notes=(*notes,))

    def _complaint(self, name: str) -> str | None:
        complaints = (self.checks.outcome(name, trial.outputs).complaint for trial in self.trials)
        return next(filter(None, complaints), None)

    def _dependence_on(self, region: Region, name: str) -> tuple[Kind, str]:
        if region.part != BODY:
            return Kind.STRAY_READ, f"depend on {place_of(region, self.memory)}"
        holder = "it" if region.tensor == name else f"'{region.tensor}'"
        return Kind.UNWRITTEN, f"depend on what {holder} held before the launch"

    @cached_property
    def _outputs(self) -> dict[str, Output]:
        outputs = {}
        for name in self.judged:
            got, wrong = self._ever_wrong(name)
            expectation = self.expectations.get(name)
            expected = expectation.values if expectation else None
            free = expectation.draw.masks.get(name) if expectation else None
            if expected is not None and free is not None:
                expected = np.where(free, got, expected)
            outputs[name] = Output(
                tensor=self.variant.tensors[name],
                got=got,
                expected=expected,
                free=free,
                wrong=wrong,
                unwritten=self._unwritten(name, wrong),
            )
        return outputs

    def _ever_wrong(self, name: str) -> tuple[Array, Mask]:
        """The output with each wrong element as the earliest run that got it wrong left it."""
        first, *later = self.trials
        got, wrong = first.outputs[name].copy(), np.array(self._wrong(name, first))
        for trial in later:
            is_new = (bits(trial.outputs[name]) != bits(got)) & ~wrong
            if is_new.any() or name in self.checks.names:
                also = self._wrong(name, trial) & ~wrong
                np.copyto(got, trial.outputs[name], where=also)
                wrong |= also
        return got, wrong

    def _unwritten(self, name: str, wrong: Mask) -> Mask:
        """Elements that keep what they started with, except where a prefill is the right value."""
        tensor = self.variant.tensors[name]
        if (prefill := self.data.get(name)) is None:
            kept = [self.memory.holds_poison(name, trial) for trial in self.trials]
        else:
            if name in self.checks.names and self._complaint(name):
                return np.zeros(tensor.shape, bool)  # no element is known to be wrong
            kept = [wrong & (bits(trial.outputs[name]) == bits(prefill)) for trial in self.trials]
        mask = np.asarray(np.logical_and.reduce(kept) & (tensor.role != "inout"))
        if name in self.checks.names and prefill is None:
            mask &= self._poisoned[name]
        elif name in self.variant.check and prefill is None:
            mask &= wrong
        if (free := self._free(name)).any():
            mask &= ~free
        if mask.any():
            # Adding to NaN or to a huge value leaves it as it was, and a prefill can be written.
            one, other = (1 / 3, 2 / 3) if tensor.codec.is_normalised else (3, 5)
            one_stored = tensor.codec.rounded(np.array(one))
            is_taken = self.trials[0].outputs[name] == one_stored
            start = np.where(is_taken, tensor.codec.rounded(np.array(other)), one_stored)
            probe = self.memory.run({**self.data, name: start}, self.trials[0].fill)
            mask &= probe.outputs[name] == start
        return mask

    def _wrong(self, name: str, trial: Trial) -> Mask:
        got, expectation = trial.outputs[name], self.expectations.get(name)
        wrong = expectation.compare(got).wrong if expectation else None
        wrong = np.zeros(got.shape, bool) if wrong is None else wrong
        if name in self.checks.names:
            wrong = wrong | self.checks.outcome(name, trial.outputs).wrong | self._poisoned[name]
        return wrong

    def _free(self, name: str) -> Mask:
        """The elements that the reference masks."""
        expectation = self.expectations.get(name)
        return expectation.draw.free(name) if expectation else np.asarray(False)

    @cached_property
    def _poisoned(self) -> Masks:
        names = self.checks.names
        return {name: self.checks.poisoned(name, self.memory, self.trials) for name in names}

    def _differ(self, one: Trial, other: Trial) -> Masks:
        masks = {}
        for name in self.judged:
            masks[name] = bits(one.outputs[name]) != bits(other.outputs[name])
            if (free := self._free(name)).any():
                masks[name] &= ~free
            if not self.variant.is_steady(name):
                masks[name] &= self._wrong(name, one) | self._wrong(name, other)
            if name in self.checks.names:  # that is left to `_unwritten`
                masks[name] &= self._poisoned[name] | ~still_poison(name, self.memory, (one, other))
        return masks

    @cached_property
    def _changed(self) -> Masks:
        return dependence.union(self._differ(self.trials[0], t) for t in self.trials[1:])

    @cached_property
    def _unstable(self) -> Masks:
        return dependence.unstable(self.memory, self.data, self.trials, self._differ)

    @cached_property
    def _culprits(self) -> dict[Region, Masks]:
        if any(mask.any() for mask in self._unstable.values()):
            return {}
        return dependence.culprits(self.memory, self.data, self.trials, self._differ)


def _same(one: Finding, other: Finding) -> bool:
    return one.tensor != other.tensor and (one.message, one.notes[:1]) == (
        other.message,
        other.notes[:1],
    )
