"""What the Trainer adds: its step beside that of a bare loop with the same fast parts, and the time to its first step.

python -m experiments.speed.overhead
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from experiments.speed.workloads import flags_of
from experiments.support import TRAIN
from networks.fused_softmax import fused_softmax
from trainer import Callback, Trainer, load_config, mx
from trainer.base.arrays import host_view, to_device
from trainer.commands.flags import parse_flags
from trainer.optim.fused import Deferred
from trainer.optim.rules import Adam

STEPS, WARM_UP, LAUNCHES = 450, 20, 5


class BareLoop(Callback):
    """Takes one step after each of the Trainer's, with no checks, metrics, logs or saves."""

    def __init__(self, twin: Trainer) -> None:
        self._network, self._rule = twin.network, Adam()
        self._batches = (batch for epoch in range(STEPS) for batch in twin.loaders["train"].epoch(epoch))
        self._slots = {each: np.zeros((2, *each.shape), np.float32) for each in twin.network.collect_params().values()}
        self.times: list[tuple[float, float]] = []

    def on_step(self, trainer: Trainer, step: int) -> None:
        started, batch = time.perf_counter(), next(self._batches)
        with mx.autograd.record():
            logits = self._network(to_device(batch["inputs"], mx.cpu()))
        logits.backward(fused_softmax(logits, batch["labels"], np.full(len(logits), 1 / len(logits)), 0).gradient)
        for parameter, slots in self._slots.items():
            gradient, weights = Deferred(host_view(parameter.grad())), host_view(parameter.data())
            gradient.apply(self._rule.formula, weights, list(slots), 1, 0.001, *self._rule.constants(step))
        self.times.append((started, time.perf_counter()))


def seconds_to_first_step(run: Path) -> float:
    started = time.perf_counter()
    with subprocess.Popen([*TRAIN, "--experiment-dir", run, "--steps-per-log", "1", "--quiet"]) as process:
        while not ((records := run / "metrics.jsonl").exists() and records.stat().st_size):
            if process.poll() is not None:
                raise RuntimeError("The run ended before its first step.")
            time.sleep(0.005)
        process.kill()
        return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sources = parse_flags(flags_of("cnn", Path(), folder := Path(scratch)))[1]
        config = load_config(*sources, train_steps=STEPS, quiet=True, experiment_dir=folder / "run")
        Trainer(config, callbacks=[bare := BareLoop(Trainer(config))]).train()
        starts, ends = np.array(bare.times[WARM_UP:]).T
        for name, average in ("median", np.median), ("mean", np.mean):
            ours, theirs = average(starts[1:] - ends[:-1]), average(ends - starts)
            print(f"The {name} step: {1000 * ours:.2f} ms against {1000 * theirs:.2f} ms, {ours / theirs - 1:+.1%}")
        launches = [seconds_to_first_step(folder / str(number)) for number in range(LAUNCHES)]
        print(f"From launch to the end of the first step on digits: {statistics.median(launches):.1f} s")
