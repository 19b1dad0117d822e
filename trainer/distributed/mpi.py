"""A job of MPI ranks in which no rank waits for ever on another."""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from trainer.base.errors import Interrupted, TrainerError, describe, exit_status
from trainer.distributed.world import World

T = TypeVar("T")

_BEAT, _FAILURE = 1, 2
_BEAT_SECONDS = 0.5
_EAGER_SECONDS, _NAP_SECONDS, _LONGEST_NAP_SECONDS = 0.002, 0.0002, 0.005
_GRACE_SECONDS = 3  # for rank 0 to report and record a failure before another rank ends the job
_LARGEST_MESSAGE = 1 << 26  # values; MPI counts in 32 bits


class RankFailedError(TrainerError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.exit_status = status


class MpiWorld(World):
    def __init__(self) -> None:
        self._work, self._control = MPI.COMM_WORLD.Dup(), MPI.COMM_WORLD.Dup()
        self.rank, self.size = self._work.rank, self._work.size
        self._previous = (self.rank - 1) % self.size
        self._failure: RankFailedError | None = None
        self._sent: list[Any] = []
        self._drained_at = time.monotonic()
        places = self._work.allgather((socket.gethostname(), os.sched_getaffinity(0)))
        self._names = [f"rank {rank} on {host}" for rank, (host, _) in enumerate(places)]
        host, cores = places[self.rank]
        local = [rank for rank, place in enumerate(places) if place[0] == host]
        self.local_rank, self.local_size = local.index(self.rank), len(local)
        self.sharing_cores = sum(bool(places[rank][1] & cores) for rank in local)

        self._witness = _start_witness(f"{self._names[self.rank]} (process {os.getpid()})")
        self._leaving = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        if MPI.Query_thread() == MPI.THREAD_MULTIPLE:
            self._heart.start()
        atexit.register(self._leave)

    def gather(self, value: T) -> list[T]:
        if self._failure:
            raise self._failure
        message, sizes = pickle.dumps(value), np.zeros(self.size, np.int64)
        self._wait(self._work.Iallgather(np.array([len(message)], np.int64), sizes))
        messages = np.empty(sizes.sum(), np.uint8)
        self._wait(self._work.Iallgatherv([message, MPI.BYTE], [messages, sizes, MPI.BYTE]))
        return [pickle.loads(part.data) for part in np.split(messages, sizes.cumsum()[:-1])]

    def broadcast(self, value: T) -> T:
        return self.gather(value if self.is_main_rank else None)[0]  # type: ignore[return-value]

    def sum(self, values: np.ndarray) -> None:
        for start in range(0, len(values), _LARGEST_MESSAGE):
            self._wait(self._work.Iallreduce(MPI.IN_PLACE, values[start : start + _LARGEST_MESSAGE]))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Interrupted:
            raise  # all the ranks agreed on it
        except BaseException as error:
            if not self._failure and (status := exit_status(error)):
                self._failure = RankFailedError(f"{self._names[self.rank]} failed: {describe(error)}", status)
                notice = str(self._failure)[:4000], status
                others = (rank for rank in range(self.size) if rank != self.rank)
                with suppress(MPI.Exception):
                    self._sent += [self._control.isend(notice, rank, _FAILURE) for rank in others]
                if self.is_main_rank and not isinstance(error, TrainerError) and isinstance(error, Exception):
                    raise self._failure from error
            raise

    def _wait(self, request: Any) -> None:
        """Every exchange ends here: MPI's blocking calls burn a core, and never learn of a failure."""
        self._latest = request  # it holds buffers that MPI may still write to after a failure
        started = before = time.monotonic()
        silence = 0.0
        while not request.Test():
            if (now := time.monotonic()) - started < _EAGER_SECONDS:
                os.sched_yield()
                continue
            if self._control.iprobe(tag=_FAILURE, status=(notice := MPI.Status())):
                # By its source: between machines, MPICH 5 never completes a receive from any source that comes late.
                self._failure = RankFailedError(*self._control.recv(source=notice.source, tag=_FAILURE))
                raise self._failure
            # A long gap means that we were suspended ourselves, and is not held against the other.
            silence, before = 0.0 if self._heard_beat() else silence + min(now - before, 1.0), now
            if silence > self.timeout and self._heart.is_alive():
                name = self._names[self._previous]
                raise TrainerError(f"{name} is lost: it has been silent for {self.timeout:g} seconds.")
            # In a long wait, as for the job's turn at the cores, frequent waking would slow whoever has them.
            time.sleep(min(max(_NAP_SECONDS, (now - started) / 50), _LONGEST_NAP_SECONDS))
        if started - self._drained_at > self.timeout:  # a rank that never waits must not let beats pile up
            self._heard_beat()

    def _beat(self) -> None:
        """Each rank tells the next that it lives, however long its own work takes."""
        request = MPI.REQUEST_NULL
        with suppress(MPI.Exception):
            while not self._leaving.wait(_BEAT_SECONDS):
                if request.Test():
                    request = self._control.Isend(b"", (self.rank + 1) % self.size, _BEAT)

    def _heard_beat(self) -> bool:
        heard, self._drained_at = False, time.monotonic()
        while self._control.Iprobe(self._previous, _BEAT):
            self._control.Recv(bytearray(), self._previous, _BEAT)
            heard = True
        return heard

    def _leave(self) -> None:
        if not self._failure:
            with suppress(TrainerError), self.guarded():
                self.gather(None)  # a rank that is lost now must not hold the others in MPI's farewell
        self._leaving.set()
        if self._failure and not self.is_main_rank:
            time.sleep(_GRACE_SECONDS)
            print(f"error: {self._failure}", file=sys.stderr)
        self._witness.communicate(b"\n")
        if self._failure:
            sys.stdout.flush()
            sys.stderr.flush()
            time.sleep(0.2)  # the launcher drops output that it has not passed on yet
            signal.alarm(_GRACE_SECONDS)  # the abort itself can wait for ever on a lost machine
            self._work.Abort(self._failure.exit_status)
        if self._heart.is_alive():
            self._heart.join()
        request = self._control.Ibarrier()
        while not request.Test():
            time.sleep(0.005)
        self._heard_beat()


def _start_witness(name: str) -> "subprocess.Popen[bytes]":
    """A shell that names this rank if it dies without a word. Launchers name only a process, if that."""
    complaint = 'echo "error: $0 was killed, or crashed. Use --resume to carry on." >&2'
    script = f'trap "" INT TERM USR1 HUP USR2; read -r _ || {complaint}'
    # While it holds the launcher's socket open, the launcher does not end the job over its head.
    inherited = [int(os.environ["PMI_FD"])] if "PMI_FD" in os.environ else []
    return subprocess.Popen(["/bin/sh", "-c", script, name], stdin=subprocess.PIPE, pass_fds=inherited)
