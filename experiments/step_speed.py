"""Whole training steps, loading included: `train.py` beside a plain Gluon script, in alternation.

python -m experiments.step_speed
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from experiments.support import TRAIN, checkpoints, median_step_ms, write_images
from trainer.storage.checkpoint import read_checkpoint

BATCH, WARM_UP, ROUNDS = 128, 5, 3
WORKLOADS = [("cnn", "adam", (28, 28, 1), 65), ("cifar_resnet20_v1", "momentum", (32, 32, 3), 20)]


def compare(folder: Path, network: str, optimizer: str, shape: tuple[int, ...], steps: int) -> str:
    images, ours, plain = write_images(folder / "images.npz", BATCH * steps, shape), [], []
    for number in range(ROUNDS):
        run = folder / f"{network}-{number}"
        flags = f"--network {network} --optimizer {optimizer} --batch-size {BATCH} --train-steps {steps} --quiet"
        flags += " --augment none --val-fraction 0 --steps-per-log 1"
        subprocess.run([*TRAIN, "--data", images, "--experiment-dir", run, *flags.split()], check=True)
        ours.append(median_step_ms(run, WARM_UP))
        script = [Path(__file__).with_name("plain_gluon.py"), images, network, optimizer, BATCH, steps, WARM_UP]
        milliseconds, size = subprocess.check_output([sys.executable, *map(str, script)]).split()
        plain.append(float(milliseconds))
        if int(size) != sum(values.size for values in read_checkpoint(checkpoints(run)[-1]).weights().values()):
            raise RuntimeError(f"The two versions of {network} differ in size.")
    ratios = sorted(theirs / own for theirs, own in zip(plain, ours, strict=True))
    return (
        f"{network}: plain {statistics.median(plain):.1f} ms, ours {statistics.median(ours):.1f} ms, "
        f"{statistics.median(ratios):.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for workload in WORKLOADS:
            print(compare(Path(scratch), *workload), flush=True)
