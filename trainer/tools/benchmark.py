"""Timing a Trainer's updates, and the parts of one."""

import itertools
import resource
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from data.loader import Batch
from trainer.base.errors import InputError, TrainerError
from trainer.base.mx import mx
from trainer.tools.dry_run import dry_run
from trainer.trainer import Trainer

PARTS = ("loading", "forward", "backward", "update")


@dataclass(frozen=True)
class Benchmark:
    steps: int
    step_ms: dict[str, float]
    """The `median`, and the percentiles `p10` and `p90`."""
    examples_per_second: float
    shares: dict[str, float]
    """Of the time, for each of `PARTS`. Metrics count as forward."""
    peak_memory_mb: float
    """This process's since it started, without its loaders."""
    parameters: int
    threads: int


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds, self._last = Counter[str](), time.perf_counter()

    def lap(self, part: str) -> None:
        mx.nd.waitall()
        now = time.perf_counter()
        self.seconds[part] += now - self._last  # type: ignore[assignment]
        self._last = now


def benchmark(trainer: Trainer, steps: int = 100, warm_up: int = 10, synthetic: bool = False) -> Benchmark:
    """`synthetic` repeats one update's batches from memory. Nothing is written, and `trainer` is left as it was."""
    if steps < 1 or warm_up < 0:
        raise InputError("A benchmark needs at least one timed step, and no negative warm-up.")
    with dry_run(trainer, "none to time") as updates:
        timed = list(_timed(trainer, itertools.repeat(next(updates)) if synthetic else updates, warm_up + steps))
    laps = np.array([[seconds[part] for part in PARTS] for seconds, _ in timed[warm_up:]])
    variables = trainer.model.variables().values()
    return Benchmark(
        steps=steps,
        step_ms=dict(
            zip(("median", "p10", "p90"), np.percentile(1000 * laps.sum(1), (50, 10, 90)).tolist(), strict=True)
        ),
        examples_per_second=sum(rows for _, rows in timed[warm_up:]) / float(laps.sum()),
        shares=dict(zip(PARTS, (laps.sum(0) / laps.sum()).tolist(), strict=True)),
        peak_memory_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        parameters=sum(int(np.prod(variable.shape)) for variable in variables if variable.trainable),
        threads=trainer.threads,
    )


def _timed(trainer: Trainer, updates: Iterator[list[Batch]], count: int) -> Iterator[tuple[Counter[str], int]]:
    optimizer = trainer.new_optimizer()
    with trainer.model.replicas.editing() as variables:
        optimizer.start(variables)
    for number in range(count):
        trainer.turns.wait()
        watch = _Stopwatch()
        batches = next(updates)
        watch.lap("loading")
        step = trainer.engine.train(batches, number * trainer.config.update.accum_steps, optimizer, watch.lap)
        watch.lap("update")
        if step.not_finite:
            raise TrainerError(f"In step {number + 1}, {step.not_finite} is not finite. Lower --lr.")
        yield watch.seconds, step.rows
