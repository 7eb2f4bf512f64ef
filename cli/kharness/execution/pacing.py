"""How many workers to use at once on a GPU, when the user has not said.

A GPU runs one process at a time, and its driver opens one context at a time. So more workers help
only while they mostly compile, or run references.
"""

from collections.abc import Hashable

_FEWEST = 2
# NVIDIA takes 0.2 s to open a context. Doubling then costs under half of the time that led to it.
_SECONDS_PER_WORKER = 0.5
# The shares of the workers' time on the device. Doubling a saturated device's workers doubles it.
_UNDERUSED, _CROWDED = 0.25, 0.5


class Pacing:
    def __init__(self, most: int) -> None:
        self._most, self._on_gpu = most, min(most, _FEWEST)
        self._on_cpu: set[Hashable] = set()
        self._worked = self._waited = 0.0

    def allowed(self, needs: Hashable) -> int:
        """How many workers may be busy with a job that has these needs among them."""
        return self._most if needs in self._on_cpu else self._on_gpu

    def opened(self, needs: Hashable, is_gpu: bool) -> None:
        if not is_gpu:
            self._on_cpu.add(needs)

    def note(self, worked: float, waited: float) -> None:
        """A GPU's worker has been busy for `worked` more seconds, of which it `waited` for it."""
        self._worked += worked
        self._waited += waited
        if self._worked < _SECONDS_PER_WORKER * self._on_gpu**2:
            return
        share = self._waited / self._worked
        if share < _UNDERUSED:
            self._on_gpu = min(self._most, self._on_gpu * 2)
        elif share > _CROWDED:
            self._on_gpu = min(self._most, max(_FEWEST, self._on_gpu // 2))
        self._worked = self._waited = 0.0
