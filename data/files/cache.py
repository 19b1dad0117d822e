"""A folder of things derived from data, each entry whole and checked before use, or built again."""

import functools
import hashlib
import logging
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from data.files.cache_limit import Usage, size_of
from data.files.listing import chunks_of, walk
from trainer.base.errors import TrainerError

log = logging.getLogger(__name__)

# Raise this when a reader changes what it stores.
_VERSION = 3
# Reading more than this at every start would be slow, so the rest is checked by size and time alone.
_CHECKSUMMED_BYTES = 1 << 30
_SEAL = ".seal"
_CHECKSUM_BYTES = 4
_SPARED_DISK_BYTES = 5 << 30  # what only saves time must not take the room that checkpoints need


def cache_root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    wanted = Path(os.environ.get("GLUON_TRAIN_CACHE") or f"{home}/gluon-train").expanduser().absolute()
    with suppress(OSError):
        wanted.mkdir(parents=True, exist_ok=True)
    return wanted if wanted.is_dir() and os.access(wanted, os.W_OK) else Path(_stand_in(wanted).name)


def cached(kind: str, source: Path, state: str, build: Callable[[Path], None], *, keep_old: bool = False) -> Path:
    """The folder that `build` filled for `source` in this `state`.

    Entries for the source's earlier states are removed, unless `keep_old` says that a run may yet open their files.
    """
    entry = _entry(kind, source, state)
    family = entry.name.partition("-")[0]
    try:
        (usage := Usage(entry.parents[1])).hold(entry)
        if not _is_sound(entry):
            entry.parent.mkdir(exist_ok=True)
            with FileLock(entry.with_name(f"{family}.lock")):
                if not _is_sound(entry):  # another process may have built it meanwhile
                    for old in [entry] if keep_old else entry.parent.glob(f"{family}-*"):
                        shutil.rmtree(old, ignore_errors=True)
                    _build(entry, entry.with_name(f"{family}.partial"), build)
                    usage.add(size_of(entry))
    except OSError as error:
        raise TrainerError(
            f"Cannot fill the data cache {cache_root()}: {error}. "
            "Free some space, or set GLUON_TRAIN_CACHE to another folder."
        ) from error
    return entry


def cached_arrays(
    kind: str, source: Path, state: str, compute: Callable[[], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """What `compute` returned for `source` in this `state`."""

    def build(folder: Path) -> None:
        for name, array in compute().items():
            np.save(folder / name, array, allow_pickle=False)

    return {file.stem: np.load(file) for file in cached(kind, source, state, build).glob("*.npy")}


class CachedItems:
    """An entry that fills as it is used, also from several processes. Its items may go missing at any time."""

    def __init__(self, kind: str, source: Path, state: str) -> None:
        self._folder = _entry(kind, source, state)
        self._usage, self._is_full = Usage(self._folder.parents[1]), False
        self._usage.hold(self._folder)

    def get(self, name: str) -> memoryview | None:
        try:
            stored = memoryview((self._folder / name).read_bytes())
        except OSError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        return content if stored[-_CHECKSUM_BYTES:] == _item_checksum(name, content) else None

    def put(self, name: str, content: bytes) -> None:
        """Keep it if there is room. An item that is half written fails its checksum, so it needs no rename."""
        if self._is_full:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            has_disk = shutil.disk_usage(self._folder).free > _SPARED_DISK_BYTES
            if has_disk and self._usage.reserve(len(content) + _CHECKSUM_BYTES):
                (self._folder / name).write_bytes(content + _item_checksum(name, content))
                return
        except TimeoutError:  # another job is making room
            return
        except OSError:
            pass
        self._is_full = True


def shown(path: str | Path) -> str:
    """A path for messages: one in the cache loses the part that means nothing to the user."""
    text, root = str(path), f"{cache_root()}/"
    return text.removeprefix(root).split("/", 2)[-1] if text.startswith(root) else text


@functools.cache
def _stand_in(wanted: Path) -> "tempfile.TemporaryDirectory[str]":
    log.warning("Cannot write to %s, so the data cache lasts for this run only. Set GLUON_TRAIN_CACHE.", wanted)
    return tempfile.TemporaryDirectory(prefix="gluon-train-")


def _entry(kind: str, source: Path, state: str) -> Path:
    return cache_root() / kind / f"{_short_digest(str(source.resolve()))}-{_short_digest(f'{_VERSION} {state}')}"


def _item_checksum(name: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_CHECKSUM_BYTES, "little")


def _build(entry: Path, partial: Path, build: Callable[[Path], None]) -> None:
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        (partial / _SEAL).write_bytes(_seal(partial))
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_sound(entry: Path) -> bool:
    try:
        return (entry / _SEAL).read_bytes() == _seal(entry)
    except (OSError, TrainerError):
        return False


def _seal(folder: Path) -> bytes:
    checksum, allowance = 0, _CHECKSUMMED_BYTES
    for name in walk(folder):
        file = folder / name
        status = file.stat()
        checksum = zlib.crc32(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}"), checksum)
        if status.st_size <= allowance:
            allowance -= status.st_size
            for chunk in chunks_of(file):
                checksum = zlib.crc32(chunk, checksum)
    return b"%08x" % checksum


def _short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
