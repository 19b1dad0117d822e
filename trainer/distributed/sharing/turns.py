"""Runs whose threads do not fit side by side take turns at the cores.

The threads of one operator wait for each other by spinning. When one loses its core the others spin in vain, so two
runs at once would take far more than twice as long. Fewer threads would change the rounding; turns change nothing.
"""

import ctypes
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from trainer.base.cores import cpu_quota
from trainer.distributed.sharing.board import Board, Claim, cpu_mask, is_turned_off, open_board
from trainer.distributed.sharing.load import LoadWatch
from trainer.distributed.sharing.processes import status_of

log = logging.getLogger(__name__)

T = TypeVar("T")

TURN_SECONDS = 0.5
_LONGEST_TURN_SECONDS = 10  # beyond its usual step; after that, a run is busy with something else
_NAP_SECONDS, _LONG_NAP_SECONDS = 0.005, 0.025  # for the next in the queue, and for those behind
_IDLE_SECONDS, _IDLE_SHARE = 0.25, 0.2  # a run that uses less of one core for so long has no need of its turn
_OMP_PAUSE_SOFT = 1


@dataclass(frozen=True)
class Demand:
    """What a run needs of the machine, with all its ranks."""

    threads: int
    is_parallel: bool
    """Whether any process has more than one."""
    cpus: frozenset[int]


class Turns:
    """Call `wait` before each piece of work, and `leave` after the last. Without a `demand` they do nothing.

    A process has one place in the queue, so its runs never wait for each other, even inside a callback.
    """

    def __init__(self, demand: Demand | None, watches_load: bool = False) -> None:
        self._demand, self._quota = None if is_turned_off() else demand, cpu_quota() if demand else 0
        has_own_cores = demand and 1 < demand.threads <= min(len(demand.cpus), self._quota)
        self._load = LoadWatch(demand.threads) if demand and has_own_cores and watches_load else None
        self._rivals, self._has_waited = _Rivals(), False
        self._started: float | None = None  # the present turn
        self._ends = self._last_call = self._step_seconds = self._processor_time = 0.0

    def wait(self, unless: Callable[[], bool] = lambda: False) -> None:
        """Return once it is this run's turn, or as soon as `unless` holds. Within a turn, this only reads the clock."""
        if not self._demand:
            return
        now = time.monotonic()
        if self._started is not None:
            self._step_seconds, self._last_call = max(self._step_seconds, now - self._last_call), now
            if now < self._ends:
                return
            # Time spent suspended or in a debugger is no long step.
            self._step_seconds = min(self._step_seconds, time.process_time() - self._processor_time)
            if self._load:
                self._load.after_turn(now - self._started)
        board = open_board()
        seconds = self._queue(board, self._demand, unless) if board else TURN_SECONDS
        self._started = self._last_call = time.monotonic()
        self._ends, self._step_seconds, self._processor_time = self._started + seconds, 0.0, time.process_time()

    def leave(self) -> None:
        if self._demand and (board := open_board()):
            board.withdraw()
            if board.others():
                _rest_threads()
        self._started = None

    def during(self, work: Iterable[T]) -> Iterator[T]:
        """The same items, each computed in a turn."""
        try:
            self.wait()
            for item in work:
                yield item
                self.wait()
        finally:
            self.leave()

    def _queue(self, board: Board, demand: Demand, unless: Callable[[], bool]) -> float:
        """Go to the back of the queue, and wait there. Returns how long the turn may last."""
        if not (status := status_of(os.getpid())):
            return TURN_SECONDS
        now, process = time.monotonic(), (os.getpid(), status.born, threading.get_native_id())
        own = Claim(*process, demand.threads, demand.is_parallel, now, now, self._step_seconds, cpu_mask(demand.cpus))
        while True:
            board.post(own._replace(seen_at=time.monotonic()))
            rivals = self._rivals.active(other for other in board.others() if other.cpus & own.cpus)
            ahead = [other for other in rivals if (other.queued_at, other.pid) < (own.queued_at, own.pid)]
            if fits_beside(own, ahead, self._quota):
                # Beside a run with long steps, a short turn would be a small share.
                return min(max([TURN_SECONDS, *(other.step_seconds for other in rivals)]), _LONGEST_TURN_SECONDS)
            if unless():
                return 0
            if not self._has_waited:
                log.info("Taking turns at the cores with another run (process %d).", ahead[0].pid)
                self._has_waited = True
            _rest_threads()
            is_next = fits_beside(own, sorted(ahead, key=lambda other: other.queued_at)[1:], self._quota)
            time.sleep(_NAP_SECONDS if is_next else _LONG_NAP_SECONDS)


def fits_beside(own: Claim, others: Sequence[Claim], quota: float) -> bool:
    """Lone threads wait for nobody, so the system shares the cores among any number of them well enough."""
    claims, cpus = [own, *others], 0
    for claim in claims:
        cpus |= claim.cpus
    has_room = sum(claim.threads for claim in claims) <= min(cpus.bit_count(), quota)
    return not others or has_room or not any(claim.is_parallel for claim in claims)


class _Rivals:
    """Tells the runs that wait or work from those that are dead, suspended, in a debugger or waiting for data."""

    def __init__(self) -> None:
        self._looks: dict[int, tuple[float, float, bool]] = {}  # by process: when, its processor time, the verdict

    def active(self, claims: Iterable[Claim]) -> list[Claim]:
        now = time.monotonic()
        return [claim for claim in claims if self._is_active(claim, now)]

    def _is_active(self, claim: Claim, now: float) -> bool:
        if abs(now - claim.seen_at) < _IDLE_SECONDS:
            self._looks.pop(claim.pid, None)
            return True
        if abs(now - claim.seen_at) > _LONGEST_TURN_SECONDS + 2 * claim.step_seconds + TURN_SECONDS:
            return False
        then, seconds, is_busy = self._looks.get(claim.pid, (None, 0.0, True))
        if then is not None and now - then < _IDLE_SECONDS:
            return is_busy
        process, thread = status_of(claim.pid), status_of(claim.pid, claim.thread_id)
        if not process or not thread or process.born != claim.born or thread.state in "TtZX":
            return False
        # On a crowded machine, a run that is ready to work may get very little time.
        is_busy = then is None or thread.state == "R" or process.seconds - seconds > _IDLE_SHARE * (now - then)
        self._looks[claim.pid] = now, process.seconds, is_busy
        return is_busy


def _rest_threads() -> None:
    """OpenMP's threads sleep after a few milliseconds without work, unless told to spin. Then they are ended instead.

    The next operator starts them again.
    """
    if os.environ.get("OMP_WAIT_POLICY", "").lower() == "active" or "GOMP_SPINCOUNT" in os.environ:
        with suppress(OSError, AttributeError):
            ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all(_OMP_PAUSE_SOFT)
