"""An ONNX graph in the making, and one MXNet operator as a translation sees it."""

import ast
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from trainer.base.mx import mx
from trainer.deploy.tracing import Shape, Traced

OPSET = 13


class UnsupportedError(Exception):
    """An operator, or a use of it, that has no translation."""


@dataclass(frozen=True)
class Value:
    """An array that passes between operators."""

    name: str
    dtype: np.dtype
    shape: Shape
    """In the task's example."""
    doubled: dict[str, Shape]
    """By free axis, the shape when that axis is twice as long."""
    symbol: Any

    def is_fixed(self, axis: int) -> bool:
        return all(shape[axis] == self.shape[axis] for shape in self.doubled.values())


@dataclass(frozen=True)
class Operator:
    kind: str
    attributes: dict[str, str]
    inputs: list[Value]
    outputs: list[Value]

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute as a Python value. MXNet keeps them all as text."""
        text = self.attributes.get(name, "None")
        try:
            value = ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
        except (ValueError, SyntaxError):
            return text
        return default if value in (None, (), []) else value

    def sizes(self, name: str, default: int) -> list[int]:
        """An attribute with a number for each spatial axis."""
        value = self.get(name, default)
        return [value] * (len(self.inputs[0].shape) - 2) if isinstance(value, int) else list(value)


@dataclass
class Graph:
    traced: Traced
    nodes: list[Any] = field(default_factory=list)
    initializers: list[Any] = field(default_factory=list)
    scope: str = ""
    """Starts the names of what is added."""

    def add(self, kind: str, *inputs: Value | str | np.ndarray, **attributes: Any) -> str:
        """Add an operator, and return the name of its result. An array among `inputs` becomes a constant."""
        return self.add_many(kind, 1, *inputs, **attributes)[0]

    def add_many(self, kind: str, count: int, *inputs: Value | str | np.ndarray, **attributes: Any) -> list[str]:
        names = [
            item if isinstance(item, str) else item.name if isinstance(item, Value) else self.constant(item)
            for item in inputs
        ]
        name = f"{self.scope}/{kind}_{len(self.nodes)}"
        outputs = [f"{name}:{number}" for number in range(count)]
        self.nodes.append(onnx.helper.make_node(kind, names, outputs, name, **attributes))
        return outputs

    def constant(self, array: np.ndarray) -> str:
        name = f"{self.scope}/constant_{len(self.initializers)}"
        self.initializers.append(onnx.numpy_helper.from_array(array, name))
        return name

    def cast(self, value: Value | str, dtype: Any) -> str:
        if isinstance(value, Value) and value.dtype == dtype:
            return value.name
        return self.add("Cast", value, to=tensor_type(dtype))

    def length(self, value: Value | str, axis: int) -> str:
        """Of one axis when the graph runs, as a vector of one number."""
        return self.add("Gather", self.add("Shape", value), integers(axis))

    def shape_of(self, value: Value, may_infer: bool = False) -> str:
        """The shape that `value` is to have, from the inputs' alone. With `may_infer`, one size is left as -1."""
        free = [axis for axis in range(len(value.shape)) if not value.is_fixed(axis)]
        products = {axis: self._as_product(value, axis) for axis in free}
        inferred = min(reversed(free), key=lambda axis: bool(products[axis]), default=None) if may_infer else None
        if any(not products[axis] for axis in free if axis != inferred):
            raise UnsupportedError("its shape is no simple multiple of the inputs'")
        parts: list[Any] = [integers(-1 if axis == inferred else size) for axis, size in enumerate(value.shape)]
        if not (computed := [axis for axis in free if axis != inferred]):
            return self.constant(np.concatenate(parts))
        for axis in computed:
            parts[axis] = integers(value.shape[axis] // math.prod(map(self.traced.lengths.__getitem__, products[axis])))
            for name in products[axis]:
                parts[axis] = self.add("Mul", parts[axis], self._free_length(name))
        return self.add("Concat", *parts, axis=0)

    def evaluate(self, value: Value) -> np.ndarray:
        """The numbers in a value that depends only on the weights."""
        weights = self.traced.weights
        if any(name not in weights for name in value.symbol.list_inputs()):
            raise UnsupportedError("its weights depend on the input")
        arrays = {name: mx.nd.array(weights[name], dtype=weights[name].dtype) for name in value.symbol.list_inputs()}
        return value.symbol.eval(mx.cpu(), **arrays)[0].asnumpy()

    def _as_product(self, value: Value, axis: int) -> list[str]:
        """The free axes of whose product this size is a multiple, or none if it is not one."""
        size, sizes = value.shape[axis], {name: shape[axis] for name, shape in value.doubled.items()}
        names = [name for name in sizes if sizes[name] != size]
        is_multiple = not size % math.prod(self.traced.lengths[name] for name in names)
        return names if is_multiple and all(sizes[name] == 2 * size for name in names) else []

    def _free_length(self, wanted: str) -> str:
        axes = self.traced.free_axes
        places = ((name, place) for name in self.traced.inputs for place, axis in axes[name].items() if axis == wanted)
        return self.length(*next(places))


def integers(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int64)


def tensor_type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
