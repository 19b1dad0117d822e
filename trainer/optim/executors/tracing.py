"""Arrays that only write down what is done to them, in the names of MXNet's operators.

NumPy hands its functions to any class that asks for them, so code written for its arrays runs on these unchanged.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
INPUT, NUMBER = "input", "number"
Node = tuple[str, tuple[int, ...], tuple[Any, ...]]
"""An operator, the positions of its inputs on the tape, and its options as pairs. An input or a number has an index."""

_UNARY = {np.sqrt: "sqrt", np.absolute: "abs", np.negative: "negative", np.square: "square", np.sign: "sign"}
_BINARY = {
    np.add: "broadcast_add",
    np.subtract: "broadcast_sub",
    np.multiply: "broadcast_mul",
    np.true_divide: "broadcast_div",
    np.power: "broadcast_power",
    np.maximum: "broadcast_maximum",
    np.minimum: "broadcast_minimum",
    np.equal: "broadcast_equal",
    np.greater: "broadcast_greater",
    np.greater_equal: "broadcast_greater_equal",
    np.less: "broadcast_lesser",
    np.less_equal: "broadcast_lesser_equal",
}


class Recording(NamedTuple):
    nodes: tuple[Node, ...]
    arrays: list[Any]
    numbers: dict[str, list[float]]
    """By type. They are inputs too, so that one graph serves every rate."""
    results: list["Traced"]
    """Those that somebody still holds. The others were steps on the way."""


class Tape:
    """The operations since the last `take`. The same operation on the same inputs is written down once."""

    def __init__(self, upload: Callable[[np.ndarray], Any]) -> None:
        self._upload = upload
        self._clear()

    def take(self) -> Recording:
        results = [value for reference in self._pending if (value := reference()) is not None and value.is_pending]
        recording = Recording(tuple(self._nodes), self._arrays, self._numbers, results)
        self._clear()
        return recording

    def holding(self, array: Any, shape: Shape | None = None, dtype: Any = None) -> "Traced":
        """One of MXNet's arrays, which is read only when the tape is run. Asking MXNet for its shape is slow."""
        return Traced(self, array, array.shape if shape is None else shape, np.dtype(dtype or array.dtype))

    def traced(self, value: Any, dtype: np.dtype | None = None) -> "Traced":
        """A number or an array of either kind, by default in its own type. Truth values are kept as bytes."""
        if not isinstance(value, Traced):
            if not isinstance(value, np.ndarray) or not value.ndim:
                dtype = dtype or np.dtype(np.float32)
                return self.watched(Traced(self, self._number(float(value), dtype), (), dtype))
            stored = value.view(np.uint8) if value.dtype == bool else value
            value = self.holding(self._upload(stored), value.shape, value.dtype)
        return value if dtype is None else value.astype(dtype)

    def apply(self, operator: str, inputs: Sequence["Traced"], gives: Shape, of: Any = None, /, **options: Any) -> Any:
        """The result has the shape `gives`, and the type `of`, by default that of the last input."""
        node = operator, tuple([self._position(value) for value in inputs]), tuple(options.items())
        return self.watched(Traced(self, self._add(node), gives, inputs[-1].dtype if of is None else np.dtype(of)))

    def combine(self, operator: str, left: Any, right: Any) -> "Traced":
        """An operator of two operands. A step writes down thousands of these, so the usual cases are kept short."""
        own, other = (left, right) if type(left) is Traced else (right, left)
        shape, dtype = own.shape, own.dtype
        if getattr(other, "shape", ()) and (other.shape != shape or other.dtype is not dtype):
            # As in NumPy, a single number takes the array's type.
            dtype = np.result_type(dtype, other.dtype) if shape else other.dtype
            shape = np.broadcast_shapes(shape, other.shape)
        position = self._add((operator, (self._operand(left, dtype), self._operand(right, dtype)), ()))
        return self.watched(Traced(self, position, shape, dtype))

    def watched(self, value: "Traced") -> "Traced":
        self._pending.append(weakref.ref(value))
        return value

    def _clear(self) -> None:
        self._nodes: dict[Node, int] = {}
        self._arrays: list[Any] = []
        self._numbers: dict[str, list[float]] = {}
        self._leaves: dict[object, int] = {}
        self._pending: list[weakref.ref[Traced]] = []

    def _add(self, node: Node) -> int:
        return self._nodes.setdefault(node, len(self._nodes))

    def _operand(self, value: Any, dtype: np.dtype) -> int:
        if type(value) is float:
            return self._number(value, dtype)
        return self._position(value if type(value) is Traced and value.dtype is dtype else self.traced(value, dtype))

    def _position(self, value: "Traced") -> int:
        if type(value.source) is int:
            return value.source
        if (key := id(value.source)) not in self._leaves:
            self._leaves[key] = self._add((INPUT, (), (len(self._arrays),)))
            self._arrays.append(value.source)
        return self._leaves[key]

    def _number(self, number: float, dtype: np.dtype) -> int:
        if (key := (number, dtype)) not in self._leaves:
            numbers = self._numbers.setdefault(dtype.name, [])
            self._leaves[key] = self._add((NUMBER, (), (dtype.name, len(numbers))))
            numbers.append(number)
        return self._leaves[key]


class RowMask(NamedTuple):
    """An index for some rows of a table, whose number the host need not know. Reading by it gives every row."""

    chosen: "Traced"
    """1 or 0, in a shape that broadcasts to the table's."""


def _operators(function: np.ufunc) -> tuple[Any, Any, Any]:
    """The methods for `a + b`, `b + a` and `a += b`."""
    operator = _BINARY[function]

    def in_place(self: "Traced", other: Any) -> "Traced":
        self[...] = self.tape.combine(operator, self, other)
        return self

    return lambda a, b: a.tape.combine(operator, a, b), lambda a, b: a.tape.combine(operator, b, a), in_place


class Traced:
    """An array on the device, or one that will be there once the tape has been run.

    Changing it in place only points it at a new result: MXNet's array, which others may share, is never written to.
    """

    __slots__ = ("__weakref__", "dtype", "shape", "source", "tape")

    def __init__(self, tape: Tape, source: Any, shape: Shape, dtype: np.dtype) -> None:
        """`source` is a position on the tape, or MXNet's array."""
        self.tape, self.source, self.shape, self.dtype = tape, source, shape, dtype

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.true_divide)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __gt__, __lt__, _ = _operators(np.greater)
    __ge__, __le__, _ = _operators(np.greater_equal)

    def __neg__(self) -> Any:
        return np.negative(self)

    def __abs__(self) -> Any:
        return np.absolute(self)

    def __bool__(self) -> bool:
        raise TypeError("Python cannot branch on a value that is on the device: use np.where, or an Inbox.")

    def __array__(self, *arguments: Any) -> np.ndarray:
        raise TypeError("This array is on the device: the executor's `fetch` brings it to the host.")

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_pending(self) -> bool:
        return type(self.source) is int

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def copy(self) -> "Traced":
        return self.tape.apply("identity", [self], self.shape)

    def astype(self, dtype: Any, copy: bool = False) -> "Traced":
        if dtype == self.dtype:
            return self
        return self.tape.apply("cast", [self], self.shape, dtype, dtype=np.dtype(dtype).name)

    def reshape(self, *shape: int) -> "Traced":
        if shape == self.shape:
            return self
        known = tuple(self.size // -math.prod(shape) if length < 0 else length for length in shape)
        return self.tape.apply("reshape", [self], known, shape=shape or (1,))

    def ravel(self) -> "Traced":
        return self if self.ndim == 1 else self.reshape(-1)

    def sum(self, dtype: Any = None) -> "Traced":
        return self.tape.apply("sum", [self.astype(dtype or self.dtype)], ())

    def all(self) -> "Traced":
        """For the ones and zeros that a comparison gives."""
        return self.tape.apply("min", [self], ())

    def __getitem__(self, index: Any) -> "Traced":
        if isinstance(index, Traced):
            return self.tape.apply("take", [self, index], (*index.shape, *self.shape[1:]), self.dtype)
        if isinstance(index, slice) and (rows := range(len(self))[index]) != range(len(self)):
            shape = len(rows), *self.shape[1:]
            return self.tape.apply("slice", [self], shape, begin=(rows.start,), end=(rows.stop,), step=(rows.step,))
        if index is ... or isinstance(index, RowMask | slice):
            return self.tape.watched(Traced(self.tape, self.source, self.shape, self.dtype))
        raise TypeError(f"An array on the device cannot be indexed by {index!r}.")

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, RowMask):
            value = _where(index.chosen, value, self)
        elif index is not ...:
            raise TypeError(f"An array on the device cannot be assigned to at {index!r}.")
        if not (type(value) is Traced and value.shape == self.shape and value.dtype is self.dtype):
            value = _like(self, value)
        self.source = (value if value.is_pending else value.copy()).source
        self.tape.watched(self)

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if function is np.isfinite:
            return np.equal(self - self, 0)
        if function in _UNARY:
            return self.tape.apply(_UNARY[function], inputs, self.shape)
        return self.tape.combine(_BINARY[function], *inputs) if function in _BINARY else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **options) if function in _FUNCTIONS else NotImplemented


def _first_traced(values: Sequence[Any]) -> Traced:
    return next(value for value in values if isinstance(value, Traced))


def _like(model: Traced, value: Any, keeps_type: bool = False) -> Traced:
    value = model.tape.traced(value, None if keeps_type else model.dtype)
    return value if value.shape == model.shape else model.tape.apply("zeros_like", [model], model.shape) + value


def _where(condition: Any, if_true: Any, if_false: Any) -> Traced:
    """MXNet's does not broadcast."""
    tape = _first_traced([condition, if_true, if_false]).tape
    model = tape.traced(max(if_true, if_false, condition, key=lambda value: getattr(value, "size", 0)))
    inputs = _like(model, condition, keeps_type=True), _like(model, if_true), _like(model, if_false)
    return tape.apply("where", inputs, model.shape)


def _putmask(values: Traced, mask: Any, replacement: Any) -> None:
    values[...] = _where(mask, replacement, values)


def _concatenate(parts: Sequence[Any], axis: int | None = 0) -> Traced:
    if axis:
        return NotImplemented
    tape, dtype = _first_traced(parts).tape, np.result_type(*{part.dtype for part in parts})
    parts = [tape.traced(part if axis == 0 else part.ravel(), dtype) for part in parts if part.size]
    shape = sum(len(part) if part.ndim else 1 for part in parts), *parts[0].shape[1:]
    return tape.apply("concat", parts, shape, dim=0)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.putmask: _putmask,
    np.concatenate: _concatenate,
    np.full_like: _like,
    np.clip: lambda values, low, high: np.minimum(np.maximum(values, low), high),
    np.array_equal: lambda one, other: np.equal(one, other).all(),
}
