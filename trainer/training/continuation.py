"""--continue-from: a new run takes over the weights, optimizer and step of one of ours, or of TensorFlow's."""

import functools
import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from data.labels import abridged
from data.splits import SPLITS
from trainer.base.errors import InputError
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.checkpoints.fitted import Fitted
from trainer.config.changes import changed_settings, saved_config, warn_of_other_preprocessing
from trainer.config.saved import FIRST_WEIGHTS, run_of
from trainer.config.schema import SETTINGS
from trainer.distributed import World
from trainer.engine.passes import Carried
from trainer.optim.assembly import rules_by_group
from trainer.optim.handover import Handover, SavedRule, take_over
from trainer.tasks.task import Task
from trainer.training.state import TrainingState
from trainer.weights.readers import Arrays, our_checkpoint, read_weights
from trainer.weights.tensorflow.continuing import continue_tensorflow

log = logging.getLogger(__name__)

# What decides TensorFlow's numbers, and is not in its checkpoints.
_RECIPE = ("optimizer.lr", "schedule.name", "data.batch_size", "data.mean", "data.std", "data.augment")


@dataclass(frozen=True)
class _Source:
    path: Path
    weights: Arrays
    handover: Handover
    carried: Carried = field(default_factory=dict)
    fitted: dict[str, bytes] = field(default_factory=dict)


def continue_run(state: TrainingState, task: Task, world: World) -> None:
    if not task.needs_gradients:
        raise InputError("--continue-from carries training on, and this task is fitted in one step. Leave it out.")
    source, replicas = world.from_main_rank(_read_source, state, task), state.model.replicas
    step = source.handover.step
    _check_length(state, step)
    replicas.restore(source.weights)
    with replicas.editing() as variables:
        take_over(state.optimizer, source.handover, variables)
    state.progress, state.engine.carried = state.plan.progress_at(step), source.carried
    task.fitted.files = source.fitted | task.fitted.files
    state.data["fitted"] = task.fitted.checksums()
    log.info(
        "Continuing %s from step %d, which is batch %d of epoch %d here",
        *(source.path, step, state.progress.batch, state.progress.epoch),
    )


def skip_epochs(state: TrainingState) -> None:
    """For weights that come without an optimizer: the schedule and the data go on where those weights left off."""
    epochs, timeline = state.config.network.init_epoch, state.plan.timeline
    if (step := epochs * timeline.steps_per_epoch) >= timeline.total_steps:
        raise InputError(f"After {epochs} epochs, none of this run is left. Give --epochs above {epochs}.")
    with state.model.replicas.editing() as variables:
        take_over(state.optimizer, Handover(step, []), variables)
    state.progress = state.plan.progress_at(step)
    log.info("Starting at epoch %d, which is step %d, with a new optimizer", epochs, step)


def _read_source(state: TrainingState, task: Task) -> _Source:
    path = Path(state.config.network.continue_from or "").expanduser()
    if checkpoint := our_checkpoint(path, "last"):
        return _from_our_run(checkpoint, state)
    model, groups = state.model, reversed(state.optimizer.groups)
    rules = {name: group.rule_state.rule for group in groups for name in group.lr_scales}
    forward = functools.partial(model.try_forward, training=False)
    weights, handover = continue_tensorflow(
        read_weights(path), state.config.network, model.network, model.inspector.calls, forward, rules
    )
    _say_what_is_assumed(state, task)
    return _Source(path, dict(model.replicas.values()) | weights, handover)  # constants have no variable there


def _from_our_run(checkpoint: Checkpoint, state: TrainingState) -> _Source:
    saved, config = checkpoint.state(), state.config
    before, optimizer = saved_config(saved["config"]), saved["optimizer"]
    changes = changed_settings(before, config)
    for key, change in changes.items():
        if key not in FIRST_WEIGHTS:
            log.info("Changed from that run: %s", change)
    warn_of_other_preprocessing(saved["config"], config)
    is_same_data = {
        split: saved["data"]["fingerprint"].get(split) == state.data["fingerprint"].get(split) for split in SPLITS
    }
    if cut := [split for split in state.data["cut_splits"] if state.data["samples"][split] and not is_same_data[split]]:
        log.warning("The %s split is not that run's, and may hold samples that it was trained on.", " and ".join(cut))

    rules = rules_by_group(before.optimizer, before.update)
    is_same_update = not any(key.startswith(("optimizer.period", "update.")) for key in changes)
    handover = Handover(
        optimizer["global_step"],
        [SavedRule(rules[group], own["slots"], own["count"], group) for group, own in optimizer["rules"].items()],
        optimizer["followers"],
        optimizer["schedules"],
        optimizer["totals"] if is_same_update else {},
    )
    # A recurrent state belongs to the batch before it.
    progress = state.plan.progress_at(handover.step)
    is_same_place = (saved["progress"]["epoch"], saved["progress"]["batch"]) == (progress.epoch, progress.batch)
    is_same_batch = is_same_place and is_same_data["train"] and not changes.keys() & {"data.batch_size", "seed"}
    weights = checkpoint.weights() | saved["raw_weights"]
    return _Source(checkpoint.path, weights, handover, saved["carried"] if is_same_batch else {}, _fitted(checkpoint))


def _fitted(checkpoint: Checkpoint) -> dict[str, bytes]:
    """The vocabulary and preprocessing that the weights go with."""
    fitted = Fitted(run_of(checkpoint.path))
    for name in checkpoint.manifest["fitted"]:
        fitted.get(name)
    fitted.check(checkpoint.manifest["fitted"])
    return fitted.files


def _check_length(state: TrainingState, step: int) -> None:
    """With a length of just `step` that the user gave, the run only brings the checkpoint over, and tests it."""
    config, timeline = state.config, state.plan.timeline
    key = "run.train_steps" if config.run.train_steps else "run.epochs"
    if step > timeline.total_steps or (step == timeline.total_steps and config.origin(key) not in ("user", "recipe")):
        raise InputError(
            f"--continue-from: the checkpoint is at step {step}, and this run would end at step "
            f"{timeline.total_steps}, as its length counts from that run's step 0. Give --train-steps above {step}, "
            f"or --epochs above {step // timeline.steps_per_epoch}."
        )


def _say_what_is_assumed(state: TrainingState, task: Task) -> None:
    config = state.config
    keys = [key for key in _RECIPE if config.uses(key) and config[key] != ()]
    if assumed := [key for key in keys if config.origin(key) in ("default", "data")]:
        flags = (f"{SETTINGS[key].name} {','.join(map(str, np.ravel(config[key])))}" for key in assumed)
        log.warning(
            "A TensorFlow checkpoint does not hold its recipe. Assumed: %s. If it was another, give those flags.",
            " ".join(flags),
        )
    classes = list(config.data.classes or ())
    if config.origin("data.classes") == "data" and classes != list(map(str, range(len(classes)))):
        log.warning(
            "The outputs are taken to be, in order: %s. If TensorFlow had another order, give --classes FILE.",
            abridged(classes),
        )
    is_unchanged = config.uses("table.encode") and not config["table.encode"]
    if task.fitted.files and not (config.uses("data.mean") or is_unchanged):
        log.warning(
            "Fitted to the data here: %s. The weights are of use only if TensorFlow's inputs were encoded alike.",
            ", ".join(task.fitted.files),
        )
