"""Which worker has a trial. The kernel holds the lock, so it lasts exactly as long as the worker lives."""

import itertools
import logging
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import filelock

from trainer.base.errors import InputError
from trainer.base.writing import writing_to

log = logging.getLogger(__name__)

BEAT_SECONDS = 2.0
_MISSED_BEATS = 5


class Claim:
    """Some shared file systems keep each machine's locks apart. A heartbeat shows those up, and needs no clock."""

    def __init__(self, run: Path) -> None:
        self._run, self._heartbeat = run, run / ".heartbeat"
        self._lock = filelock.FileLock(run / ".claim")
        self._released = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def acquire(self) -> bool:
        """False if a live worker has the trial."""
        with writing_to(self._run):
            self._run.mkdir(exist_ok=True)
            try:
                self._lock.acquire(timeout=0)
            except filelock.Timeout:
                return False
        try:
            self._check_last_worker_is_dead()
            with writing_to(self._heartbeat):
                self._heartbeat.write_text(f"{socket.gethostname()}\n")
        except BaseException:
            self._lock.release()
            raise
        self._thread.start()
        return True

    def release(self) -> None:
        self._released.set()
        self._thread.join()
        with suppress(OSError):
            self._heartbeat.unlink()
        self._lock.release()

    def _beat(self) -> None:
        for count in itertools.count():
            if self._released.wait(BEAT_SECONDS):
                return
            # It is written in place, so that a reader never finds it without the machine's name.
            with suppress(OSError), self._heartbeat.open("r+") as file:
                file.write(f"{socket.gethostname()}\n{count}\n")

    def _check_last_worker_is_dead(self) -> None:
        last = self._read_heartbeat()
        if (host := last.partition("\n")[0]) in ("", socket.gethostname()):
            return
        log.info("%s was last trained on %s. Making sure that it has stopped there.", self._run.name, host)
        for _ in range(_MISSED_BEATS):
            time.sleep(BEAT_SECONDS)
            if self._read_heartbeat() != last:
                raise InputError(
                    f"A worker on {host} is training {self._run}, but its lock does not reach this machine. "
                    "Mount the folder with locks (NFS without nolock, Lustre with flock), or work from one machine."
                )

    def _read_heartbeat(self) -> str:
        try:
            return self._heartbeat.read_text(errors="replace")
        except FileNotFoundError:
            return ""
