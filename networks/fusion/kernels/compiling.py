"""Making a `Kernel` of a loop in this package."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import event

from trainer.base.kernel import Kernel

log = logging.getLogger(__name__)

# numba's cache notices no change in the file of a function that a kernel calls.
_VERSION = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Callable[..., None]) -> Kernel:
    return Kernel(function, version=_VERSION)


class _Notice(event.Listener):
    """The pause would otherwise look like a hang."""

    is_given = False

    def on_start(self, happening: Any) -> None:
        if not self.is_given and happening.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.is_given = True
            log.info("Compiling fused convolutions for this CPU. That can take 20 s, and later runs reuse them.")

    def on_end(self, happening: Any) -> None: ...


event.register("numba:compile", _Notice())
