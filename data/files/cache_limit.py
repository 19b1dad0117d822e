"""Keeping the data cache under its size limit, without taking anything from a job that is running.

A process locks one byte of `.in-use` for each entry that it opens, and the system lets go when the process ends. One
file serves for thousands of entries. `.usage` has the running total, so that the entries are rarely measured.
"""

import fcntl
import math
import os
import re
import shutil
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trainer.base.errors import InputError

LIMIT_VARIABLE, DEFAULT_LIMIT = "GLUON_TRAIN_CACHE_LIMIT", "20GB"
_LEFT_AFTER_EVICTION = 0.9  # of the limit, so that the next few additions need no measuring
_ENTRY_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}")  # nothing else is counted or removed
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([KMGT])(I?)B?|B)", re.IGNORECASE)


def size_limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or DEFAULT_LIMIT
    if text.lower() == "none":
        return math.inf
    if not (match := _SIZE.fullmatch("0B" if text == "0" else text)):
        raise InputError(f"{LIMIT_VARIABLE} is {text!r}. Give a size with its unit, such as 500MB or 20GB, or none.")
    number, prefix, is_binary = match.groups()
    return float(number) * (1024 if is_binary else 1000) ** " KMGT".index((prefix or " ").upper())


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total


class Usage:
    """How full the cache at `root` is. Where files cannot be locked, nothing is evicted."""

    def __init__(self, root: Path) -> None:
        self._root, self._limit = root, size_limit()

    def hold(self, entry: Path) -> None:
        """Note that `entry`, which need not exist yet, has been used, and keep it for as long as this process lives."""
        with suppress(OSError), _one_thread:
            _Holds.of(self._root).take(entry)
        with suppress(OSError):
            os.utime(entry)

    def add(self, size: int) -> None:
        """Count something that a run needs and has written. It stays even if that breaks the limit."""
        with suppress(OSError), self._total_file(patience=5) as file:
            total = _read_total(file) + size
            _write_total(file, self._evict(0) if total >= self._limit else total)

    def reserve(self, size: int) -> bool:
        """Count something that is about to be written, if room can be made. Raises `TimeoutError` if that is busy."""
        with self._total_file(patience=0.005) as file:
            if (total := _read_total(file)) + size >= self._limit:
                total = self._evict(size)
            fits = total + size <= self._limit
            _write_total(file, total + size if fits else total)
        return fits

    @contextmanager
    def _total_file(self, patience: float) -> Iterator[int]:
        """Waits only so many seconds for the lock, as a job may be suspended while it has it."""
        with _one_thread, ExitStack() as stack:
            stack.callback(os.close, file := os.open(self._root / ".usage", os.O_RDWR | os.O_CREAT, 0o666))
            deadline = time.monotonic() + patience
            while not _try_lock(file, 0):
                if time.monotonic() > deadline:
                    raise TimeoutError
                time.sleep(0.001)
            yield file

    def _evict(self, wanted: int) -> int:
        """Measure the entries. If `wanted` more bytes do not fit, remove the least recently used. Returns the total."""
        entries = []
        for entry in self._root.glob("*/*"):
            if _ENTRY_NAME.fullmatch(entry.name):
                with suppress(OSError):
                    entries.append((entry.stat().st_mtime_ns, entry, size_of(entry)))
        total, holds = sum(size for *_, size in entries), _Holds.of(self._root)
        target = self._limit * (_LEFT_AFTER_EVICTION if total + wanted > self._limit else 1)
        for _, entry, size in sorted(entries):
            if total + wanted > target and holds.remove_if_unused(entry):
                total -= size
        return total


class _Holds:
    """This process's locks in one cache. Closing the file would drop them all, so it is opened once and stays open."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:  # another user's: we can still hold entries, but remove none
            self._file = os.open(path, os.O_RDONLY)
        self._held = set[int]()

    @classmethod
    def of(cls, root: Path) -> "_Holds":
        path = root / ".in-use"
        with suppress(KeyError, FileNotFoundError):
            return _holds_by_file[_identity(path.stat())]
        holds = cls(path)
        return _holds_by_file.setdefault(_identity(os.fstat(holds._file)), holds)

    def take(self, entry: Path) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_SH, 1, _byte_of(entry))  # waits while the entry is being removed
        self._held.add(_byte_of(entry))

    def remove_if_unused(self, entry: Path) -> bool:
        byte = _byte_of(entry)
        if byte in self._held or not _try_lock(self._file, byte):  # our own locks would not stop us
            return False
        try:
            shutil.rmtree(entry, ignore_errors=True)  # if this is cut short, the entry fails its check
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, byte)
        return not entry.exists()


_holds_by_file: dict[tuple[int, int], _Holds] = {}
_one_thread = threading.Lock()  # the system's locks tell processes apart, but not threads
os.register_at_fork(before=_one_thread.acquire, after_in_parent=_one_thread.release, after_in_child=_one_thread.release)


def _try_lock(file: int, byte: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _read_total(file: int) -> float:
    """One that is not known counts as infinite, so that the entries get measured."""
    text = os.pread(file, 20, 0)
    return int(text) if text.isdigit() else math.inf


def _write_total(file: int, total: float) -> None:
    os.pwrite(file, b"%020d" % int(total), 0)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _byte_of(entry: Path) -> int:
    """Two entries that share a byte only protect each other."""
    return zlib.crc32(f"{entry.parent.name}/{entry.name}".encode()) >> 1
