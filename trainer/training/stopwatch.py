"""How long a run and its present epoch have taken."""

import time
from collections.abc import Mapping


class Stopwatch:
    """A checkpoint's manifest keeps its readings, so it goes on after a resume and leaves out the time between."""

    def __init__(self, readings: Mapping[str, float] | None = None) -> None:
        self.before, epoch = (readings["run"], readings["epoch"]) if readings else (0.0, 0.0)
        self._started_at = time.monotonic()
        self._epoch_started_at = self._started_at - epoch

    @property
    def run(self) -> float:
        return self.before + time.monotonic() - self._started_at

    @property
    def epoch(self) -> float:
        return time.monotonic() - self._epoch_started_at

    def start_epoch(self) -> None:
        self._epoch_started_at = time.monotonic()

    def readings(self) -> dict[str, float]:
        return {"run": round(self.run, 3), "epoch": round(self.epoch, 3)}
