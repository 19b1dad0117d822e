"""What the engine asks of the towers' parameters, wherever the update runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from networks.structure import first_names, parameters
from trainer.base.arrays import to_device
from trainer.base.internals import replace_value, take_fresh_gradient
from trainer.base.mx import Block, Context, NDArray, NDArrays
from trainer.optim.executors.interface import Executor
from trainer.optim.gradients import Array, Gradients, Rows, Variables
from trainer.weights.matching import checkpoint_arrays


class Replicas(ABC):
    """Between updates, all towers hold the same values. An `Array` is the executor's; NumPy's may be given for one."""

    rows_type: type[Rows]
    """For a gradient with a row for each token."""

    def __init__(self, network: Block, contexts: Sequence[Context], executor: Executor) -> None:
        self.contexts, self.executor = contexts, executor
        self.parameters = parameters(network)
        self._network, self._aliases = network, first_names(network)
        for parameter in self.parameters.values():
            if parameter.list_ctx() != list(contexts):
                parameter.reset_ctx(list(contexts))

    @abstractmethod
    def read(self, name: str) -> np.ndarray:
        """On the host. It may be a view: copy what must outlast the next pass."""

    @abstractmethod
    def write(self, values: Variables) -> None:
        """To every tower."""

    @abstractmethod
    def snapshot(self, names: Iterable[str], tower: int = 0) -> dict[str, Array]:
        """Copies, which no pass changes."""

    @abstractmethod
    def variables(self) -> Variables:
        """For the optimizer to read."""

    @abstractmethod
    def editing(self) -> AbstractContextManager[Variables]:
        """For the optimizer to change in place. The changes then go to every tower."""

    @abstractmethod
    def take_gradients(self, tower: int) -> Gradients:
        """Those that the last backward pass wrote; they last until the next one."""

    @abstractmethod
    def from_tower(self, arrays: NDArrays) -> dict[str, Array]:
        """What a tower has computed, as the executor's arrays."""

    @abstractmethod
    def to_tower(self, values: Mapping[str, Array], context: Context) -> dict[str, NDArray]:
        """The reverse of `from_tower`."""

    def values(self) -> Mapping[str, np.ndarray]:
        """On the host."""
        return OnDemand(self, self.read)

    @contextmanager
    def replaced(self, values: Variables) -> Iterator[None]:
        original = self.snapshot(values)
        self.write(values)
        try:
            yield
        finally:
            self.write(original)

    def exported(self, replacements: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The contents of `model.params`, in which a shared parameter stands under each of its names."""
        values = {name: replacements[name] if name in replacements else self.read(name) for name in self.parameters}
        return {alias: values[name] for alias, name in self._aliases.items()}

    def restore(self, values: Mapping[str, np.ndarray]) -> None:
        """Load a checkpoint's weights, which must cover the network exactly."""
        values = checkpoint_arrays(self._network, values)
        for name, parameter in self.parameters.items():
            if values[name].shape != parameter.shape:  # a forest's arrays are as long as fitting made them
                replace_value(parameter, to_device(values[name], self.contexts[0]), list(self.contexts))
        self.write(values)

    def _fresh_gradients(self, tower: int) -> dict[str, NDArray]:
        return {
            name: parameter.list_grad()[tower]
            for name, parameter in self.parameters.items()
            if parameter.grad_req != "null" and take_fresh_gradient(parameter.list_data()[tower])
        }


class OnDemand(Mapping[str, Array]):
    """Fetches a parameter when it is first asked for."""

    def __init__(self, replicas: Replicas, fetch: Callable[[str], Array]) -> None:
        self._replicas, self._fetch = replicas, fetch
        self.fetched: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self.fetched:
            self.fetched[name] = self._fetch(name)
        return self.fetched[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._replicas.parameters)

    def __len__(self) -> int:
        return len(self._replicas.parameters)
