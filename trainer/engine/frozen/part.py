"""Running a graph that is cut in two: the frozen part for new samples only, and the rest for the whole batch."""

import logging
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import google_crc32c
import numpy as np

from data.loader import count_rows
from networks.frozen_part import Cut, Shape
from networks.structure import arrays_in
from trainer.base import internals
from trainer.base.arrays import HostViews, host_view, to_device
from trainer.base.mx import Block, Context, NDArray, mx
from trainer.base.seeding import generator
from trainer.engine.backward import is_recorded
from trainer.engine.frozen.memory import Features, Memory

log = logging.getLogger(__name__)


class FrozenPart:
    def __init__(
        self, block: Block, cut: Cut, example: tuple[Any, ...], group: int, patience: int, tune: Callable[[Block], None]
    ) -> None:
        self._block, self._cut, self._group = block, cut, group
        self._names, self._form = internals.input_names(block), _form(example)
        self._parameters = dict(block.collect_params().items())
        self._frozen = _Graph(cut.frozen, self._parameters, tune)
        self._rest = None if cut.rest is None else _Graph(cut.rest, self._parameters, tune)
        self._memories = {training: Memory(patience) for training in (True, False)}
        self._weights: dict[str, NDArray] = {}
        self._checksums: list[int] = []
        self._view = HostViews()
        self._ignores_places: bool | None = None

    @property
    def remembered_bytes(self) -> int:
        return sum(memory.bytes for memory in self._memories.values())

    def suits(self, inputs: tuple[Any, ...]) -> bool:
        """Whether these inputs are like the first, and no gradient has to pass through the frozen part."""
        if not all(map(is_dense, inputs)) or _form(inputs) != self._form:
            return False
        own = self._own(inputs)
        if len({len(array) for array in own.values()}) > 1 or not all(map(len, own.values())):
            return False
        if mx.autograd.is_recording() and any(map(is_recorded, own.values())):
            return False
        if any(self._parameters[name].grad_req != "null" for name in self._frozen.parameters):
            return False
        self._follow_weights(inputs[0].context)
        if self._ignores_places is None:
            self._ignores_places = self._gives_every_place_the_same(own)
        return self._ignores_places

    def run(self, inputs: tuple[Any, ...], training: bool, room: int | None) -> Any:
        """What the whole graph would return. New features are remembered while they fit in `room` bytes, if any."""
        rows = {name: host_view(array) for name, array in self._own(inputs).items()}
        memory = self._memories[training]
        if room is None:
            return self._run_rest(inputs, list(self._computed(rows, range(count_rows(rows)))))
        keys = memory.keys(list(rows.values()))
        found = memory.recall(keys)
        if missing := [row for row, features in enumerate(found) if features is None]:
            for row, features in zip(missing, self._computed(rows, missing), strict=True):
                found[row] = features
                room -= memory.remember(keys[row], features, room)
        return self._run_rest(inputs, found)

    def _run_rest(self, inputs: tuple[Any, ...], found: list[Features]) -> Any:
        context = inputs[0].context
        columns = (to_device(np.stack(column), context) for column in zip(*found, strict=True))
        arrays = dict(zip((*self._names, *self._cut.features), (*inputs, *columns), strict=True))
        rest = []
        if self._rest:
            rest = self._rest(arrays | {name: self._parameters[name].data(context) for name in self._rest.parameters})
        outputs = [arrays[output] if isinstance(output, str) else rest[output] for output in self._cut.outputs]
        return internals.nested_as_outputs(self._block, outputs)

    def _own(self, inputs: tuple[Any, ...]) -> dict[str, NDArray]:
        return {name: array for name, array in zip(self._names, inputs, strict=True) if name in self._frozen.inputs}

    def _follow_weights(self, context: Context) -> None:
        """A checkpoint, a callback or the user's own code may write to frozen parameters at any time.

        The frozen part runs on copies. Inference permutes kernels in place, and each look at them would undo that.
        """
        values = {name: self._view(self._parameters[name].data(context)) for name in self._frozen.parameters}
        if (checksums := [google_crc32c.value(value) for value in values.values()]) != self._checksums:
            self._checksums, self._weights = checksums, {name: to_device(v, mx.cpu()) for name, v in values.items()}
            for memory in self._memories.values():
                memory.clear()

    def _computed(self, rows: dict[str, np.ndarray], wanted: Sequence[int]) -> Iterator[Features]:
        """The size of a batch can decide which kernel runs, and so the rounding. A short group is filled up."""
        for start in range(0, len(wanted), self._group):
            chosen = wanted[start : start + self._group]
            outputs = self._run_group({name: values[np.resize(chosen, self._group)] for name, values in rows.items()})
            yield from (tuple(output[place].copy() for output in outputs) for place in range(len(chosen)))

    def _run_group(self, rows: dict[str, np.ndarray]) -> list[np.ndarray]:
        with mx.autograd.pause():
            inputs = {name: to_device(values, mx.cpu()) for name, values in rows.items()}
            return [output.asnumpy() for output in self._frozen(inputs | self._weights)]

    def _gives_every_place_the_same(self, like: dict[str, NDArray]) -> bool:
        """The order of a kernel's sums does not depend on the values, so one noisy sample in every place tells."""
        noise = generator(0, "frozen part")
        sample = {name: (4 * noise.random((1, *array.shape[1:]))).astype(array.dtype) for name, array in like.items()}
        outputs = self._run_group({name: row.repeat(self._group, axis=0) for name, row in sample.items()})
        if all(row.tobytes() == output[0].tobytes() for output in outputs for row in output):
            log.info("The frozen part of the network is computed only for samples that it has not seen before.")
            return True
        log.info("The frozen part of the network is computed in every epoch: it rounds by a sample's place in a batch.")
        return False


class _Graph:
    """A symbol, tuned as the network is, that takes its inputs and parameters by name."""

    def __init__(self, symbol: Any, parameters: Collection[str], tune: Callable[[Block], None]) -> None:
        self._names = symbol.list_inputs()
        self.parameters = [name for name in self._names if name in parameters]
        self.inputs = [name for name in self._names if name not in parameters]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of types that it cannot infer, which the arrays will bring
            self._block = mx.gluon.SymbolBlock(symbol, [mx.sym.var(name) for name in self._names])
        tune(self._block)

    def __call__(self, arrays: dict[str, NDArray]) -> list[NDArray]:
        return arrays_in(self._block(*(arrays[name] for name in self._names)))


def _form(inputs: tuple[Any, ...]) -> list[tuple[Shape, type]]:
    return [(array.shape[1:], array.dtype) for array in inputs]


def is_dense(value: object) -> bool:
    return type(value) is mx.nd.NDArray
