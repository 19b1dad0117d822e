"""Batch-norm statistics, which MXNet moves during each tower's pass."""

import re
from collections.abc import Sequence

import numpy as np

from networks.batch_norms import Normalisation, normalisations
from networks.inspection import Call
from networks.layers import BatchNorm
from trainer.base.arithmetic import Arithmetic
from trainer.engine.replicas import Replicas
from trainer.optim.gradients import Array, choose

Snapshot = dict[str, Array]


class Statistics:
    def __init__(
        self, replicas: Replicas, calls: Sequence[Call], rows: int, arithmetic: Arithmetic, uses_cudnn: bool
    ) -> None:
        """`calls` are those of a forward pass over `rows` rows."""
        self._replicas, self._arithmetic = replicas, arithmetic
        self.names = [
            name
            for name, parameter in replicas.parameters.items()
            if parameter.grad_req == "null" and re.search(r"(running|moving)_(mean|var)$", parameter.name)
        ]
        self.normalisations = list(normalisations(calls, rows))
        names = {id(parameter): name for name, parameter in replicas.parameters.items()}
        self._uses: dict[str, list[Normalisation]] = {}
        for use in self.normalisations:
            for parameter in use.mean, use.variance:
                self._uses.setdefault(names[id(parameter)], []).append(use)
        self._unbiased = {names[id(use.variance)]: use for use in self.normalisations if use.is_unbiased}
        if not arithmetic.is_corrected:
            self._unbiased = self._unbiased_at_any_rank(calls, names)
        # cuDNN makes Bessel's correction to every variance, and MXNet's own kernels to none.
        self._by_cudnn = {names[id(use.variance)]: use for use in self.normalisations if uses_cudnn and use.has_cudnn}

    def snapshot(self, tower: int = 0) -> Snapshot:
        return self._replicas.snapshot(self.names, tower)

    def of_towers(self, count: int) -> list[Snapshot]:
        return [self.snapshot(tower) for tower in range(count)]

    def merged(self, before: Snapshot, moved: list[Snapshot]) -> list[Snapshot]:
        """`moved`, with what one more loss has moved. On a CPU, a backward pass moves only what it reaches."""
        merged = [
            {name: choose(np.array_equal(first[name], old), now[name], first[name]) for name, old in before.items()}
            for first, now in zip(moved, self.of_towers(len(moved)), strict=True)
        ]
        if self._arithmetic.is_corrected:
            return merged
        fetch = self._replicas.executor.fetch
        for name in before:
            if not all(
                fetch(np.array_equal(ours[name], first[name])) for ours, first in zip(merged, moved, strict=True)
            ):
                self._arithmetic.note(f"{name} does not move, as only the first loss moves statistics")
        return moved

    def need_joint_pass(self) -> bool:
        """`merged` cannot add up the uses of one batch norm under several losses."""
        return self._arithmetic.is_corrected and any(len(uses) > 1 for uses in self._uses.values())

    def after_batch(self, before: Snapshot, towers: Sequence[Snapshot], rows: Sequence[int]) -> Snapshot:
        """The towers' statistics, averaged by their `rows`. Done for every batch, so a pause changes nothing."""
        after = {}
        for name, old in before.items():
            moved = [self._corrected(name, old, tower[name], count) for tower, count in zip(towers, rows, strict=True)]
            after[name] = _weighted_mean(moved, rows).astype(old.dtype) if rows[1:] else moved[0]
        return after

    def _corrected(self, name: str, old: Array, new: Array, rows: int) -> Array:
        uses, is_corrected = self._uses.get(name, ()), self._arithmetic.is_corrected
        if is_corrected and rows == 1 and any(use.values_per_row <= 1 for use in uses):
            return old  # one value has no variance
        if (name in self._unbiased) == (name in self._by_cudnn):
            return new
        # Bessel's correction of the batch's share is made, or cuDNN's is taken back.
        use = self._unbiased.get(name) or self._by_cudnn[name]
        share, count = new - use.momentum ** (len(uses) if is_corrected else 1) * old, rows * use.values_per_row
        corrected = new + share / max(count - 1, 1) if name in self._unbiased else new - share / count
        # A variance that has not moved belongs to a branch that this batch did not take.
        return choose(np.array_equal(old, new), old, corrected) if is_corrected else corrected

    def _unbiased_at_any_rank(self, calls: Sequence[Call], names: dict[int, str]) -> dict[str, Normalisation]:
        """Arithmetic 1 corrects every fused layer, and counts rows that were folded into the first axis twice."""
        fused = [call for call in calls if isinstance(call.block, BatchNorm) and call.block.fused]
        earlier = {names[id(use.variance)]: use for use in normalisations(fused, rows=1)}
        for name, use in earlier.items():
            if (
                name not in self._unbiased
                or self._uses[name][1:]
                or use.values_per_row != self._unbiased[name].values_per_row
            ):
                self._arithmetic.note(f"the moving variance of {use.name} takes a correction that is not TensorFlow's")
        return earlier


def _weighted_mean(arrays: Sequence[Array], weights: Sequence[int]) -> Array:
    first, *others = (array.astype(np.float64) * weight for array, weight in zip(arrays, weights, strict=True))
    return sum(others, first) / sum(weights)
