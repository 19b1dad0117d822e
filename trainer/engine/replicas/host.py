"""For an update on the host: the parameters as NumPy's arrays, which on a CPU can be views of MXNet's memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from trainer.base.arrays import HostViews, to_device
from trainer.base.mx import Block, Context, NDArray, NDArrays
from trainer.engine.replicas.base import OnDemand, Replicas
from trainer.optim.executors.interface import Executor
from trainer.optim.gradients import Array, Gradients, Rows, Variables


class HostReplicas(Replicas):
    rows_type = Rows

    def __init__(self, network: Block, contexts: Sequence[Context], executor: Executor, in_place: bool) -> None:
        super().__init__(network, contexts, executor)
        self._view, self._in_place = HostViews(), in_place
        self._on_cpu = contexts[0].device_type == "cpu"

    def read(self, name: str, tower: int = 0) -> np.ndarray:
        return self._on_host(self.parameters[name].list_data()[tower])

    def write(self, values: Variables, first_tower: int = 0) -> None:
        for name, value in values.items():
            for array in self.parameters[name].list_data()[first_tower:]:
                if self._on_cpu:  # MXNet refuses to assign to a kernel that inference has permuted
                    self._view(array)[...] = value
                else:
                    array[:] = value

    def snapshot(self, names: Iterable[str], tower: int = 0) -> dict[str, Array]:
        return {name: self.read(name, tower).copy() for name in names}

    def variables(self) -> Variables:
        return self.values()

    @contextmanager
    def editing(self) -> Iterator[Variables]:
        yield (variables := OnDemand(self, self.read))
        self.write(variables.fetched, first_tower=1 if self._in_place else 0)

    def take_gradients(self, tower: int) -> Gradients:
        return {
            name: Rows(gradient.indices.asnumpy(), gradient.data.asnumpy(), gradient.shape)
            if gradient.stype == "row_sparse"
            else self._on_host(gradient)
            for name, gradient in self._fresh_gradients(tower).items()
        }

    def from_tower(self, arrays: NDArrays) -> dict[str, Array]:
        return {name: array.asnumpy() for name, array in arrays.items()}

    def to_tower(self, values: Mapping[str, Array], context: Context) -> dict[str, NDArray]:
        return {name: to_device(value, context) for name, value in values.items()}

    def _on_host(self, array: NDArray) -> np.ndarray:
        return self._view(array) if self._in_place else array.asnumpy()
