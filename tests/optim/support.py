import numpy as np

from trainer import load_config
from trainer.optim.assembly import Timeline, Variable, build_optimizer
from trainer.optim.gradients import Weighted, deferred


def optimizer_for(variables, *sources, frozen=(), fused=False, **settings):
    """The optimizer that a Trainer would build from these settings: 10 epochs of 10 steps."""
    config = load_config(*sources, **settings)
    described = {
        name: Variable(value.shape, name not in frozen, is_bias_or_norm=name.endswith("bias"))
        for name, value in variables.items()
    }
    timeline = Timeline(steps_per_epoch=10, total_steps=100, steps_per_val=10)
    sections = config.optimizer, config.schedule, config.update, config.sparsity
    optimizer = build_optimizer(*sections, described, timeline, fused)
    optimizer.start(variables)
    return optimizer


def apply(optimizer, variables, *batches, loss="loss"):
    """One update, by the calls that the engine makes."""
    update = optimizer.begin_update()
    for batch in batches:
        batch = batch if isinstance(batch, Weighted) else Weighted(batch, 1)
        update.add({loss: Weighted(deferred(batch.gradients), batch.weight) if optimizer.fused else batch}, variables)
    optimizer.finish_update(update, variables)


def arrays(**values):
    return {name: np.array(value, np.float32) for name, value in values.items()}
