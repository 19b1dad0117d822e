"""Deciding which graphs are worth cutting, and when their frozen parts are used."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from networks.frozen_part import Shape, cut_graph, join_frozen_start
from networks.structure import blocks
from trainer.base import internals
from trainer.base.mx import Block, mx
from trainer.engine.frozen.part import FrozenPart, is_dense

MAX_REMEMBERED_BYTES = 1 << 30
# Looking a sample up must cost far less than computing it. These are in multiplications.
_LEAST_WORK, _WORK_PER_INPUT, _WORK_PER_FEATURE = 500_000, 600, 100
_VALUES_PER_GROUP = 1_000_000  # of input; a smaller group is slower for each of its samples
_PATIENCE = 4  # times the samples of all splits; after so many new ones in a row, the inputs are taken to be random


@dataclass(frozen=True)
class Workload:
    samples: int
    """In all the splits."""
    rows: int
    """Of a whole batch, on one tower."""
    threads: int
    is_augmented: bool
    """If so, only evaluation meets a sample twice."""


class FeatureCache:
    """Stands before the graphs of a network's blocks. Inside `reusing`, it leaves out what it has computed before."""

    def __init__(self, frozen: Mapping[str, Shape], workload: Workload, tune: Callable[..., None]) -> None:
        """`frozen` has the parameters that the run will not change. `tune` tunes a block as the network is tuned."""
        has_frozen_convolution = any(len(shape) > 2 for shape in frozen.values())
        self._frozen, self._workload, self._tune = frozen if has_frozen_convolution else {}, workload, tune
        self._parts: dict[Block, tuple[Any, FrozenPart | None]] = {}
        self._training: bool | None = None
        self.remembers = False
        """Whether samples will come again. If not, looking them up is left out, which changes no result."""

    def join_frozen_layers(self, network: Block) -> None:
        """A plain `Sequential` has no graph to cut, so its first layers are given one."""
        for _, block in blocks(network) if self._frozen else ():
            if type(block) is mx.gluon.nn.Sequential and (start := join_frozen_start(block, self._frozen)) is not None:
                self._tune(start, wrap_runner=self.wrap_runner)

    def wrap_runner(self, block: Block, runner: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(self._run, block, runner) if self._frozen else runner

    @contextmanager
    def reusing(self, training: bool) -> Iterator[None]:
        self._training = None if training and self._workload.is_augmented else training
        try:
            yield
        finally:
            self._training = None

    def _run(self, block: Block, runner: Callable[..., Any], *inputs: Any) -> Any:
        """A graph is cut for the shapes with which it is first called, which is in the trial passes."""
        graph, part = self._parts.get(block, (None, None))
        if not internals.runs_graph(block, graph):
            part = self._frozen_part(block, inputs)
            self._parts[block] = internals.graph_of(block), part
        if part and self._training is not None and part.suits(inputs):
            room = MAX_REMEMBERED_BYTES - sum(each.remembered_bytes for _, each in self._parts.values() if each)
            return part.run(inputs, self._training, room if self.remembers else None)
        return runner(*inputs)

    def _frozen_part(self, block: Block, inputs: tuple[Any, ...]) -> FrozenPart | None:
        names = internals.input_names(block)
        if len(names) != len(inputs) or not all(map(is_dense, inputs)):
            return None
        samples = {name: array.shape[1:] for name, array in zip(names, inputs, strict=True)}
        if not (cut := cut_graph(internals.graph_of(block), samples, self._frozen)):
            return None
        values = sum(math.prod(samples[name]) for name in cut.frozen.list_inputs() if name in samples)
        if cut.work < _LEAST_WORK + _WORK_PER_INPUT * values + _WORK_PER_FEATURE * cut.feature_values:
            return None
        group, patience = _group_size(values, self._workload), _PATIENCE * self._workload.samples
        return FrozenPart(block, cut, inputs, group, patience, self._tune)


def _group_size(values: int, workload: Workload) -> int:
    """The fewest samples that keep the kernels efficient, and that leave no remainder of a whole batch."""
    fewest = min(max(math.ceil(_VALUES_PER_GROUP / values), workload.threads), workload.rows)
    return next(size for size in range(fewest, workload.rows + 1) if workload.rows % size == 0)
