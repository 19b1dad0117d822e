"""Forward and backward passes over one rank's towers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from data.loader import Batch, count_rows, divide
from trainer.base.arrays import TowerBatch
from trainer.base.mx import mx
from trainer.base.seeding import derived_seed
from trainer.distributed import World
from trainer.engine.backward import differentiate, recording
from trainer.engine.model import Model
from trainer.engine.reduction import Work
from trainer.metrics.sums import Sums, add_sums, loss_sums
from trainer.optim.executors.interface import Inbox
from trainer.optim.gradients import Array, Weighted, average_towers

if TYPE_CHECKING:
    from trainer.tasks.task import Output, Task

Carried = dict[str, Array]
"""State that a task carries from batch to batch, by row of the global batch."""


Lap = Callable[[str], None]
"""The benchmark's stopwatch. It is told which part of a step has just ended."""


def no_lap(part: str) -> None: ...


class Passes:
    """Batches in a row, each of which hands its state to the next. Their sums are complete once `inbox` has waited."""

    def __init__(
        self, task: Task, model: Model, world: World, seed: int, carried: Carried, inbox: Inbox, lap: Lap = no_lap
    ) -> None:
        self.inbox = inbox
        self._task, self._model, self._world, self._seed, self._lap = task, model, world, seed, lap
        self.carried, self.statistics = carried, model.statistics.snapshot()

    def train(self, batch: Batch, number: int) -> Work:
        model, statistics, before = self._model, self._model.statistics, self.statistics
        shares = divide(count_rows(batch), model.training_towers, model.least_rows)
        forward = functools.partial(self._forward, batch, shares, self._own_state(batch), ("train", number))
        start = model.python_state() if model.has_user_code and model.has_several_losses else None
        outputs = forward()
        names = sorted({name for output in outputs for name in output.losses})
        gradients = {name: self._backward(outputs, name, is_only=len(names) == 1) for name in names[:1]}
        moved = statistics.of_towers(len(shares))
        sums = self._measure(batch, shares, outputs, training=True)
        self._carry(outputs)

        def again() -> list[Output]:
            """MXNet's static memory allows one backward pass for each forward pass, so the batch is run anew."""
            model.replicas.write(before)
            if start:
                start.restore()
            return forward()

        for name in names[1:]:
            gradients[name] = self._backward(again(), name)
            moved = statistics.merged(before, moved)
        if names[1:]:
            model.has_several_losses = True
            if statistics.need_joint_pass():
                self._move_statistics(again())
                moved = statistics.of_towers(len(shares))
        rows = [share.stop - share.start for share in shares]
        self.statistics = after = statistics.after_batch(before, moved, rows) if shares else before
        # After one pass on one tower, MXNet lacks only the statistics that were corrected.
        held = moved[0] if len(model.replicas.contexts) == len(names) == 1 else {}
        model.replicas.write({name: new for name, new in after.items() if new is not held.get(name)})
        self._lap("forward")
        return Work(gradients, after, sums, count_rows(batch))

    def evaluate(self, batch: Batch, number: int, as_training: bool) -> Sums:
        shares = divide(count_rows(batch), len(self._model.replicas.contexts))
        outputs = self._forward(batch, shares, self._own_state(batch), ("evaluate", number))
        self._carry(outputs)
        sums = self._measure(batch, shares, outputs, as_training)
        self.inbox.wait()
        return sums

    def _forward(self, batch: Batch, shares: list[slice], carried: Carried, position: tuple[str, int]) -> list[Output]:
        model, training, outputs = self._model, position[0] == "train", []
        contexts, record = model.replicas.contexts, recording if model.has_user_code else mx.autograd.record
        model.replicas.executor.flush()
        if model.lookups:
            model.lookups.clear()
        for tower, (share, context) in enumerate(zip(shares, contexts, strict=False), self._world.rank * len(contexts)):
            model.seed(derived_seed(self._seed, *position, tower), context)
            inputs = TowerBatch({name: rows[share] for name, rows in batch.items()}, context)
            state = model.replicas.to_tower({name: rows[share] for name, rows in carried.items()}, context)
            # Arrays and random numbers for which the user's code names no device then come from the tower's own.
            default = context if model.arithmetic.is_corrected else mx.current_context()
            with (
                default,
                record() if training else mx.autograd.pause(),
                model.kernels(),
                model.features.reusing(training),
            ):
                outputs.append(self._task.forward(model.network, inputs, state, training))
        return outputs

    def _backward(self, outputs: list[Output], name: str, is_only: bool = False) -> Weighted:
        """The gradients of a batch's only loss can stay where MXNet wrote them, until the update takes them."""
        replicas, lookups = self._model.replicas, self._model.lookups
        losses = {tower: output.losses[name] for tower, output in enumerate(outputs) if name in output.losses}
        self._lap("forward")
        differentiate(losses.values())
        self._lap("backward")
        sums = []
        for tower, loss in losses.items():
            gradients = replicas.take_gradients(tower)
            if lookups:
                gradients = lookups.added_to(gradients, replicas.contexts[tower])
            sums.append(Weighted(replicas.executor.prepared(gradients) if is_only else gradients, loss.weight))
        # With several towers a gradient is dense, even when a small batch has left some idle.
        mean = average_towers(sums + [Weighted({}, 0)] * (len(replicas.contexts) - len(sums)))
        self._lap("update")
        return mean

    def _move_statistics(self, outputs: list[Output]) -> None:
        """One backward pass for all losses moves a batch norm once for each of its uses. Its gradients are dropped."""
        differentiate([loss for output in outputs for loss in output.losses.values()])
        for tower in range(len(outputs)):
            self._model.replicas.take_gradients(tower)

    def _measure(self, batch: Batch, shares: list[slice], outputs: list[Output], training: bool) -> Sums:
        sums, from_tower = Sums(), self._model.replicas.from_tower

        def add(rows: Batch, weights: dict[str, float], found: dict[str, dict[str, np.ndarray]]) -> None:
            add_sums(sums, self._task.measure(rows, found["outputs"], training))
            for name, total in found["losses"].items():
                add_sums(sums, loss_sums(name, float(total), weights[name]))

        for share, output in zip(shares, outputs, strict=True):
            rows = {name: values[share] for name, values in batch.items()}
            losses = from_tower({name: loss.values for name, loss in output.losses.items()})
            totals = {name: values.sum(dtype=np.float64) for name, values in losses.items()}
            weights = {name: loss.weight for name, loss in output.losses.items()}
            wanted = {"outputs": from_tower(output.outputs), "losses": totals}
            self.inbox.request(wanted, functools.partial(add, rows, weights))
        return sums

    def _own_state(self, batch: Batch) -> Carried:
        first = sum(self._world.gather(count_rows(batch))[: self._world.rank]) if self.carried else 0
        return {name: rows[first:] for name, rows in self.carried.items()}

    def _carry(self, outputs: list[Output]) -> None:
        """Every rank keeps every row's state, so any can save it. Rows that a small batch did not reach keep theirs."""
        if not self._model.carries_state:
            return
        replicas = self._model.replicas
        own = [replicas.from_tower(output.state) for output in outputs]
        if self._world.size > 1:
            own = list(map(replicas.executor.fetch, own))
        towers, before = [state for rank in self._world.gather(own) for state in rank], self.carried
        self.carried = {name: np.concatenate([state[name] for state in towers]) for name in towers[0]}
        for name in self.carried.keys() & before.keys():
            self.carried[name] = np.concatenate([self.carried[name], before[name][len(self.carried[name]) :]])
