"""For an update on the first tower's device. The other towers' arrays come and go from device to device."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from trainer.base.mx import Block, Context, NDArray, NDArrays
from trainer.engine.replicas.base import OnDemand, Replicas
from trainer.optim.executors.device import DeviceExecutor
from trainer.optim.executors.rows import ListedRows, MaskedRows, listed_rows
from trainer.optim.executors.tracing import RowMask, Traced
from trainer.optim.gradients import Array, Gradients, Variables


class DeviceReplicas(Replicas):
    rows_type = ListedRows
    executor: DeviceExecutor

    def __init__(self, network: Block, contexts: Sequence[Context]) -> None:
        super().__init__(network, contexts, DeviceExecutor(contexts[0]))

    def read(self, name: str) -> np.ndarray:
        return self._array(name).asnumpy()

    def write(self, values: Variables) -> None:
        typed = [value.astype(self._array(name).dtype, copy=False) for name, value in values.items()]
        self.executor.store(typed, [[self._array(name, at) for name in values] for at in range(len(self.contexts))])

    def snapshot(self, names: Iterable[str], tower: int = 0) -> dict[str, Array]:
        present = self.from_tower({name: self._array(name, tower) for name in names})
        copies = {name: value.copy() for name, value in present.items()}
        if copies:
            self.executor.flush()
        return copies

    def variables(self) -> OnDemand:
        return OnDemand(self, self._variable)

    @contextmanager
    def editing(self) -> Iterator[Variables]:
        yield (variables := self.variables())
        self.write({name: value for name, value in variables.fetched.items() if value.source is not self._array(name)})

    def take_gradients(self, tower: int) -> Gradients:
        fresh = self._fresh_gradients(tower)
        sparse = [name for name, gradient in fresh.items() if gradient.stype == "row_sparse"]
        gradients = self.from_tower(fresh | {name: fresh[name].tostype("default") for name in sparse})
        if len(self.contexts) == 1:  # the sum of several towers is dense
            for name, chosen in self.from_tower({name: listed_rows(fresh[name]) for name in sparse}).items():
                gradients[name] = MaskedRows(RowMask(chosen), gradients[name], fresh[name].shape)
        return gradients

    def from_tower(self, arrays: NDArrays) -> dict[str, Array]:
        return self.executor.collect(arrays)

    def to_tower(self, values: Mapping[str, Array], context: Context) -> dict[str, NDArray]:
        """Copies, as a task may write to them."""
        arrays = self.executor.computed(list(values.values()))
        return {name: array.copyto(context) for name, array in zip(values, arrays, strict=True)}

    def _array(self, name: str, tower: int = 0) -> NDArray:
        return self.parameters[name].list_data()[tower]

    def _variable(self, name: str) -> Traced:
        return self.executor.tape.holding(self._array(name), self.parameters[name].shape)
