"""Train across two hosts, lose one without warning, and resume. It needs root and iproute2.

    python -m experiments.two_hosts

The hosts are network namespaces of this machine, joined by a veth pair and to nothing else.
"""

import os
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from experiments.support import TRAIN, checkpoints, ending, write_images

HOSTS = {"10.77.0.1": f"gluon-a-{os.getpid()}", "10.77.0.2": f"gluon-b-{os.getpid()}"}
(FIRST_ADDRESS, FIRST), (_, SECOND) = HOSTS.items()
LINK, TIMEOUT, STEPS = "wire0", 5, 300
# Stands in for ssh. It gives the second host a name of its own.
_REMOTE_SHELL = f"""#!/bin/sh
shift
exec ip netns exec {SECOND} unshare --uts sh -c "hostname {SECOND}; $*"
"""
_OVER_TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": LINK, "FI_PROVIDER": "tcp", "FI_TCP_IFACE": LINK}


def ip(command: str) -> str:
    return subprocess.check_output(["ip", *command.split()], text=True)


def descendants(pid: int) -> list[int]:
    words = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [each for child in map(int, words.split()) for each in (child, *descendants(child))]


def on_second_host(job: "subprocess.Popen[bytes]") -> list[int]:
    """Those of the job's own processes that run there."""
    return [pid for pid in descendants(job.pid) if ip(f"netns identify {pid}").strip() == SECOND]


def signal_all(pids: list[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def two_hosts() -> Iterator[None]:
    for host in HOSTS.values():
        ip(f"netns add {host}")
    try:
        ip(f"link add {LINK} netns {FIRST} type veth peer {LINK} netns {SECOND}")
        for address, host in HOSTS.items():
            for command in f"address add {address}/30 dev {LINK}", f"link set {LINK} up", "link set lo up":
                ip(f"-n {host} {command}")
        yield
    finally:
        for host in HOSTS.values():
            ip(f"netns delete {host}")


def launch(folder: Path, run: str) -> "subprocess.Popen[bytes]":
    mpiexec = [f"{sysconfig.get_path('scripts')}/mpiexec", "-n", "2", "-hosts", ",".join(HOSTS)]
    mpiexec += ["-localhost", FIRST_ADDRESS, "-launcher", "rsh", "-launcher-exec", str(folder / "rsh")]
    flags = f"--network cnn --train-steps {STEPS} --threads 1 --set devices.rank_timeout={TIMEOUT} --resume --quiet"
    train = [*TRAIN, "--data", str(folder / "images.npz"), "--experiment-dir", str(folder / run), *flags.split()]
    return subprocess.Popen(
        ["ip", "netns", "exec", FIRST, *mpiexec, *train], env=os.environ | _OVER_TCP, stdin=subprocess.DEVNULL
    )


def require(condition: object, failure: str) -> None:
    if not condition:
        raise SystemExit(failure)


def main(folder: Path) -> None:
    write_images(folder / "images.npz", 2000, (8, 8, 3))
    (folder / "rsh").write_text(_REMOTE_SHELL)
    (folder / "rsh").chmod(0o755)
    require(launch(folder, "unbroken").wait(600) == 0, "The unbroken run failed.")
    sent = int(ip(f"netns exec {SECOND} cat /sys/class/net/{LINK}/statistics/tx_bytes"))
    print(f"Unbroken: {STEPS} steps, in which the second host sent {sent / 1e6:.0f} MB over the link.", flush=True)

    job = launch(folder, "run")
    while len(checkpoints(folder / "run")) < 3:
        require(job.poll() is None, "The run ended early.")
        time.sleep(0.01)
    # As in a power cut, no connection is closed and no process is seen to end.
    lost = on_second_host(job)
    ip(f"-n {SECOND} link set {LINK} down")
    signal_all(lost, signal.SIGSTOP)
    lost_at = time.monotonic()
    try:
        status = job.wait(120)
    finally:
        job.kill()
        signal_all(lost, signal.SIGKILL)
    require(status, "The job did not fail.")
    print(f"Lost a host: the job ended {time.monotonic() - lost_at:.1f} s later, with status {status}.", flush=True)

    ip(f"-n {SECOND} link set {LINK} up")
    start = checkpoints(folder / "run")[-1].name
    require(launch(folder, "run").wait(600) == 0, "The resumed run failed.")
    require(ending(folder / "run") == ending(folder / "unbroken"), "The resumed run ended otherwise.")
    print(f"Resumed from {start}: the same weights, optimizer state and records as the unbroken run.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, two_hosts():
        main(Path(scratch))
