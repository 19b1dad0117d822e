"""Forward and backward passes over the towers, and the update that follows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from data.loader import Batch
from trainer.base.arrays import to_device
from trainer.base.mx import mx
from trainer.base.seeding import derived_seed, seed_python
from trainer.engine.model import Model
from trainer.engine.statistics import Snapshot
from trainer.metrics import Sums, add_sums, loss_metrics, loss_sums
from trainer.optim.gradients import Gradients, Weighted, average_towers
from trainer.optim.optimizer import NotFiniteError, Optimizer, finite_norm
from trainer.tasks.task import Output, Task

Carried = dict[str, np.ndarray]
"""State that a task carries from batch to batch, by row of the global batch."""


@dataclass
class Step:
    """What came of one update."""

    sums: Sums = field(default_factory=dict)
    not_finite: str | None = None
    """Why it was skipped, if it was."""
    gradients: Gradients = field(default_factory=dict)
    gradient_norm: float = 0.0


class Engine:
    def __init__(self, task: Task, model: Model, seed: int) -> None:
        self._task, self._model, self._seed = task, model, seed
        self.carried: Carried = {}

    def train(self, batches: Sequence[Batch], first_number: int, optimizer: Optimizer) -> Step:
        """One update from `batches`. If anything in it is not finite, no state changes."""
        replicas, statistics = self._model.replicas, self._model.statistics
        update, carried, sums = optimizer.begin_update(), self.carried, Sums()
        clean = current = statistics.snapshot()
        try:
            for number, batch in enumerate(batches, first_number):
                shares = self._shares(batch, least=2 if statistics.names else 1)
                outputs = self._forward(batch, shares, carried, ("train", number))
                names = sorted({name for output in outputs for name in output.losses})
                gradients = {name: self._backward(outputs, name) for name in names[:1]}
                current = statistics.after_batch(current, [share.stop - share.start for share in shares])
                # MXNet's static memory allows one backward pass for each forward pass.
                for name in names[1:]:
                    gradients[name] = self._backward(self._forward(batch, shares, carried, ("train", number)), name)
                add_sums(sums, self._measure(batch, shares, outputs, training=True))
                carried = _joined(outputs, carried)
                _check_finite(sums, current, gradients)
                replicas.write(current)
                update.add(gradients, replicas.values())
            with replicas.editing() as variables:
                optimizer.finish_update(update, variables)
        except NotFiniteError as error:
            replicas.write(clean)
            return Step(not_finite=str(error))
        self.carried = carried
        applied = {name: gradient for group in update.gradients.values() for name, gradient in group.items()}
        return Step(sums, None, applied, update.norm)

    def evaluate(self, batches: Iterable[Batch], as_training: bool = False) -> Sums:
        """`as_training` measures only what the training log shows."""
        carried, sums = Carried(), Sums()
        for number, batch in enumerate(batches):
            shares = self._shares(batch, least=1)
            outputs = self._forward(batch, shares, carried, ("evaluate", number))
            add_sums(sums, self._measure(batch, shares, outputs, training=as_training))
            carried = _joined(outputs, carried)
        return sums

    def _shares(self, batch: Batch, least: int) -> list[slice]:
        """Each tower's rows. A small batch uses fewer towers, as batch norm needs two rows."""
        rows = len(next(iter(batch.values())))
        towers = max(min(len(self._model.replicas.contexts), rows // least), 1)
        edges = [tower * (rows // towers) + min(tower, rows % towers) for tower in range(towers + 1)]
        return [slice(*edges[tower : tower + 2]) for tower in range(towers)]

    def _forward(self, batch: Batch, shares: list[slice], carried: Carried, position: tuple[str, int]) -> list[Output]:
        model, training, outputs = self._model, position[0] == "train", []
        if model.lookups:
            model.lookups.clear()
        for tower, (share, context) in enumerate(zip(shares, model.replicas.contexts, strict=False)):
            seed_python(seed := derived_seed(self._seed, *position, tower))
            if model.draws:
                mx.random.seed(seed, context)
            inputs, state = (
                {name: to_device(rows[share], context) for name, rows in part.items()} for part in (batch, carried)
            )
            with mx.autograd.record() if training else mx.autograd.pause():
                outputs.append(self._task.forward(model.network, inputs, state, training))
        return outputs

    def _backward(self, outputs: list[Output], name: str) -> Weighted:
        replicas, lookups = self._model.replicas, self._model.lookups
        losses = {tower: output.losses[name] for tower, output in enumerate(outputs) if name in output.losses}
        mx.autograd.backward([loss.values for loss in losses.values()])
        sums = []
        for tower, loss in losses.items():
            gradients = replicas.take_gradients(tower)
            sums.append(
                Weighted(lookups.added_to(gradients, replicas.contexts[tower]) if lookups else gradients, loss.weight)
            )
        # With several towers a gradient is dense, even when a small batch has left some idle.
        return average_towers(sums + [Weighted({}, 0)] * (len(replicas.contexts) - len(sums)))

    def _measure(self, batch: Batch, shares: list[slice], outputs: list[Output], training: bool) -> Sums:
        sums = Sums()
        for share, output in zip(shares, outputs, strict=True):
            rows = {name: values[share] for name, values in batch.items()}
            add_sums(
                sums,
                self._task.measure(rows, {name: array.asnumpy() for name, array in output.outputs.items()}, training),
            )
            for name, loss in output.losses.items():
                add_sums(sums, loss_sums(name, float(loss.values.asnumpy().sum(dtype=np.float64)), loss.weight))
        return sums


class Fitter(Engine):
    """For a task without gradients: its one step fits every parameter to all the data."""

    def train(self, batches: Sequence[Batch], first_number: int, optimizer: Optimizer) -> Step:
        self._model.replicas.restore(self._task.fit())
        optimizer.global_step += 1
        return Step(self.evaluate(batches, as_training=True))


def _check_finite(sums: Sums, statistics: Snapshot, gradients: dict[str, Weighted]) -> None:
    """The optimizer checks the gradients; these it cannot see."""
    values = {"the loss": np.array([loss_metrics(sums)["loss"]]), **statistics}
    if not np.isfinite(np.concatenate(list(values.values()), axis=None)).all():
        for part in gradients.values():
            finite_norm(part.gradients)  # a parameter's name says more, if there is one to blame
        raise NotFiniteError(next(name for name, value in values.items() if not np.isfinite(value).all()))


def _joined(outputs: list[Output], before: Carried) -> Carried:
    """The towers' new state. Rows that a smaller batch did not reach keep theirs."""
    carried = {}
    for name in outputs[0].state:
        rows = np.concatenate([output.state[name].asnumpy() for output in outputs])
        carried[name] = np.concatenate([rows, before[name][len(rows) :]]) if name in before else rows
    return carried
