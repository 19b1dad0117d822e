"""Errors in Python code that MXNet calls. They cannot travel through its C++, so they are carried round it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trainer.base.spying import replacing

_errors: list[BaseException] = []


def keep_error(error: BaseException) -> None:
    _errors.append(error)


@contextmanager
def raising_kept_errors() -> Iterator[None]:
    """Raise a callback's own error, in place of MXNet's complaint about it."""
    report = sys.unraisablehook

    def keep_interrupt(unraisable: Any) -> None:
        """A signal's handler runs as a callback begins, before any `try`, and ctypes would swallow what it raises."""
        if isinstance(unraisable.exc_value, Exception):
            report(unraisable)
        else:
            keep_error(unraisable.exc_value)

    _errors.clear()
    try:
        with replacing(sys, "unraisablehook", keep_interrupt):
            yield
    finally:
        if _errors:
            raise _errors.pop(0)
