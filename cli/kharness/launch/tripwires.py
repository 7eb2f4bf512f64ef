"""The buffers through which a kernel's instrumentation reports."""

from collections.abc import Iterator

import numpy as np

from kharness.devices.protocol import Buffer, Device, Range, Report, Unsupported
from kharness.languages.language import Tripwire
from kharness.tensors.dtypes import Array, Mask


class Tripwires:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._handles: dict[Tripwire, int] = {}

    def bound(self, tripwire: Tripwire) -> Range:
        if tripwire not in self._handles:
            self._handles[tripwire] = self._device.allocate(Buffer(len(tripwire.content)))
            self._device.write(self._handles[tripwire], memoryview(tripwire.content))
        return Range(self._handles[tripwire], 0, len(tripwire.content))

    def release(self) -> None:
        while self._handles:
            self._device.release(self._handles.popitem()[1])

    def require_faithful_run(self) -> None:
        for tripwire in self._handles:
            if not tripwire.record and self._changed_words(tripwire).any():
                raise Unsupported(tripwire.reason)

    def faults(self) -> Iterator[Report]:
        """The first of each tripwire that tells of faults, which is then set again."""
        for tripwire, handle in self._handles.items():
            if tripwire.faults:
                changed = self._changed_words(tripwire)[-len(tripwire.faults) :]
                self._device.write(handle, memoryview(tripwire.content))
                if changed.any():
                    yield tripwire.faults[changed.argmax()]

    def words(self, tripwire: Tripwire) -> Array:
        """What it holds now."""
        if tripwire not in self._handles:
            raise Unsupported("the device was not given the instrumentation's buffer")
        now = memoryview(bytearray(len(tripwire.content)))
        self._device.read(self._handles[tripwire], now)
        return np.frombuffer(now, np.uint32)

    def _changed_words(self, tripwire: Tripwire) -> Mask:
        return np.asarray(self.words(tripwire) != np.frombuffer(tripwire.content, np.uint32))
