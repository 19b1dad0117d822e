"""A run's folder: choosing it, and locking it."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from trainer.base.errors import InputError, TrainerError
from trainer.base.run_folder import CHECKPOINTS, CONFIG, METRICS, SUMMARY, holds_sweep
from trainer.base.writing import sync, writing_to

_LOCK_PATIENCE = 2  # seconds: a killed trainer's loaders hold its lock a moment longer


def fresh_path(root: Path = Path("experiments/runs")) -> Path:
    """A name that no other process picks, even in the same second."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    paths = (root / (f"{stem}-{number}" if number else stem) for number in itertools.count())
    return next(path for path in paths if not path.exists())


def check_free(folder: Path, resume: bool) -> None:
    """Refuse a folder that cannot be written, or a new run where there is one."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"--experiment-dir {folder} cannot be a folder: {nearest} is a file.")
    if not resume and holds_sweep(folder):
        raise InputError(f"{folder} holds a sweep. Add --resume to carry it on, or choose another --experiment-dir.")
    if not resume and any((folder / name).exists() for name in (CONFIG, CHECKPOINTS, METRICS, SUMMARY)):
        raise InputError(
            f"{folder} already holds a run. Add --resume to carry it on, or choose another --experiment-dir."
        )
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The folder {nearest} is not writable. Make it so, or choose another --experiment-dir.")


@contextmanager
def locked(folder: Path, resume: bool) -> Iterator[None]:
    """The kernel holds the lock for us, so it ends with the process."""
    check_free(folder, resume)
    lock = filelock.FileLock(folder / ".lock")
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        sync(folder.parent)
        try:
            lock.acquire(timeout=_LOCK_PATIENCE)
        except filelock.Timeout:
            raise InputError(f"Another process is training the run in {folder}. Stop it, or wait for it.") from None
    try:
        check_free(folder, resume)  # another process may have been quicker
        yield
    finally:
        lock.release()


class FolderHandle:
    """Notices when a run's folder is renamed or deleted during training."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._descriptor = folder, os.open(folder, os.O_RDONLY)
        self._identity = os.fstat(self._descriptor)

    def has_moved(self) -> bool:
        try:
            return not os.path.samestat(self._identity, self._folder.stat())
        except OSError:
            return True

    def path_now(self) -> Path | None:
        """None if it has been deleted."""
        path = Path(f"/proc/self/fd/{self._descriptor}").resolve() if self.has_moved() else self._folder
        return path if path.is_dir() else None

    def check(self) -> None:
        if not self.has_moved():
            return
        if path := self.path_now():
            raise TrainerError(
                f"The run's folder {self._folder} was moved to {path} during training. "
                f"To carry on there: --experiment-dir {path} --resume"
            )
        raise TrainerError(f"The run's folder {self._folder} was deleted during training.")

    def close(self) -> None:
        os.close(self._descriptor)


def abandoned_path(folder: Path, step: int) -> Path:
    """A new place for whatever a resume from `step` leaves behind."""
    numbers = itertools.count(len(list(folder.glob("abandoned/*"))))
    paths = (folder / "abandoned" / f"{number:03d}-from-step-{step}" for number in numbers)
    return next(path for path in paths if not path.exists())
