"""A small file in which one user's runs on one machine say that they want the cores.

Each process writes its own line and reads the others'. Nobody ever waits for a lock, so a process that is stopped at
any point holds nobody up. A line that is misread costs a moment's speed at worst.
"""

import fcntl
import functools
import hashlib
import math
import os
import stat
import struct
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trainer.base.cores import cpu_quota

VARIABLE = "GLUON_TRAIN_TURNS"
_MASK_BYTES = 128
_LINE = struct.Struct(f"<4q?3d{_MASK_BYTES}s")
_LINES = 256


class Claim(NamedTuple):
    """Times are those of `time.monotonic`, which all processes share."""

    pid: int
    born: int
    """When the process started, which tells it from a later one with its number."""
    thread_id: int
    threads: int
    is_parallel: bool
    """Whether its threads wait for one another."""
    queued_at: float
    seen_at: float
    """When it last looked at the queue. It does so all the time while it waits, and then not until its turn is over."""
    step_seconds: float
    """The longest that it could not be interrupted in its last turn."""
    cpus: int
    """A bit for each."""


def cpu_mask(cpus: Iterable[int]) -> int:
    return sum({1 << cpu % (8 * _MASK_BYTES) for cpu in cpus})


class Board:
    def __init__(self, file: int, line: int) -> None:
        self._file, self._line = file, line

    def post(self, claim: Claim) -> None:
        self._write(_LINE.pack(*claim[:-1], claim.cpus.to_bytes(_MASK_BYTES, "little")))

    def withdraw(self) -> None:
        self._write(bytes(_LINE.size))

    def others(self) -> list[Claim]:
        try:
            content = os.pread(self._file, _LINES * _LINE.size, 0)
        except OSError:
            return []
        lines = _LINE.iter_unpack(content[: len(content) - len(content) % _LINE.size])
        return [
            Claim._make((*fields, int.from_bytes(mask, "little")))
            for line, (*fields, mask) in enumerate(lines)
            if fields[0] and line != self._line
        ]

    def _write(self, content: bytes) -> None:
        with suppress(OSError):  # a full disk must not end a run
            os.pwrite(self._file, content, self._line * _LINE.size)


def is_turned_off() -> bool:
    return os.environ.get(VARIABLE, "").lower() in ("off", "0", "false", "no")


def open_board() -> Board | None:
    """This process's place on the board, or None if there can be none. The run then goes on without taking turns."""
    return None if is_turned_off() else _open_board(os.environ.get(VARIABLE, ""), os.getpid())


@functools.cache
def _open_board(folder: str, pid: int) -> Board | None:
    """Once for each process, a forked one too. /dev/shm comes first, as each run may have a TMPDIR of its own."""
    for place in (lambda: folder,) if folder else (lambda: "/dev/shm", tempfile.gettempdir):
        with suppress(OSError):
            if board := _join(Path(place(), _file_name())):
                return board
    return None


def _file_name() -> str:
    """Runs meet only where they see one another's processes, and draw on the same quota if there is one."""
    machine = [Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())]
    group = Path("/proc/self/cgroup").read_text() if math.isfinite(cpu_quota()) else ""
    digest = hashlib.sha256(repr((machine, group, _LINE.format)).encode()).hexdigest()
    return f"gluon-train-turns-{os.getuid()}-{digest[:16]}"


def _join(path: Path) -> Board | None:
    """In a folder that all may write to, somebody else may have taken the name."""
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    status = os.fstat(file)
    if stat.S_ISREG(status.st_mode) and (status.st_uid, status.st_nlink) == (os.getuid(), 1):
        for line in range(_LINES):
            with suppress(OSError):
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, line)  # ours until the process ends
                (board := Board(file, line)).withdraw()
                return board
    os.close(file)
    return None
