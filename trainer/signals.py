"""Turning a signal into a request to stop after the current step."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from trainer.report.summary import Summary

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


class Interrupted(SystemExit):
    """Raised once the run is saved. Uncaught, it ends the program with 128 + the signal."""

    def __init__(self, number: int, summary: Summary) -> None:
        super().__init__(128 + number)
        self.summary = summary


@dataclass
class StopRequest:
    signal: int | None = None
    saw_ctrl_c: bool = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self.saw_ctrl_c:
            # Checkpoints appear by one rename, so even this leaves them whole.
            os.write(2, b"\x1b[?25h\n" if os.isatty(2) else b"")  # the progress bar hid the cursor
            os._exit(128 + number)
        if number == signal.SIGINT:
            self.saw_ctrl_c = True
            os.write(2, b"\nSaving after this step. Ctrl-C again exits at once.\n")
        self.signal = self.signal or number


@contextmanager
def catching_signals() -> Iterator[StopRequest]:
    request = StopRequest()
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
