"""Noticing that other programs are on a run's cores. They take no turns, so only fewer threads help."""

import logging
from collections.abc import Mapping

from trainer.distributed.sharing.processes import seconds_kept_waiting, seconds_of_children

log = logging.getLogger(__name__)

_WINDOW_SECONDS = 3
_WINDOWS_IN_A_ROW = 3  # a moment's load, such as another run's start, is not worth a word
_WAITING_THREADS = 0.4  # on average; one busy program keeps about one waiting


class LoadWatch:
    def __init__(self, threads: int) -> None:
        self._threads, self._seconds, self._crowded_windows = threads, 0.0, 0
        self._before: tuple[dict[str, float], dict[str, float]] | None = None

    def after_turn(self, seconds: float) -> None:
        """Warns once, if the scheduler keeps our threads waiting although the cores should be ours."""
        self._seconds += seconds
        if self._crowded_windows == _WINDOWS_IN_A_ROW or (self._before and self._seconds < _WINDOW_SECONDS):
            return
        now = seconds_kept_waiting(), seconds_of_children()
        before, window, self._before, self._seconds = self._before, self._seconds, now, 0.0
        if not before:
            return
        # A loader of ours keeps a thread waiting for about as long as it runs itself.
        waiting = (_growth(before[0], now[0]) - _growth(before[1], now[1])) / window
        self._crowded_windows = self._crowded_windows + 1 if waiting > _WAITING_THREADS else 0
        if self._crowded_windows == _WINDOWS_IN_A_ROW:
            self._warn(min(waiting / self._threads, 0.99))

    def _warn(self, share: float) -> None:
        rivals = max(round(self._threads * share / (1 - share)), 1)  # so many busy threads would cause this share
        log.warning(
            "Other programs are using the cores: this run's %d threads wait for one %.0f%% of the time, and hold each "
            "other up. --threads %d may be much faster.",
            *(self._threads, 100 * share, max(self._threads - rivals, 1)),
        )


def _growth(before: Mapping[str, float], now: Mapping[str, float]) -> float:
    return sum(max(seconds - before.get(name, 0), 0) for name, seconds in now.items())
