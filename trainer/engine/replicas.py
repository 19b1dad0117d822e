"""A network's parameters on every tower, seen as one set of NumPy arrays."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from networks.preparation import resize
from networks.structure import all_names, parameters
from trainer.base.arrays import Block, Context, HostViews, NDArray
from trainer.base.errors import InputError
from trainer.optim.gradients import Gradients, Rows


class Replicas:
    """Between updates, all towers hold the same values."""

    def __init__(self, network: Block, contexts: Sequence[Context], in_place: bool) -> None:
        self.contexts, self._view = contexts, HostViews()
        self.parameters = parameters(network)
        first_names = {id(parameter): name for name, parameter in self.parameters.items()}
        self._aliases = {name: first_names[id(parameter)] for name, parameter in all_names(network).items()}
        self._on_cpu = contexts[0].device_type == "cpu"
        self._in_place = in_place and self._on_cpu
        self._sized_by_fitting = getattr(network, "sized_by_fitting", False)  # as a forest is
        for parameter in self.parameters.values():
            if parameter.list_ctx() != list(contexts):
                parameter.reset_ctx(list(contexts))

    def read(self, name: str, tower: int = 0) -> np.ndarray:
        """A view where that is possible: copy what must outlast the next pass."""
        return self._on_host(self.parameters[name].list_data()[tower])

    def values(self) -> Mapping[str, np.ndarray]:
        return HostVariables(self)

    def write(self, values: Mapping[str, np.ndarray], first_tower: int = 0) -> None:
        for name, value in values.items():
            for array in self.parameters[name].list_data()[first_tower:]:
                if self._on_cpu:  # MXNet refuses to assign to a kernel that inference has permuted
                    self._view(array)[...] = value
                else:
                    array[:] = value

    @contextmanager
    def editing(self) -> Iterator[Mapping[str, np.ndarray]]:
        """Arrays to change in place. Those that were looked at then go to every tower."""
        yield (variables := HostVariables(self))
        self.write(variables.fetched, first_tower=1 if self._in_place else 0)

    @contextmanager
    def replaced(self, values: Mapping[str, np.ndarray]) -> Iterator[None]:
        original = {name: self.read(name).copy() for name in values}
        self.write(values)
        try:
            yield
        finally:
            self.write(original)

    def take_gradients(self, tower: int) -> Gradients:
        """Those that the last backward pass wrote; they last until the next one."""
        gradients: Gradients = {}
        for name, parameter in self.parameters.items():
            if parameter.grad_req != "null" and (data := parameter.list_data()[tower])._fresh_grad:
                data._fresh_grad = False
                gradient = parameter.list_grad()[tower]
                if gradient.stype == "row_sparse":
                    gradients[name] = Rows(gradient.indices.asnumpy(), gradient.data.asnumpy(), gradient.shape)
                else:
                    gradients[name] = self._on_host(gradient)
        return gradients

    def exported(self, replacements: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The contents of `model.params`, in which a shared parameter stands under each of its names."""
        values = {name: replacements[name] if name in replacements else self.read(name) for name in self.parameters}
        return {alias: values[name] for alias, name in self._aliases.items()}

    def restore(self, values: Mapping[str, np.ndarray]) -> None:
        """Load a checkpoint's weights, which must cover the network exactly."""
        if self._sized_by_fitting:
            for name in self.parameters.keys() & values.keys():
                resize(self.parameters[name], values[name].shape)
        problems = [f"{name} is not in the network" for name in values if name not in self._aliases]
        for name, parameter in self.parameters.items():
            if name not in values:
                problems.append(f"{name} is not restored")
            elif values[name].shape != parameter.shape:
                problems.append(f"{name} is {values[name].shape} there, but {parameter.shape} here")
        if problems:
            raise InputError(f"The checkpoint does not fit this network: {'; '.join(problems[:10])}.")
        self.write({name: values[name] for name in self.parameters})

    def _on_host(self, array: NDArray) -> np.ndarray:
        return self._view(array) if self._in_place else array.asnumpy()


class HostVariables(Mapping[str, np.ndarray]):
    """Fetches a parameter when it is first asked for."""

    def __init__(self, replicas: Replicas) -> None:
        self._replicas = replicas
        self.fetched: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.fetched:
            self.fetched[name] = self._replicas.read(name)
        return self.fetched[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._replicas.parameters)

    def __len__(self) -> int:
        return len(self._replicas.parameters)
