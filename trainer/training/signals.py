"""Turning a signal into a request to save and stop."""

import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import TypeVar

from trainer.base.signals import ALWAYS_CAUGHT, CAUGHT_IF_FATAL
from trainer.base.streams import discard_stuck_streams
from trainer.distributed import World

T = TypeVar("T")


class EvaluationCutShort(Exception):
    """A signal came during an evaluation, which could outlast a scheduler's patience. A resume repeats it."""


@dataclass
class StopRequest:
    """A signal, a call of `Trainer.pause`, or the step to stop at. It counts once all the ranks have heard of it."""

    world: World
    at_step: int | None = None
    is_agreed: bool = False
    signal: int = 0
    _received: int = 0
    _wants_pause: bool = False
    _saw_ctrl_c: bool = False

    def pause(self) -> None:
        self._wants_pause = True

    def has_signal(self) -> bool:
        return bool(self._received)

    def is_pending(self) -> bool:
        """Whether this rank has a request that the next `poll` will pass on."""
        return self.has_signal() or self._wants_pause

    @property
    def received(self) -> int:
        """The signal that this rank got, or 0."""
        return self._received

    def poll(self, step: int) -> bool:
        """Ask every rank whether to stop here."""
        signals, pauses = zip(*self.world.gather((self._received, self._wants_pause)), strict=True)
        self.signal = next(filter(None, signals), 0)
        self.is_agreed = bool(self.signal) or any(pauses) or (self.at_step is not None and step >= self.at_step)
        return self.is_agreed

    def until_signal(self, batches: Iterable[T]) -> Iterator[T]:
        for batch in batches:
            self.signal = next(filter(None, self.world.gather(self._received)), 0)
            if self.signal:
                raise EvaluationCutShort
            yield batch

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        numbers = [*ALWAYS_CAUGHT, *(each for each in CAUGHT_IF_FATAL if signal.getsignal(each) == signal.SIG_DFL)]
        is_main_thread = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, self._on_signal) for number in numbers if is_main_thread}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._received = self._received or number
        discard_stuck_streams()
        if number == signal.SIGINT and self._saw_ctrl_c:
            _say(b"\x1b[?25h\n" if os.isatty(2) else b"")  # the progress bar hid the cursor
            os._exit(128 + number)  # checkpoints appear by one rename, so even this leaves them whole
        if number == signal.SIGINT:
            self._saw_ctrl_c = True
            _say(b"\nSaving after this step. Ctrl-C again exits at once.\n" if self.world.is_main_rank else b"")


def _say(text: bytes) -> None:
    with suppress(OSError):  # Ctrl-C also reaches a `tee`, which may be gone already
        os.write(2, text)
