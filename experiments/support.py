"""What the experiments share: starting `train.py`, and reading what it leaves."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np

TRAIN = [sys.executable, str(Path(__file__).resolve().parents[1] / "train.py")]


def write_images(path: Path, count: int, shape: tuple[int, ...], classes: int = 10) -> Path:
    """An .npz of noisy images whose brightness gives the class away."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % classes
    pixels = random.integers(0, 128, (count, *shape)).T + labels * (127 // classes)
    np.savez(path, x_train=pixels.T.astype(np.uint8), y_train=labels)
    return path


def records(run: Path) -> list[dict[str, Any]]:
    """The whole lines of `metrics.jsonl`, which may be growing."""
    file = run / "metrics.jsonl"
    return [json.loads(line) for line in (file.read_text() if file.exists() else "").split("\n")[:-1]]


def checkpoints(run: Path) -> list[Path]:
    return sorted(run.glob("checkpoints/step-*"))


def ending(run: Path) -> tuple[bytes, bytes, list[dict[str, Any]]]:
    """The last weights and optimizer state, and every record without its timings."""
    last, timings = checkpoints(run)[-1], ("examples_per_second", "step_ms")
    kept = [{name: value for name, value in record.items() if name not in timings} for record in records(run)]
    return (last / "model.params").read_bytes(), (last / "state.safetensors").read_bytes(), kept


def median_step_ms(run: Path, warm_up: int) -> float:
    """Of a run that logged every step."""
    return statistics.median([record["step_ms"] for record in records(run) if record["split"] == "train"][warm_up:])
