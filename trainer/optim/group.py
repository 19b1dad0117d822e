"""A group of variables and the chain that their gradients go through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainer.base.arithmetic import Arithmetic
from trainer.optim.accumulation import Total
from trainer.optim.fused import Deferred
from trainer.optim.gradients import Array, Gradient, Gradients, Rows, Variables, Weighted, dense, summed
from trainer.optim.rules import Rule, Slots
from trainer.optim.schedules import Rate
from trainer.optim.stages import Stage, run_stages

_ALL_LOSSES = "loss"


@dataclass
class RuleState:
    """A rule with its slots: what TensorFlow calls an optimizer. Groups may share one."""

    rule: Rule
    slots: dict[str, Slots] = field(default_factory=dict)
    count: int = 0

    def apply(self, name: str, weights: Array, gradient: Gradient, lr: float, decay: float, l2: float = 0) -> None:
        if name not in self.slots:
            self.slots[name] = {slot: np.full_like(weights, start) for slot, start in self.rule.initial_slots().items()}
        slots = [self.slots[name][slot] for slot in self.rule.initial_slots()]
        constants = (*self.rule.constants(self.count), l2, 0, 0, 0)[:4]
        if isinstance(gradient, Deferred):
            gradient.apply(self.rule.formula, weights, slots, 1 - decay, lr, *constants)
            return
        rows = gradient.merged() if isinstance(gradient, Rows) else None
        if decay:  # as in tf.contrib.opt, only the rows of a sparse gradient decay
            weights[rows.indices if rows else ...] *= 1 - decay
        where, values = (rows.indices, rows.values) if rows and self.rule.lazy else (..., dense(rows or gradient))
        first, second, third = [*(slot[where] for slot in slots), None, None, None][:3]
        if self.rule.adds_decay:
            weights[where], *moved = self.rule.formula(values, first, second, weights[where], lr, constants)
        else:
            change, *moved = self.rule.formula(values, first, second, third, lr, constants)
            weights[where] -= change
        for slot, new in zip(slots, moved, strict=False):
            slot[where] = new

    def state_dict(self) -> dict[str, Any]:
        return {"slots": self.slots, "count": self.count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.slots, self.count = state["slots"], state["count"]


@dataclass
class Group:
    name: str
    lr_scales: Mapping[str, float]
    """Its variables, each with its own multiplier of the rate."""
    loss: str | None
    before: Sequence[Stage]
    """Run on each batch's gradients."""
    total: Total | None
    """None where nothing is accumulated, so that a sparse gradient stays sparse."""
    period: int
    after: Sequence[Stage]
    """Run on the gradients about to be applied."""
    rule_state: RuleState
    rate: Rate
    l2: Mapping[str, float]
    """Each variable's L2 coefficient, where the rule adds the decay and no stage does."""
    decoupled_decay: Mapping[str, float]
    decoupled_scale: str
    arithmetic: Arithmetic

    def share_of(self, batch: Mapping[str, Weighted], variables: Variables) -> dict[str, Weighted]:
        """This group's part of one batch's gradients, by loss. The `before` stages make one gradient of them."""
        share = {}
        for loss, part in batch.items():
            own = {name: gradient for name, gradient in part.gradients.items() if name in self.lr_scales}
            if own and part.weight and self.loss in (None, loss):
                share[loss] = Weighted(own, part.weight)
        if share and self.before and self.arithmetic.is_corrected:
            share = {_ALL_LOSSES: Weighted(self.combine(share), sum(part.weight for part in share.values()))}
        elif len(share) > 1 and self.before:
            self.arithmetic.note("each loss's gradient is decayed and clipped by itself")
        return {
            loss: Weighted(run_stages(self.before, part.gradients, variables), part.weight)
            for loss, part in share.items()
        }

    def combine(self, share: Mapping[str, Weighted]) -> Gradients:
        parts = [part.gradients for part in share.values()]
        return parts[0] if len(parts) == 1 else summed(parts)

    def apply(self, gradients: Gradients, variables: Variables, step: int) -> None:
        lr = self.rate(step)
        scale = {"constant": 1.0, "rate": lr, "schedule": lr / (self.rate.base or 1)}[self.decoupled_scale]
        self.rule_state.count += 1
        for name, gradient in gradients.items():
            decay, l2 = scale * self.decoupled_decay.get(name, 0.0), self.l2.get(name, 0.0)
            self.rule_state.apply(name, variables[name], gradient, lr * self.lr_scales[name], decay, l2)
