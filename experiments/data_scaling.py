"""Start-up time and peak memory of the image readers at N and 10 N generated images.

python -m experiments.data_scaling [--images N]
"""

import argparse
import multiprocessing
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from data.images import Augmentation, ImageBatches, Preprocessing, measure_normalisation, open_images
from data.loader import Loader

SIDE = 32
CLASSES = 10
Result = TypeVar("Result")


def generate(folder: Path, count: int) -> dict[str, Path]:
    images = np.random.default_rng(0).integers(0, 256, (count, SIDE, SIDE, 3), np.uint8)
    labels = np.arange(count) % CLASSES
    for label in range(CLASSES):
        (folder / f"images/{label}").mkdir(parents=True)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image).save(folder / f"images/{label}/{number}.jpg")
    np.savez(folder / "images.npz", x_train=images, y_train=labels)
    archive = shutil.make_archive(str(folder / "images"), "tar", folder / "images")
    return {"JPEG folders": folder / "images", "tar of those": Path(archive), ".npz": folder / "images.npz"}


def measure(source: Path) -> tuple[float, float, float, float]:
    """Seconds to open, the median milliseconds a batch, and peak megabytes after opening and after an epoch."""
    start = time.perf_counter()
    train = open_images(source).splits["train"]
    seconds, opened = time.perf_counter() - start, peak_megabytes()
    shape = (3, SIDE, SIDE)
    preprocessing = Preprocessing(shape, *measure_normalisation(train, shape))
    batches = ImageBatches(train, preprocessing, Augmentation(("crop", "flip")))
    times = [time.perf_counter() for _ in Loader(len(train), batches, batch_size=128, shuffle=True).epoch()]
    return seconds, 1000 * float(np.median(np.diff(times))), opened, peak_megabytes()


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000, help="N")
    count = parser.parse_args().images
    print("| Source | Images | First start | Later start | Memory at start | After an epoch | Batch |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for size in (count, 10 * count):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["GLUON_TRAIN_CACHE"] = f"{scratch}/cache"
            for name, source in in_fresh_process(generate, Path(scratch), size).items():
                first, _, opened, _ = in_fresh_process(measure, source)
                later, batch, _, trained = in_fresh_process(measure, source)
                print(
                    f"| {name} | {size:,} | {first:.2f} s | {later:.2f} s "
                    f"| {opened:.0f} MB | {trained:.0f} MB | {batch:.1f} ms |"
                )


def in_fresh_process(function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
