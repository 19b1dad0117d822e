import numpy as np

from trainer import load_config, mx
from trainer.optim.assembly import Timeline, Variable, build_optimizer
from trainer.optim.executors.device import DeviceExecutor
from trainer.optim.executors.host import FusedExecutor, NumpyExecutor
from trainer.optim.executors.rows import ListedRows
from trainer.optim.gradients import Rows, Weighted

EXECUTORS = {"numpy": NumpyExecutor, "fused": FusedExecutor, "device": lambda: DeviceExecutor(mx.cpu(1))}


def optimizer_for(variables, *sources, frozen=(), executor="numpy", **settings):
    """The optimizer that a Trainer would build from these settings: 10 epochs of 10 steps."""
    config = load_config(*sources, **settings)
    described = {
        name: Variable(value.shape, name not in frozen, is_bias_or_norm=name.endswith("bias"))
        for name, value in variables.items()
    }
    timeline = Timeline(steps_per_epoch=10, total_steps=100, steps_per_val=10)
    sections = config.optimizer, config.schedule, config.update, config.sparsity
    optimizer = build_optimizer(*sections, described, timeline, EXECUTORS[executor]())
    optimizer.start(placed := optimizer.executor.place(variables))
    variables.update(optimizer.executor.fetch(placed))
    return optimizer


def given_to(executor, gradients):
    """NumPy's gradients, as the engine would hand them to this executor."""

    def on_device(gradient):
        if not isinstance(gradient, Rows):
            return executor.place(gradient)
        indices, values = gradient.indices, gradient.values
        if not len(indices):  # MXNet has no empty arrays, so a row of zeros stands outside the table
            indices, values = np.array([-1]), np.zeros((1, *gradient.shape[1:]), np.float32)
        return ListedRows(executor.place(indices), executor.place(values), gradient.shape)

    if isinstance(executor, DeviceExecutor):
        return {name: on_device(gradient) for name, gradient in gradients.items()}
    return executor.prepared(gradients)


def apply(optimizer, variables, *batches, loss="loss"):
    """One update, by the calls that the engine makes. `variables` are NumPy's, before and after."""
    update, executor = optimizer.begin_update(), optimizer.executor
    placed = executor.place(variables)
    try:
        for batch in batches:
            batch = batch if isinstance(batch, Weighted) else Weighted(batch, 1)
            update.add({loss: Weighted(given_to(executor, batch.gradients), batch.weight)}, placed)
        optimizer.finish_update(update, placed)
    finally:
        variables.update(executor.fetch(placed))


def averages(optimizer, variables):
    return optimizer.executor.fetch(optimizer.averages(optimizer.executor.place(variables)))


def arrays(**values):
    return {name: np.array(value, np.float32) for name, value in values.items()}
