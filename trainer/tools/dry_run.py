"""Updates that leave no trace, for the range test and the benchmark."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from data.files.lines import in_batches
from data.loader import Batch
from trainer.base.errors import InputError
from trainer.base.memory import explaining_lack_of_memory
from trainer.trainer import Trainer


@contextmanager
def dry_run(trainer: Trainer, purpose: str) -> Iterator[Iterator[list[Batch]]]:
    """Gives the batches of each update, as the run would see them. Afterwards the weights are as they were."""
    if trainer.config.mode.tests or not trainer.optimizer.groups:
        raise InputError(f"This run takes no gradient steps, so it has {purpose}.")
    replicas, carried = trainer.model.replicas, trainer.engine.carried
    try:
        with replicas.replaced(replicas.values()), explaining_lack_of_memory():
            yield _updates(trainer)
    finally:
        trainer.turns.leave()
        trainer.engine.carried = carried
        trainer.loaders["train"].close()


def _updates(trainer: Trainer) -> Iterator[list[Batch]]:
    for epoch in itertools.count():
        trainer.engine.carried = {}
        batches = itertools.islice(trainer.loaders["train"].epoch(epoch), trainer.plan.batches_per_epoch)
        yield from in_batches(batches, trainer.config.update.accum_steps)
