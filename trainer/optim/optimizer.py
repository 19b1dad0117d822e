"""One update of every group, all or nothing."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trainer.optim.accumulation import Total
from trainer.optim.executors.interface import Executor
from trainer.optim.gradients import Array, Gradients, Variables, Weighted, root_of_sum, squared_norms
from trainer.optim.group import Group
from trainer.optim.post_update import CheckpointAverage, MovingAverage, PostUpdate, Sparsity
from trainer.optim.schedules import PlateauReduce
from trainer.optim.stages import MaskSmallWeights, run_stages


class NotFiniteError(ArithmeticError):
    """Raised before any state has changed. The message says what was not finite."""


class Update:
    """One update while its gradients are collected. Nothing changes before `apply`, so a bad one can be skipped."""

    def __init__(self, groups: Sequence[Group], executor: Executor) -> None:
        self._groups, self._executor = groups, executor
        self.inbox = executor.inbox()
        """For all that the host must know of this step. `close` waits for it."""
        self._not_finite: str | None = None
        self._totals: dict[str, Total] = {}
        self._single: dict[str, Gradients] = {}
        self.gradients: dict[str, Gradients] = {}
        """By group, what `close` found ready to be applied."""
        self.norm = 0.0
        """The global norm of those, before the stages that follow accumulation."""

    def reject(self, not_finite: str) -> None:
        """Have `close` fail for something else than a gradient. A gradient's name says more, so that goes first."""
        self._not_finite = self._not_finite or not_finite

    @np.errstate(all="ignore")
    def add(self, batch: Mapping[str, Weighted], variables: Variables, count: int = 1) -> bool:
        """Take one batch's mean gradients, by loss, or those of `count` batches that are accumulated already.

        Returns whether any group had a use for them.
        """
        is_used = False
        for group in self._groups:
            if group.before:  # clipping by value would hide an infinity
                for part in batch.values():
                    self._check(part.gradients)
            if not (share := group.share_of(batch, variables)):
                continue
            is_used = True
            if group.total is None:
                self._single[group.name] = group.combine(share)
            else:
                self._totals[group.name] = self._totals.get(group.name, group.total).plus(share, count)
        return is_used

    @np.errstate(all="ignore")
    def close(self, variables: Variables) -> None:
        """Run the last stages, and raise a `NotFiniteError` unless the update is sound."""
        for group in self._groups:
            gradients, losses = self._single.get(group.name, {}), 1
            if total := self._totals.get(group.name):
                gradients, losses = total.result(), 1 if total.mean else total.batches
                if total.updates + 1 < group.period:
                    self._check(gradients)
                    self._totals[group.name] = replace(total, updates=total.updates + 1)
                    continue
                self._totals[group.name] = Total(total.mean)
            if gradients:
                # Groups for named losses may share a variable, and each must decay it as it was before the update.
                gradients = self._executor.prepared(gradients) if group.loss is None else gradients
                self._check(gradients, adds_to_norm=True)
                self.gradients[group.name] = run_stages(group.after, gradients, variables, losses)
                if group.after:
                    self._check(self.gradients[group.name])
        self.inbox.wait()
        if self._not_finite:
            raise NotFiniteError(self._not_finite)

    @np.errstate(all="ignore")
    def apply(self, variables: Variables, step: int) -> None:
        for group in self._groups:
            group.total = self._totals.get(group.name, group.total)
            if group.name in self.gradients:
                group.apply(self.gradients[group.name], variables, step)

    def _check(self, gradients: Gradients, adds_to_norm: bool = False) -> None:
        """Only their global norm goes to the host, unless one of them must be named."""
        names, squares = list(gradients), squared_norms(gradients)

        def judge(norm: float) -> None:
            if not math.isfinite(norm):
                bad = itertools.compress(names, ~np.isfinite(self._executor.fetch(squares)))
                raise NotFiniteError(f"the gradient of {next(bad, 'all parameters together')}")
            if adds_to_norm:
                self.norm = math.hypot(self.norm, norm)

        self.inbox.request(root_of_sum(squares), judge)


class Optimizer:
    def __init__(self, groups: Sequence[Group], post_updates: Mapping[str, PostUpdate], executor: Executor) -> None:
        self.executor = executor
        self.groups = groups
        self.post_updates = post_updates
        self.global_step = 0

    def start(self, variables: Variables) -> None:
        """Show a new run's first weights to the moving average, the pruning and the copies."""
        for post_update in self.post_updates.values():
            post_update(variables, 0)

    def begin_update(self) -> Update:
        return Update(self.groups, self.executor)

    def finish_update(self, update: Update, variables: Variables) -> None:
        update.close(variables)
        self.apply(update, variables)

    def apply(self, update: Update, variables: Variables) -> None:
        """Change `variables` in place by a closed update. `global_step` moves once if any group was due."""
        update.apply(variables, self.global_step)
        if update.gradients:
            self.global_step += 1
            for post_update in self.post_updates.values():
                post_update(variables, self.global_step)

    def rates(self) -> dict[str, float]:
        """Each group's rate for the next update."""
        return {group.name: group.rate(self.global_step) for group in self.groups}

    def has_stages_before_accumulation(self) -> bool:
        return any(group.before for group in self.groups)

    def accumulates_mean(self) -> bool:
        return all(group.total.mean for group in self.groups if group.total)

    def follows_validation(self) -> bool:
        return any(isinstance(group.rate.schedule, PlateauReduce) for group in self.groups)

    def observe(self, improved: bool) -> list[str]:
        """Tell the schedules of a validation; returns the groups whose rate it cut."""
        return [group.name for group in self.groups if group.rate.schedule.observe(improved, self.global_step)]

    def averages(self, variables: Variables) -> dict[str, Array]:
        """The weights to score in place of the raw ones: empty where nothing is averaged."""
        if not isinstance(average := self.post_updates.get("average"), MovingAverage | CheckpointAverage):
            return {}
        averages = average.averages(variables, self.global_step)
        if isinstance(sparsity := self.post_updates.get("sparsity"), Sparsity):
            sparsity.prune(averages)
        return averages

    def pruned_names(self) -> set[str]:
        """The variables that are pruned, or whose small weights get no gradient."""
        parts = [*self.post_updates.values(), *(stage for group in self.groups for stage in group.after)]
        return {name for part in parts if isinstance(part, Sparsity | MaskSmallWeights) for name in part.names}

    def state_dict(self) -> dict[str, Any]:
        """In NumPy's arrays, and the same for every executor."""
        return self.executor.fetch(self._state())

    def place_state(self) -> None:
        """Hand the executor any NumPy arrays that were put into the slots, the totals or the averages."""
        self.load_state_dict(self._state())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = self.executor.place(state)
        self.global_step = state["global_step"]
        for group in self._rule_owners():
            group.rule_state.load_state_dict(state["rules"][group.name])
        for group in self.groups:
            group.rate.schedule.load_state_dict(state["schedules"][group.name])
            group.total = group.total and group.total.restored(state["totals"][group.name])
        for name, post_update in self.post_updates.items():
            post_update.state = state["followers"].get(name, {})  # pruning may be added before it begins

    def _state(self) -> dict[str, Any]:
        return {
            "global_step": self.global_step,
            "rules": {group.name: group.rule_state.state_dict() for group in self._rule_owners()},
            "schedules": {group.name: group.rate.schedule.state_dict() for group in self.groups},
            "totals": {group.name: group.total.state_dict() for group in self.groups if group.total},
            "followers": {name: post_update.state for name, post_update in self.post_updates.items()},
        }

    def _rule_owners(self) -> Iterable[Group]:
        return {id(group.rule_state): group for group in self.groups}.values()
