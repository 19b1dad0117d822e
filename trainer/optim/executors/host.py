"""The two executors that work on NumPy's arrays: one operation at a time, or fused into one compiled pass."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from trainer.optim import fused
from trainer.optim.executors.interface import Executor, Inbox, Key
from trainer.optim.gradients import Array, Gradients, deferred


class _AtOnce(Inbox):
    def request(self, values: Any, deliver: Callable[[Any], None]) -> None:
        deliver(values)

    def wait(self) -> None:
        """Nothing is ever outstanding."""


class NumpyExecutor(Executor):
    def place(self, state: Any) -> Any:
        return state

    def fetch(self, state: Any) -> Any:
        return state

    def inbox(self) -> Inbox:
        return _AtOnce()

    def flush(self) -> None:
        """Nothing is put off."""

    def all_reduce(
        self, arrays: Mapping[Key, Array], shapes: Mapping[Key, tuple[int, ...]], add_up: Callable[[np.ndarray], None]
    ) -> dict[Key, Array]:
        edges = np.cumsum([0, *map(math.prod, shapes.values())])
        buffer = np.zeros(edges[-1], np.float32)
        views = {key: buffer[edges[at] : edges[at + 1]].reshape(shapes[key]) for at, key in enumerate(shapes)}
        for key, array in arrays.items():
            views[key][...] = array
        add_up(buffer)
        return views


class FusedExecutor(NumpyExecutor):
    def prepared(self, gradients: Gradients) -> Gradients:
        return deferred(gradients)

    def blend(self, average: Array, values: Array, share: float) -> None:
        (fused.blend if fused.Deferred.suits(average) else super().blend)(average, values, share)
