"""Where the time goes."""

from collections import defaultdict
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.total_s: defaultdict[str, float] = defaultdict(float)
        self.restart()

    def restart(self) -> None:
        self._last_s = perf_counter()

    def lap(self, stage: str) -> None:
        """Charge a stage with the time since the last lap."""
        now_s = perf_counter()
        self.total_s[stage] += now_s - self._last_s
        self._last_s = now_s
