"""The peak memory of --predict on a folder of 10,000 images and on one of 100,000.

python -m experiments.predict_memory
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.support import TRAIN, write_images

SHAPE = (32, 32, 3)


def peak_megabytes(folder: Path, count: int) -> float:
    images, random = folder / "images", np.random.default_rng(count)
    images.mkdir(exist_ok=True)
    for number in range(len(list(images.iterdir())), count):
        Image.fromarray(random.integers(0, 256, SHAPE, np.uint8)).save(images / f"{number}.jpg")
    flags = ["--experiment-dir", folder / "run", "--predict", images, "--output", output := folder / f"{count}.csv"]
    _, status, usage = os.wait4(subprocess.Popen([*TRAIN, *map(str, flags), "--quiet"]).pid, 0)
    if status or len(output.read_text().splitlines()) != count + 1:
        raise RuntimeError("Not every image was predicted.")
    return usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data = write_images(Path(scratch, "images.npz"), 100, SHAPE)
        flags = f"--network cnn --train-steps 1 --quiet --experiment-dir {scratch}/run"
        subprocess.run([*TRAIN, "--data", str(data), *flags.split()], check=True)
        for count in 10_000, 100_000:
            print(f"{count:,} images: {peak_megabytes(Path(scratch), count):.0f} MB", flush=True)
