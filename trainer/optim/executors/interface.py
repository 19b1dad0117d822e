"""What an executor provides. The formulas and stages are written once, in NumPy's terms, and run on its arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from trainer.optim.gradients import Array, Gradients

Key = TypeVar("Key")


class Inbox(ABC):
    """How a step learns values. On a device each look at one is a wait, so they are all delivered together."""

    @abstractmethod
    def request(self, values: Any, deliver: Callable[[Any], None]) -> None:
        """Call `deliver` with `values` as NumPy's: now, or at the latest in `wait`. They may be nested dictionaries."""

    @abstractmethod
    def wait(self) -> None:
        """Deliver what is outstanding, in the order of the requests."""


class Executor(ABC):
    is_asynchronous = False
    """Whether its arithmetic may still run, and fail, after the call that asked for it has returned."""

    @abstractmethod
    def place(self, state: Any) -> Any:
        """Nested dictionaries, with this executor's arrays in place of NumPy's."""

    @abstractmethod
    def fetch(self, state: Any) -> Any:
        """The reverse of `place`."""

    @abstractmethod
    def inbox(self) -> Inbox: ...

    @abstractmethod
    def flush(self) -> None:
        """Set off the arithmetic that was put off, before MXNet writes to the arrays that it reads."""

    @abstractmethod
    def all_reduce(
        self, arrays: Mapping[Key, Array], shapes: Mapping[Key, tuple[int, ...]], add_up: Callable[[np.ndarray], None]
    ) -> dict[Key, Array]:
        """Lay `arrays` in one float32 buffer, with zeros for the missing `shapes`, and have `add_up` change that."""

    def prepared(self, gradients: Gradients) -> Gradients:
        """The gradients in the form that suits this executor. They last as long as the weights stay as they are."""
        return gradients

    def blend(self, average: Array, values: Array, share: float) -> None:
        """Move `average` that `share` of the way to `values`."""
        average -= share * (average - values)
