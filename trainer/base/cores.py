"""How many cores this process may really use, and which kind."""

import math
import os
import platform
from pathlib import Path

_VECTOR_UNITS = ("avx512f", "avx2", "avx", "sse4_2", "asimd")


def default_threads(processes: int = 1) -> int:
    """The user's OMP_NUM_THREADS, else an equal share of the available cores."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return int(requested) if requested.isdigit() and int(requested) > 0 else max(available_cores() // processes, 1)


def available_cores(root: Path = Path("/")) -> int:
    """Physical cores in the affinity mask, capped by the cgroup's CPU quota."""
    # Hyper-threads of one core share its vector units, so they count once.
    topology = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = {_read(root / topology.format(cpu)) or cpu for cpu in allowed_cpus()}
    return max(1, math.floor(min([len(cores), *_quotas(root)])))


def allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def cpu_quota() -> float:
    """How many cores' worth of time the cgroup allows; infinite if it sets no limit."""
    return min(_quotas(Path("/")), default=math.inf)


def cpu_kind() -> str:
    """The architecture and widest vector unit, on which the last bits of a result depend."""
    flags = _read(Path("/proc/cpuinfo")).split()
    return " ".join([platform.machine(), *[unit for unit in _VECTOR_UNITS if unit in flags][:1]])


def _quotas(root: Path) -> list[float]:
    """The quota, in cores, of this process's cgroup and of each ancestor (cgroup v1 and v2)."""
    quotas = []
    groups = [Path(line.split(":", 2)[-1].lstrip("/")) for line in _read(root / "proc/self/cgroup").splitlines()]
    for group in {Path(), *groups, *(parent for own in groups for parent in own.parents)}:
        v2, v1 = root / "sys/fs/cgroup" / group, root / "sys/fs/cgroup/cpu" / group
        for limit in _read(v2 / "cpu.max").split(), [_read(v1 / "cpu.cfs_quota_us"), _read(v1 / "cpu.cfs_period_us")]:
            if len(limit) == 2 and all(number.isdigit() for number in limit):
                quotas.append(int(limit[0]) / int(limit[1]))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
