"""What the two rival scripts share. It must work in PyTorch's environment too, so it needs only NumPy."""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Job:
    network: str
    data: str
    """A folder of photos, an .npz of images, or an .npz of the text batches that `train.py` makes."""
    optimizer: str
    outputs: int
    batch_size: int
    steps: int
    warm_up: int
    args: dict[str, Any] = field(default_factory=dict)
    accum_steps: int = 1

    @classmethod
    def from_command_line(cls) -> "Job":
        return cls(**json.loads(sys.argv[1]))

    def images(self) -> tuple[np.ndarray, np.ndarray]:
        with np.load(self.data) as arrays:
            return np.ascontiguousarray(arrays["x_train"].transpose(0, 3, 1, 2), np.float32) / 255, arrays["y_train"]

    def text_batches(self) -> list[tuple[np.ndarray, ...]]:
        """Each has the network's inputs, and then the targets."""
        with np.load(self.data) as arrays:
            numbered = itertools.groupby(arrays.files, lambda name: name.split("/")[0])
            return [tuple(arrays[name] for name in names) for _, names in numbered]

    def median_ms(self, epoch: Iterable[Any], step: Callable[[list[Any]], None]) -> float:
        batches, times = _endless(epoch), [time.perf_counter()]
        for _ in range(self.warm_up + self.steps):
            step(list(itertools.islice(batches, self.accum_steps)))
            times.append(time.perf_counter())
        return 1000 * statistics.median(np.diff(times)[self.warm_up :])


def _endless(epoch: Iterable[Any]) -> Iterator[Any]:
    while True:
        yield from epoch
