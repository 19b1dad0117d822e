"""ResNet-20 on one rank and on two, each of one thread and with the same batch, then a projection to more machines.

python -m experiments.rank_scaling
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from experiments.support import TRAIN, checkpoints, median_step_ms, write_images

BATCH, STEPS, WARM_UP, ROUNDS = 64, 20, 4, 7
LINKS = {"1 Gbit/s": (125e6, 100e-6), "10 Gbit/s": (1.25e9, 30e-6)}  # bytes a second, and seconds for a message
SMALL_EXCHANGES = 4  # in each step: two small gathers, each of sizes and then values


def step_ms(images: Path, run: Path, ranks: int) -> float:
    flags = f"--network cifar_resnet20_v1 --optimizer momentum --ranks {ranks} --threads 1 --quiet --val-fraction 0"
    flags += f" --batch-size {BATCH * ranks} --train-steps {STEPS} --steps-per-log 1"
    subprocess.run([*TRAIN, "--data", images, "--experiment-dir", run, *flags.split()], check=True)
    return median_step_ms(run, WARM_UP)


def projected_speed_up(machines: int, compute: float, size: int, bandwidth: float, latency: float) -> float:
    """With a ring all-reduce that does not overlap the computation, and no rank slower than the others."""
    ring = 2 * (machines - 1) * (latency + size / machines / bandwidth)
    return machines * compute / (compute + ring + SMALL_EXCHANGES * (machines - 1).bit_length() * latency)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        images = write_images(folder / "images.npz", 2 * BATCH * STEPS, (32, 32, 3))
        rounds = [[step_ms(images, folder / f"{ranks}-{n}", ranks) for ranks in (1, 2)] for n in range(ROUNDS)]
        size = (checkpoints(folder / "1-0")[-1] / "model.params").stat().st_size
    one, two = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratios = sorted(2 * alone / together for alone, together in rounds)
    print(f"A step: {one:.1f} ms on one rank, {two:.1f} ms on two; a gradient: {size / 1e6:.2f} MB")
    print(f"Two ranks: {statistics.median(ratios):.2f} times the rate ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    for name, link in LINKS.items():
        figures = (f"{projected_speed_up(n, one / 1000, size, *link):.1f} times on {n}" for n in (8, 64))
        print(f"Projected for {name}: {', '.join(figures)}")
