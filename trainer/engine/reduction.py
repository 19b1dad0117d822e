"""Adding up the work of several batches and ranks, with one large all-reduce."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from trainer.distributed import World
from trainer.engine.statistics import Snapshot
from trainer.metrics.sums import Sums, add_sums, total_of
from trainer.optim.executors.interface import Executor, Inbox
from trainer.optim.gradients import Array, Weighted, dense, times

_Key = tuple[str | None, str]  # a loss and a parameter; None and a batch-norm statistic


@dataclass
class Work:
    """What came of the passes over one batch, or over several."""

    gradients: dict[str, Weighted] = field(default_factory=dict)
    """By loss, the mean gradient; for several batches that are to be summed, the sum of their means."""
    statistics: Snapshot = field(default_factory=dict)
    sums: Sums = field(default_factory=dict)
    rows: int = 0
    batches: int = 1


def reduced(world: World, batches: Iterable[Work], mean: bool, executor: Executor, inbox: Inbox) -> Work:
    """The same result on every rank, as if one process had had all the rows. `inbox` completes the batches' sums."""
    own, arrays, weights = Work(batches=0), dict[_Key, Array](), dict[str, float]()
    sums = []
    for work in batches:
        batch_weights = {loss: part.weight for loss, part in work.gradients.items()}
        whole = {} if mean else total_of(world.gather(batch_weights))  # a sum normalises each global batch first
        for loss, part in work.gradients.items():
            factor = part.weight if mean else part.weight / (whole[loss] or 1)
            for name, gradient in part.gradients.items():
                share = dense(times(gradient, factor))
                arrays[loss, name] = arrays[loss, name] + share if (loss, name) in arrays else share
        add_sums(weights, batch_weights)
        sums.append(work.sums)
        own = Work({}, work.statistics, {}, own.rows + work.rows, own.batches + 1)
    inbox.wait()
    own.sums = total_of(sums)
    arrays |= {(None, name): values * own.rows for name, values in own.statistics.items()}

    shapes = {key: array.shape for key, array in arrays.items()}
    all_shapes, all_weights, all_sums, all_rows = zip(*world.gather((shapes, weights, own.sums, own.rows)), strict=True)
    # A rank with no rows, or whose rows missed a branch, has no gradient there and adds zeros.
    totals = executor.all_reduce(arrays, {key: shape for each in all_shapes for key, shape in each.items()}, world.sum)
    rows, gradients = sum(all_rows), {loss: Weighted({}, weight) for loss, weight in total_of(all_weights).items()}
    statistics = {}
    for (owner, name), total in totals.items():
        if owner is None:
            statistics[name] = total / np.float32(rows)
        else:
            total /= np.float32((gradients[owner].weight or 1) if mean else 1)
            gradients[owner].gradients[name] = total
    return Work(gradients, statistics, total_of(all_sums), rows, own.batches)
