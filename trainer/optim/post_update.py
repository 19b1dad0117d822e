"""What happens to the variables after each update: pruning, copies between scopes, and averaging."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from trainer.optim.executors.interface import Executor
from trainer.optim.gradients import Array, Variables


class PostUpdate(Protocol):
    state: dict[str, Array]

    def __call__(self, variables: Variables, step: int) -> None:
        """`step` is the number of finished updates; it is 0 once, before the first."""

    def take_over(self, state: Mapping[str, Any], variables: Variables, step: int) -> None:
        """Begin at `step`, with what fits of the `state` that another run has reached. It may be empty."""


@dataclass
class Sparsity:
    """Zhu and Gupta's gradual pruning: zero each tensor's smallest weights, and keep them at zero."""

    names: Sequence[str]
    initial: float
    target: float
    begin: int
    end: int
    every: int
    exponent: float
    executor: Executor
    state: dict[str, Array] = field(default_factory=dict)  # by name, True where a weight is pruned

    def share(self, step: int) -> float:
        remaining = max(self.end - step, 0) / max(self.end - self.begin, 1)
        return self.target + (self.initial - self.target) * remaining**self.exponent

    def __call__(self, variables: Variables, step: int) -> None:
        if step == self.end or (self.begin <= step < self.end and (step - self.begin) % self.every == 0):
            self._grow_masks(variables, step)
        self.prune(variables)

    def take_over(self, state: Mapping[str, Any], variables: Variables, step: int) -> None:
        self.state = {name: state[name] for name in self.names if name in state}
        if step >= self.begin:
            self._grow_masks(variables, self.end if step >= self.end else step - (step - self.begin) % self.every)
        self.prune(variables)

    def prune(self, variables: Variables) -> None:
        for name, pruned in self.state.items():
            if name in variables:
                np.putmask(variables[name], pruned, 0)

    def _grow_masks(self, variables: Variables, step: int) -> None:
        """On the host, as MXNet's sorting does not keep the order of equal values."""
        masks = self.executor.fetch(self.state)
        for name in self.names:
            weights = self.executor.fetch(variables[name])
            pruned = masks.setdefault(name, np.zeros(weights.shape, bool))
            order = np.argsort(np.where(pruned, -1, np.abs(weights)), axis=None, kind="stable")
            pruned.flat[order[: round(self.share(step) * weights.size)]] = True
        self.state = self.executor.place(masks)


@dataclass
class ScopeCopy:
    """Targets start equal to their sources, then move `blend` of the way to them every so many steps."""

    sources: Mapping[str, str]  # by target
    every: int
    blend: float
    state: dict[str, Array] = field(default_factory=dict)

    def __call__(self, variables: Variables, step: int) -> None:
        if step % self.every:
            return
        for target, source in self.sources.items():
            if step == 0 or self.blend == 1:
                variables[target][...] = variables[source]
            else:
                variables[target][...] += self.blend * (variables[source] - variables[target])

    def take_over(self, state: Mapping[str, Any], variables: Variables, step: int) -> None:
        """The targets are among the weights, which have come over as they were."""


@dataclass
class MovingAverage:
    """tf.train.ExponentialMovingAverage. `state` holds the averages."""

    names: Sequence[str]
    decay: float
    warmup: bool
    executor: Executor
    state: dict[str, Any] = field(default_factory=dict)

    def __call__(self, variables: Variables, step: int) -> None:
        if step == 0:
            self.state = {name: variables[name].copy() for name in self.names}
        decay = min(self.decay, (1 + step) / (10 + step)) if self.warmup else self.decay
        for name, average in self.state.items():
            self.executor.blend(average, variables[name], 1 - decay)

    def take_over(self, state: Mapping[str, Any], variables: Variables, step: int) -> None:
        self.state = {
            name: np.array(state[name], variables[name].dtype, order="C") if name in state else variables[name].copy()
            for name in self.names
        }

    def averages(self, variables: Variables, step: int) -> dict[str, Array]:
        return {name: values.copy() for name, values in self.state.items()}


@dataclass
class CheckpointAverage:
    """Keeps the weights of each `every`th step itself, so that neither a pause nor the keep limit changes the mean."""

    names: Sequence[str]
    count: int
    every: int
    state: dict[str, Any] = field(default_factory=dict)  # by step, oldest first

    def __call__(self, variables: Variables, step: int) -> None:
        if step and step % self.every == 0:
            self.state[str(step)] = {name: variables[name].copy() for name in self.names}
            self.state = dict(list(self.state.items())[-self.count :])

    def take_over(self, state: Mapping[str, Any], variables: Variables, step: int) -> None:
        self.state = {
            taken: {name: weights.get(name, variables[name]).copy() for name in self.names}
            for taken, weights in state.items()
            if isinstance(weights, Mapping)  # not a moving average's
        }

    def averages(self, variables: Variables, step: int) -> dict[str, Array]:
        earlier = [weights for taken, weights in self.state.items() if int(taken) < step][1 - self.count :]
        return {
            name: sum((weights[name] for weights in earlier), variables[name]) / np.float32(len(earlier) + 1)
            for name in self.names
        }
