"""What Linux tells of a process's use of the cores."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Status(NamedTuple):
    state: str
    """R: running or ready to; T or t: suspended, or stopped by a debugger; Z or X: dead; others: asleep."""
    seconds: float
    """Of processor time."""
    born: int


def status_of(pid: int, thread_id: int | None = None) -> Status | None:
    """Of a whole process or of one thread. None if it has gone."""
    path = f"/proc/{pid}/stat" if thread_id is None else f"/proc/{pid}/task/{thread_id}/stat"
    try:
        fields = Path(path).read_bytes().rpartition(b")")[2].split()
        seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return Status(fields[0].decode(), seconds, int(fields[19]))
    except (OSError, IndexError):
        return None


def seconds_kept_waiting() -> dict[str, float]:
    """For each thread of this process, how long it has been ready to run while something else had its core."""
    waits = {}
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError, IndexError):
            waits[thread.name] = int((thread / "schedstat").read_text().split()[1]) / 1e9
    return waits


def seconds_of_children() -> dict[str, float]:
    """The processor time of each process that this one has started, such as a loader."""
    children = []
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            children += (thread / "children").read_text().split()
    return {child: status.seconds for child in children if (status := status_of(int(child)))}
