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
LINK, TIMEOUT, PATIENCE, STEPS = "wire0", 5, 90, 300
# Stands in for ssh with ServerAliveInterval, but gives up later than the ranks do. The second host gets its own name.
_REMOTE_SHELL = f"""#!/bin/sh
shift
ip netns exec {SECOND} unshare --uts sh -c "hostname {SECOND}; $*" </dev/null >>"$0.log" 2>&1 &
while kill -0 $! 2>/dev/null; do
    ip link show {LINK} | grep -q "state UP" || {{ sleep {2 * TIMEOUT}; exit 255; }}
    sleep 0.5
done
wait $!
"""
_OVER_TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": LINK, "FI_PROVIDER": "tcp", "FI_TCP_IFACE": LINK}


def ip(command: str) -> str:
    return subprocess.check_output(["ip", *command.split()], text=True)


def descendants(pid: int) -> list[int]:
    words = ""
    with suppress(OSError):
        words = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [each for child in map(int, words.split()) for each in (child, *descendants(child))]


def on_second_host(job: "subprocess.Popen[bytes]") -> list[int]:
    """Those of the job's own processes that run there."""
    pids = []
    for pid in descendants(job.pid):
        with suppress(OSError):  # it has ended since
            pids += [pid] if Path(f"/proc/{pid}/ns/net").samefile(f"/run/netns/{SECOND}") else []
    return pids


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


@contextmanager
def launched(folder: Path, run: str) -> Iterator["subprocess.Popen[bytes]"]:
    while not all("state UP" in ip(f"-n {host} link show {LINK}") for host in HOSTS.values()):
        time.sleep(0.1)
    mpiexec = [f"{sysconfig.get_path('scripts')}/mpiexec", "-n", "2", "-hosts", ",".join(HOSTS)]
    mpiexec += ["-localhost", FIRST_ADDRESS, "-launcher", "rsh", "-launcher-exec", str(folder / "rsh")]
    flags = f"--network cnn --train-steps {STEPS} --threads 1 --set devices.rank_timeout={TIMEOUT} --resume --quiet"
    train = [*TRAIN, "--data", str(folder / "images.npz"), "--experiment-dir", str(folder / run), *flags.split()]
    command = ["ip", "netns", "exec", FIRST, *mpiexec, *train]
    with subprocess.Popen(command, env=os.environ | _OVER_TCP, stdin=subprocess.DEVNULL) as job:
        try:
            yield job
        finally:
            if job.poll() is None:
                signal_all([*descendants(job.pid), job.pid], signal.SIGKILL)


def finish(folder: Path, run: str) -> None:
    with launched(folder, run) as job:
        require(job.wait(PATIENCE) == 0, f"The run '{run}' failed.")


def require(condition: object, failure: str) -> None:
    if not condition:
        raise SystemExit(failure)


def main(folder: Path) -> None:
    write_images(folder / "images.npz", 2000, (8, 8, 3))
    (folder / "rsh").write_text(_REMOTE_SHELL)
    (folder / "rsh").chmod(0o755)
    finish(folder, "unbroken")
    sent = int(ip(f"netns exec {SECOND} cat /sys/class/net/{LINK}/statistics/tx_bytes"))
    print(f"Unbroken: {STEPS} steps, in which the second host sent {sent / 1e6:.0f} MB over the link.", flush=True)

    with launched(folder, "run") as job:
        while len(checkpoints(folder / "run")) < 3:
            require(job.poll() is None, "The run ended early.")
            time.sleep(0.01)
        # As in a power cut, no connection is closed and no process is seen to end.
        lost = on_second_host(job)
        ip(f"-n {SECOND} link set {LINK} down")
        signal_all(lost, signal.SIGSTOP)
        lost_at = time.time()
        try:
            status = job.wait(PATIENCE)
        finally:
            signal_all(lost, signal.SIGKILL)
    require(status, "The job did not fail.")
    noticed, ended = (folder / "run/summary.json").stat().st_mtime - lost_at, time.time() - lost_at
    print(f"Lost a host: the run failed after {noticed:.1f} s, and mpiexec ended after {ended:.1f} s.", flush=True)

    ip(f"-n {SECOND} link set {LINK} up")
    start = checkpoints(folder / "run")[-1].name
    finish(folder, "run")
    require(ending(folder / "run") == ending(folder / "unbroken"), "The resumed run ended otherwise.")
    print(f"Resumed from {start}: the same weights, optimizer state and records as the unbroken run.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, two_hosts():
        main(Path(scratch))
