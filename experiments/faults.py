"""Kill real `train.py` processes at random moments, damage their checkpoints, and resume.

    python -m experiments.faults [--faults 200] [--seed 0]

Each run suffers several faults, and must end with the unbroken run's weights, optimizer state and records.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from experiments.support import TRAIN, checkpoints, ending, records, write_images

KINDS = ("SIGKILL", "SIGKILL during a save", "SIGTERM", "SIGKILL and damage", "SIGKILL at start-up")
_FAULTS_IN_A_RUN = 10
_STEPS_BETWEEN_FAULTS = 12
_RECIPE = """
network: {name: cnn, args: {channels: [4], hidden: [16], dropout: 0.2, batch_norm: true}}
data: {batch_size: 16, augment: [crop, flip, mixup]}
update: {accum_steps: 2, ema: 0.9, groups: [{pattern: '^0', optimizer: {name: momentum, period: 3}}]}
schedule: {name: cosine, warmup_steps: 5}
run: {save_every_steps: 4, keep_checkpoints: 2}
steps_per_log: 1
threads: 1
"""


class Trial:
    """One run, restarted by the same command after each fault."""

    def __init__(self, folder: Path, name: str, steps: int, chance: random.Random) -> None:
        self.run, self._chance = folder / name, chance
        self._command = [*TRAIN, "--config", str(folder / "recipe.yaml"), "--data", str(folder / "images.npz")]
        self._command += ["--train-steps", str(steps), "--experiment-dir", str(self.run), "--resume", "--quiet"]
        self._errors = folder / f"{name}.err"

    def finish(self) -> None:
        self._expect(self._start(), 0)

    def suffer(self, kind: str) -> bool:
        """False if the run ended before the fault could strike."""
        goal = self._logged_step() + self._chance.randint(1, _STEPS_BETWEEN_FAULTS)
        process, stamp = self._start(), self._stamp()
        try:
            if kind == "SIGKILL at start-up":  # while it rewinds the folder
                self._await(process, lambda: self._stamp() != stamp)
            else:
                self._await(process, lambda: self._logged_step() >= goal)
            if kind == "SIGKILL during a save":
                self._freeze_in_a_save(process)
            else:
                time.sleep(self._chance.uniform(0, 0.02))
            process.send_signal(signal.SIGTERM if kind == "SIGTERM" else signal.SIGKILL)
            status = self._expect(process, 0, -signal.SIGTERM, 128 + signal.SIGTERM, -signal.SIGKILL)
        finally:
            process.kill()
        return status != 0 and (kind != "SIGKILL and damage" or self._damage())

    def _start(self) -> "subprocess.Popen[bytes]":
        with self._errors.open("w") as errors:
            return subprocess.Popen([*self._command, "--num-workers", str(self._chance.randint(0, 2))], stderr=errors)

    def _expect(self, process: "subprocess.Popen[bytes]", *statuses: int) -> int:
        if (status := process.wait(300)) not in statuses:
            raise RuntimeError(f"train.py ended with status {status}:\n{self._errors.read_text()}")
        return status

    def _freeze_in_a_save(self, process: "subprocess.Popen[bytes]") -> None:
        def is_saving() -> bool:
            return any(self.run.glob("checkpoints/.*.partial"))

        while self._await(process, is_saving, pause=0.0002):
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if is_saving():
                return
            process.send_signal(signal.SIGCONT)

    def _damage(self) -> bool:
        if not checkpoints(self.run):
            return False
        file = self._chance.choice(sorted(checkpoints(self.run)[-1].iterdir()))
        content = bytearray(file.read_bytes())
        at = self._chance.randrange(len(content))
        content[at] ^= 1 << self._chance.randrange(8)
        if harmed := self._chance.choice([content, content[:at], None]):
            file.write_bytes(harmed)
        else:
            file.unlink()
        return True

    def _logged_step(self) -> int:
        return max((record["step"] for record in records(self.run)), default=0)

    def _stamp(self) -> int:
        return (self.run / "config.yaml").stat().st_mtime_ns if (self.run / "config.yaml").exists() else 0

    @staticmethod
    def _await(process: "subprocess.Popen[bytes]", condition: Callable[[], bool], pause: float = 0.01) -> bool:
        while process.poll() is None and not condition():
            time.sleep(pause)
        return process.returncode is None


def run_faults(folder: Path, faults: int, seed: int) -> tuple[Counter[str], Counter[str]]:
    """By kind, how many faults struck, and how many of those were in runs that ended as the unbroken one."""
    write_images(folder / "images.npz", 300, (8, 8, 3))
    (folder / "recipe.yaml").write_text(_RECIPE)
    each, chance = min(faults, _FAULTS_IN_A_RUN), random.Random(seed)
    steps = (each + 2) * _STEPS_BETWEEN_FAULTS
    (unbroken := Trial(folder, "unbroken", steps, chance)).finish()
    struck, survived, trials = Counter[str](), Counter[str](), 0
    while struck.total() < faults:
        trial, own = Trial(folder, f"trial-{(trials := trials + 1)}", steps, chance), Counter[str]()
        kinds = [KINDS[(struck.total() + number) % len(KINDS)] for number in range(min(each, faults - struck.total()))]
        for kind in chance.sample(kinds, len(kinds)):
            own[kind] += trial.suffer(kind)
        trial.finish()
        struck += own
        survived += own if ending(trial.run) == ending(unbroken.run) else Counter()
        print(f"{survived.total()} of {struck.total()} faults survived", file=sys.stderr)
    return struck, survived


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    struck, survived = run_faults(folder, flags.faults, flags.seed)
    for kind in KINDS:
        print(f"{kind}: {survived[kind]} of {struck[kind]}")
    print(f"In all: {survived.total()} of {struck.total()}. The runs are in {folder}.")
    sys.exit(survived != struck)


if __name__ == "__main__":
    main()
