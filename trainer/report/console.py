"""Messages on standard error and in `train.log`, and the progress bar."""

import logging
import os
import re
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.base.errors import TrainerError
from trainer.base.streams import Forgiving
from trainer.base.writing import GrowingFile

if TYPE_CHECKING:
    from rich.progress import Progress

WIDTH = 100

_LOGGERS = ("trainer", "networks", "data")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_STEP_LINE = re.compile(rb"\S+ \S+ step (\d+) ")
_REDRAW_SECONDS = 0.2


def printable(text: str) -> str:
    """Names from the user's files must not reach a terminal as commands."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def wrapped(text: str, width: int) -> str:
    """Break sentences between words. An indented line is a command or part of a table, and stays whole."""
    wrapper = textwrap.TextWrapper(width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)
    return "\n".join(line if line.startswith(" ") else wrapper.fill(line) for line in text.split("\n"))


class Console(logging.Handler):
    """Holds the lines for `train.log` until there is a folder for them."""

    def __init__(self, quiet: bool, mute: bool = False, warns_once: bool = False) -> None:
        """`quiet` shows only warnings; `mute` nothing. `warns_once` also holds for consoles that listen inside it."""
        super().__init__(logging.CRITICAL + 1 if mute else logging.NOTSET)
        self.is_quiet = quiet or mute
        self._waiting: list[str] = []
        self._noticed: set[str] = set()
        self._warned: set[str] | None = set() if warns_once else None
        self._file: GrowingFile | None = None
        self._bar: Progress | None = None
        self._drawn_at = 0.0

    @property
    def has_bar(self) -> bool:
        return self._bar is not None

    @property
    def width(self) -> int:
        """A terminal's columns. A file or a pipe has no limit."""
        with suppress(AttributeError, OSError, ValueError):
            return os.get_terminal_size(sys.stderr.fileno()).columns or sys.maxsize
        return sys.maxsize

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take over our loggers, from an outer console too, with the lines that it holds."""
        loggers = [logging.getLogger(name) for name in _LOGGERS]
        for outer in loggers[0].handlers:
            if isinstance(outer, Console) and outer is not self:
                self._waiting[:0] = outer.hand_over()
                if self._warned is None:
                    self._warned = outer._warned  # noqa: SLF001
        before = [(logger.handlers, logger.level, logger.propagate) for logger in loggers]
        for logger in loggers:
            logger.handlers = [*(handler for handler in logger.handlers if not isinstance(handler, Console)), self]
            logger.propagate = False
            logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            for logger, (handlers, level, propagate) in zip(loggers, before, strict=True):
                logger.handlers, logger.propagate = handlers, propagate
                logger.setLevel(level)

    def hand_over(self) -> list[str]:
        lines, self._waiting = self._waiting, []
        return lines

    @contextmanager
    def logging_to(self, file: Path, step: int, abandoned: Path) -> Iterator[None]:
        """Also write to `file`, from which the lines of steps after `step` first move to `abandoned`."""

        def stays(line: bytes) -> bool:
            return not (match := _STEP_LINE.match(line)) or int(match[1]) <= step

        with closing(GrowingFile(file, stays, abandoned)) as self._file:
            try:
                self._write("".join(self._waiting))
                self._waiting = []
                yield
            finally:
                self._file = None

    @contextmanager
    def progress_bar(self, total: int, done: int) -> Iterator[None]:
        if self.is_quiet or not sys.stderr.isatty():
            yield
            return
        from rich import console, progress

        columns = [
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[rate]:,.0f} examples/s"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        ]
        # No drawing thread: it would take turns with training.
        self._bar = progress.Progress(
            *columns,
            console=console.Console(file=sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        try:
            with self._bar:
                self._bar.add_task("starting", total=total, completed=done, rate=0)
                yield
        finally:
            self._bar = None

    def advance(self, epoch: int, step: int, rate: float, loss: Callable[[], float | None] = lambda: None) -> None:
        """`loss` is asked for only when the bar is drawn."""
        if self._bar and time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            text = f"epoch {epoch}" + ("" if (value := loss()) is None else f", loss {value:.4g}")
            self._bar.update(self._bar.task_ids[0], completed=step, description=text, rate=rate, refresh=True)
            self._drawn_at = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        """A record with `notice` is shown once, even when quiet, and one with `file_only` is not shown."""
        text, is_notice = printable(record.getMessage()), getattr(record, "notice", False)
        if is_notice:
            if text in self._noticed:
                return
            self._noticed.add(text)
        elif record.levelno >= logging.WARNING:
            text = f"{record.levelname.lower()}: {text}"
        is_wanted = self._is_new_warning(text) if record.levelno >= logging.WARNING else not self.is_quiet
        if is_wanted and not getattr(record, "file_only", False):
            self._show(wrapped(text, min(self.width, WIDTH)) if self.width < sys.maxsize else text)
        now = time.strftime("%Y-%m-%d %H:%M:%S")
        lines = [f"{now} {line}\n" for line in text.split("\n") if line]
        if self._file:
            self._write("".join(lines))
        else:
            self._waiting += lines

    def show(self, text: str) -> None:
        """Put `text` on the console alone, and not into the log."""
        if not self.is_quiet:
            self._show(text)

    def _is_new_warning(self, text: str) -> bool:
        if self._warned is None:
            return True
        is_new = text not in self._warned
        self._warned.add(text)
        return is_new

    def _show(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            print(text, file=Forgiving(sys.stderr), flush=True)

    def _write(self, text: str) -> None:
        try:
            if self._file:
                self._file.add(text)
        except TrainerError as error:
            self._file = None
            self._show(f"warning: Training goes on without its log: {error.__cause__}.")
