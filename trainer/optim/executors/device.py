"""The executor whose arrays stay on an MXNet context. What is done to them is traced, and runs as compiled graphs."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from trainer.base.arrays import host_view, to_device
from trainer.base.mx import Context, NDArray, mx
from trainer.optim.executors import graphs
from trainer.optim.executors.interface import Executor, Inbox, Key
from trainer.optim.executors.tracing import Tape, Traced
from trainer.optim.gradients import Array


class DeviceExecutor(Executor):
    is_asynchronous = True

    def __init__(self, context: Context) -> None:
        self.context, self.tape = context, Tape(functools.partial(to_device, context=context))
        self._pinned: NDArray = None

    def place(self, state: Any) -> Any:
        return _mapped(self.tape.traced, state, np.ndarray)

    def fetch(self, state: Any) -> Any:
        self.flush()
        return _mapped(lambda value: _as_declared(value, value.source.asnumpy()), state, Traced)

    def inbox(self) -> Inbox:
        return _OneTransfer(self)

    def flush(self) -> None:
        graphs.run(self.tape.take(), self.context)

    def all_reduce(
        self, arrays: Mapping[Key, Array], shapes: Mapping[Key, tuple[int, ...]], add_up: Callable[[np.ndarray], None]
    ) -> dict[Key, Array]:
        """MPI works on the host's memory. A GPU copies to and from pinned memory directly."""
        if not shapes:
            return {}
        layout = tuple((shape, "float32") for shape in shapes.values())
        size = sum(map(math.prod, shapes.values()))
        if self._pinned is None or self._pinned.size != size:
            self._pinned = mx.nd.empty(size, mx.cpu_pinned(self.context.device_id))
        parts = [
            arrays[key].astype(np.float32) if key in arrays else self.tape.holding(mx.nd.zeros(shape, self.context))
            for key, shape in shapes.items()
        ]
        graphs.packed(self.computed(parts), layout).copyto(self._pinned)
        add_up(host_view(self._pinned))
        return self.collect(dict(zip(shapes, graphs.unpacked(self._pinned.copyto(self.context), layout), strict=True)))

    def collect(self, arrays: Mapping[Key, NDArray]) -> dict[Key, Traced]:
        """MXNet's arrays as this executor's. Those of another device come over together; the others are not copied."""
        elsewhere: dict[Context, dict[Key, NDArray]] = {}
        for key, array in arrays.items():
            if (context := array.context) != self.context:
                elsewhere.setdefault(context, {})[key] = array
        here = dict(arrays)
        for group in elsewhere.values():
            here.update(zip(group, graphs.moved(list(group.values()), self.context), strict=True))
        return {key: self.tape.holding(array) for key, array in here.items()}

    def computed(self, values: Sequence[Array]) -> list[NDArray]:
        """As MXNet's arrays, which the device may still be working on."""
        traced = [self.tape.traced(value) for value in values]
        self.flush()
        return [value.source for value in traced]

    def store(self, values: Sequence[Array], copies: Sequence[Sequence[NDArray]]) -> None:
        """Write `values` to each of `copies`: the first is on this device, and each other one on another."""
        if not values:
            return
        graphs.assign(arrays := self.computed(values), copies[0])
        if copies[1:]:
            flat = graphs.packed(arrays, layout := graphs.layout_of(arrays))
            for targets in copies[1:]:
                graphs.unpacked(flat.copyto(targets[0].context), layout, out=targets)


class _OneTransfer(Inbox):
    def __init__(self, executor: DeviceExecutor) -> None:
        self._executor = executor
        self._requests: list[tuple[Any, Callable[[Any], None]]] = []

    def request(self, values: Any, deliver: Callable[[Any], None]) -> None:
        self._requests.append((values, deliver))

    def wait(self) -> None:
        requests, self._requests, wanted = self._requests, [], list[Traced]()
        for values, _ in requests:
            _mapped(wanted.append, values, Traced)
        arrived = iter(self._transferred(wanted))
        for values, deliver in requests:
            deliver(_mapped(lambda value: _as_declared(value, next(arrived)), values, Traced))

    def _transferred(self, values: list[Traced]) -> list[np.ndarray]:
        arrays = self._executor.computed(values)
        # No other type holds every int64, and MXNet joins no empty arrays.
        shared = [at for at, value in enumerate(values) if value.size and value.dtype != np.int64]
        pieces: dict[int, np.ndarray] = {}
        if together := [arrays[at] for at in shared]:
            flat = graphs.packed(together, graphs.layout_of(together)).asnumpy()
            pieces = dict(zip(shared, np.split(flat, np.cumsum([values[at].size for at in shared[:-1]])), strict=True))
        return [pieces[at] if at in pieces else array.asnumpy() for at, array in enumerate(arrays)]


def _as_declared(value: Traced, array: np.ndarray) -> np.ndarray:
    return array.astype(value.dtype, copy=False).reshape(value.shape)


def _mapped(function: Callable[[Any], Any], state: Any, kind: type) -> Any:
    """Nested dictionaries, with `function` applied to each value of that `kind`."""
    if isinstance(state, Mapping):
        return {name: _mapped(function, item, kind) for name, item in state.items()}
    return function(state) if isinstance(state, kind) else state
