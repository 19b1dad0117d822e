"""An optimizer that takes over from another run's: from one of ours, or from TensorFlow's."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainer.base.errors import InputError
from trainer.optim.gradients import Variables
from trainer.optim.group import Group
from trainer.optim.optimizer import Optimizer
from trainer.optim.post_update import MovingAverage
from trainer.optim.rules import RULES, Rule, Slots

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedRule:
    rule: Rule
    """One that keeps such slots. Its other arguments do not matter."""
    slots: Mapping[str, Slots]  # by parameter
    count: int
    group: str | None = None


@dataclass(frozen=True)
class Handover:
    step: int
    rules: Sequence[SavedRule]
    post_updates: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    schedules: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    totals: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """These three are as in `Optimizer.state_dict`."""


def take_over(optimizer: Optimizer, handover: Handover, variables: Variables) -> None:
    """`variables` hold the other run's weights already. Pruning may change them."""
    optimizer.global_step = handover.step
    for group in optimizer.groups:
        _take_slots(group, handover.rules, variables)
        if (saved := handover.schedules.get(group.name, {})).keys() == group.rate.schedule.state_dict().keys():
            group.rate.schedule.load_state_dict(saved)
        if group.total and group.name in handover.totals:
            group.total = group.total.restored(handover.totals[group.name])
    for name, post_update in optimizer.post_updates.items():
        post_update.take_over(handover.post_updates.get(name, {}), variables, handover.step)
    optimizer.place_state()

    had_averages = any(isinstance(each, np.ndarray) for each in handover.post_updates.get("average", {}).values())
    has_averages = isinstance(optimizer.post_updates.get("average"), MovingAverage)
    if had_averages and not has_averages:
        log.warning("The checkpoint's moving averages are dropped. To keep them, give their decay as --ema.")
    elif has_averages and not had_averages:
        log.warning("The checkpoint has no moving averages, so those of --ema start from its weights.")


def keeps_same_slots(rule: Rule, other: Rule) -> bool:
    return rule.formula is other.formula and rule.initial_slots().keys() == other.initial_slots().keys()


def _take_slots(group: Group, rules: Sequence[SavedRule], variables: Variables) -> None:
    """A parameter that the other run did not train starts with fresh slots."""
    state = group.rule_state
    rules = sorted(rules, key=lambda saved: saved.group != group.name)  # a parameter may be in a group for each loss
    for name in group.lr_scales:
        if not (saved := next((saved for saved in rules if name in saved.slots), None)):
            continue
        if not keeps_same_slots(state.rule, saved.rule):
            raise InputError(
                f"--continue-from: the checkpoint has trained {name} with another optimizer than this run's. "
                f"Give {_flags_for(saved.rule)}, or take the weights alone with --init-from."
            )
        dtype = variables[name].dtype
        state.slots[name] = {slot: np.array(values, dtype, order="C") for slot, values in saved.slots[name].items()}
        state.count = max(state.count, saved.count)


def _flags_for(rule: Rule) -> str:
    names = [
        name
        for name, kind in RULES.items()
        if kind.formula is rule.formula and kind().initial_slots().keys() <= rule.initial_slots().keys()
    ]
    centered = getattr(rule, "centered", None)
    argument = "" if centered is None else f" with optimizer.args.centered={str(centered).lower()}"
    return f"--optimizer {' or '.join(names)}{argument}"
