"""What later epochs cost with a frozen backbone, and what the cache saves on large photos.

python -m experiments.repeated_work --photos hymenoptera/train

Times are processor time on one thread, loaders included. `--photos` is a folder of classes.
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from data.images import Augmentation, ImageBatches, Preprocessing, open_images
from data.loader import BatchRequest
from experiments.support import TRAIN, ending


def frozen_backbone(photos: Path, folder: Path, each: int, flags: list[str]) -> None:
    for files in _by_class(photos, each):
        (own := folder / "slice" / files[0].parent.name).mkdir(parents=True)
        for file in files:
            shutil.copy(file, own)

    def seconds(name: str, epochs: int, *more: str) -> float:
        recipe = ["--pretrained", "--freeze-backbone", "--augment", "none", "--threads", "1", "--quiet", *flags]
        own = ["--data", str(folder / "slice"), "--epochs", str(epochs), "--experiment-dir", str(folder / name)]
        shutil.rmtree(folder / "cache", ignore_errors=True)
        before = _seconds_of_children()
        subprocess.run([*TRAIN, *recipe, *own, *more], check=True)
        return _seconds_of_children() - before

    seconds("resumed", 10, "--stop-at-step", "3")  # this also brings the weights and the compiled code into memory
    one, ten = seconds("one", 1), seconds("ten", 10)
    print(f"Frozen backbone: one epoch {one:.1f} s, ten {ten:.1f} s: {ten / one:.2f} times", flush=True)
    seconds("resumed", 10, "--resume")
    is_same = ending(folder / "resumed") == ending(folder / "ten")
    print(f"A resumed run is {'the same, bit for bit' if is_same else 'DIFFERENT'}.")


def large_photos(photos: Path, folder: Path, each: int) -> None:
    """Enlarged to 12 megapixels, with a sensor's noise, which is most of what a real JPEG holds."""
    noise = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 3), np.int16)
    for files in _by_class(photos, each):
        (own := folder / "large" / files[0].parent.name).mkdir(parents=True)
        for file in files:
            pixels = np.asarray(Image.open(file).convert("RGB").resize((4000, 3000))) + noise
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(own / file.name, quality=90)
    megabytes = np.mean([file.stat().st_size for file in folder.glob("large/*/*")]) / 1e6

    def epochs(kinds: tuple[str, ...], limit: str) -> tuple[list[float], np.ndarray]:
        """Milliseconds a photo in each epoch, and all the inputs."""
        os.environ["GLUON_TRAIN_CACHE_LIMIT"] = limit
        images = open_images(str(folder / "large"), val_fraction=0).splits["train"]
        preprocessing = Preprocessing((3, 224, 224), (0.5,), (0.5,), resize=235, interpolation="bicubic")
        batches, times, inputs = ImageBatches(images, preprocessing, Augmentation(kinds)), [], []
        for epoch in range(10):
            started = time.process_time()
            inputs.append(batches(BatchRequest(epoch, 0, np.arange(len(images))))["inputs"])
            times.append(1000 * (time.process_time() - started) / len(images))
        return times, np.array(inputs)

    print(f"Milliseconds to load a 12-megapixel photo of {megabytes:.1f} MB:")
    for kinds in (), ("resized-crop", "flip"):
        shutil.rmtree(folder / "cache", ignore_errors=True)
        (plain, expected), (cached, inputs) = epochs(kinds, "0"), epochs(kinds, "20GB")
        print(
            f"  {','.join(kinds) or 'none':18} uncached {np.mean(plain):.1f}; first epoch {cached[0]:.1f}, "
            f"tenth {cached[-1]:.1f}, mean of ten {np.mean(cached):.1f}; "
            f"{'the same' if np.array_equal(inputs, expected) else 'DIFFERENT'} pixels"
        )


def _by_class(photos: Path, each: int) -> list[list[Path]]:
    return [sorted(own.glob("*.jpg"))[:each] for own in sorted(photos.iterdir()) if own.is_dir()]


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--frozen", type=int, default=120, help="photos of each class to train on; 0: skip this")
    parser.add_argument("--large", type=int, default=4, help="photos of each class to enlarge; 0: skip this")
    options, flags = parser.parse_known_args()  # other flags go to train.py
    with tempfile.TemporaryDirectory() as name:
        os.environ["GLUON_TRAIN_CACHE"] = f"{name}/cache"
        if options.frozen:
            frozen_backbone(options.photos, Path(name), options.frozen, flags)
        if options.large:
            large_photos(options.photos, Path(name), options.large)


if __name__ == "__main__":
    main()
