"""Choosing between the network and the forest, by training both and scoring them on rows that they did not see."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from data.labels import LabelKind
from data.tables.sources import Split
from trainer.base.seeding import generator
from trainer.config import Config
from trainer.config.schema import SETTINGS
from trainer.metrics.sums import Sums, add_sums
from trainer.report.text import label
from trainer.tasks.task import RunTrial, Task

log = logging.getLogger(__name__)

Splits = dict[str, Split]

NETWORK, FOREST = "mlp", "forest"
_METRICS: dict[LabelKind, str] = {"classes": "accuracy", "tags": "mean_ap", "amounts": "r2"}
"""Each is 1 at best, so that one margin suits them all."""
_MARGIN = 0.005  # the network wins a near tie, as it is far smaller and can be trained further
_FOLDS = 5
_ENOUGH_ROWS = 2000  # to score on
_ENOUGH_GIVEN_ROWS = 200  # the user's own split may differ from the training rows on purpose, say by being later
_FEWEST_ROWS = 50
_MOST_ROWS, _MOST_CELLS = 200_000, 5_000_000  # beyond these, a forest takes several minutes

# The settings that speak of a network, or of training one step by step.
_FOR_A_NETWORK = (
    *("network.", "loss.", "optimizer.", "schedule.", "update.", "sparsity."),
    *("data.batch_size", "data.shuffle", "data.drop_last", "data.balanced_sampling"),
    *("run.epochs", "run.train_steps", "run.steps_per_val", "run.early_stop", "run.best_"),
    *("run.save_every_epochs", "run.save_every_steps"),
)


def reason_not_to_compare(config: Config, train: Split) -> str | None:
    rows, width = train.inputs.shape
    given = (key for key in SETTINGS if key in config.given and config[key] is not None)
    if key := next((key for key in given if key.startswith(_FOR_A_NETWORK)), None):
        return f"you gave {SETTINGS[key].title}"
    if rows < _FEWEST_ROWS:
        return f"{rows} training rows are too few to tell them apart"
    if rows > _MOST_ROWS or rows * width > _MOST_CELLS:
        return f"that is slow on {rows:,} rows of {width:,} inputs"
    return None


def choose_network(
    splits: Mapping[str, Split],
    kind: LabelKind,
    val_is_given: bool,
    seed: int,
    open_trial: Callable[[str, Splits], Task],
    run_trial: RunTrial,
) -> str:
    """`open_trial` gives the task for a network on a trial's splits. The run's test split is never among them."""
    known = {name: split for name, split in splits.items() if name != "test"}
    if len(known.get("val", ())) >= (_ENOUGH_GIVEN_ROWS if val_is_given else _ENOUGH_ROWS):
        method, trials = "on the validation split", iter([known | {"test": known["val"]}])
    else:
        method, trials = "by cross-validation within the training rows", _folds(known, seed)
    log.info("Comparing the network (%s) with a %s, %s. --network skips this.", NETWORK, FOREST, method)

    totals, scored_rows = {NETWORK: Sums(), FOREST: Sums()}, 0
    scores = dict[str, float]()
    for trial in trials:
        for name, total in totals.items():
            add_sums(total, run_trial(task := open_trial(name, trial)))
            scores[name] = task.metrics(total)[_METRICS[kind]]
        scored_rows += len(trial["test"])
        lead = scores[FOREST] - scores[NETWORK]
        # The standard error of a lead is seldom above 0.7 / sqrt(rows), so this one is no accident.
        if scored_rows >= _ENOUGH_ROWS or abs(lead) > 2 / math.sqrt(scored_rows):
            break

    chosen, other = (FOREST, NETWORK) if lead > _MARGIN else (NETWORK, FOREST)
    log.info(
        "Chose %s, by the %s on %d held-out rows: %s. %s--network %s says otherwise.",
        *(chosen, label(_METRICS[kind]), scored_rows),
        ", ".join(f"{name} {score:.3f}" for name, score in scores.items()),
        f"The forest must lead by more than {_MARGIN}. " if 0 <= lead <= _MARGIN else "",
        other,
    )
    return chosen


def _folds(known: Splits, seed: int) -> Iterator[Splits]:
    """The validation split stays, as it picks the network's best epoch in a trial as it does in the run."""
    train = known["train"]
    fold_of_row = generator(seed, "folds").permutation(len(train)) % _FOLDS
    for fold in range(_FOLDS):
        kept, held_out = np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)
        yield known | {"train": train.select(kept), "test": train.select(held_out)}
