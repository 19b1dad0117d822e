"""Dropout by masks that are made here. MXNet draws them ten times as slowly, and takes a millisecond to seed."""

import itertools
import threading
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from networks.graph import Node, Value, float_shapes, inputs_of, nodes_of, with_new_inputs
from trainer.base.arrays import host_view
from trainer.base.internals import uninitialized_array
from trainer.base.kernel import Floats, Kernel
from trainer.base.mx import Context, NDArray, mx
from trainer.base.spying import replacing

_U, _FLOAT32 = np.uint32, np.dtype(np.float32)
_BAND = 1 << 14  # the values in one job


class _Position(threading.local):
    """A mask follows from the seed of the forward pass, and from how many masks came before it in that pass."""

    seed, masks = 0, itertools.count()


_position = _Position()


def seed_masks(seed: int) -> None:
    _position.seed, _position.masks = seed, itertools.count()


def masking_eager_dropout() -> AbstractContextManager[None]:
    """For a while, code that is not compiled gets these masks too.

    They are those of its graph, unless that puts the dropouts of parallel branches in another order.
    """
    original = mx.nd.Dropout

    def dropout(data: NDArray, p: float = 0.5, *others: Any, **options: Any) -> NDArray:
        attributes = {name: str(value) for name, value in options.items()} | {"p": p}
        rate = 0 if others or "out" in options else _plain_rate({"op": "Dropout", "attrs": attributes})
        if rate and mx.autograd.is_training() and data.dtype == np.float32 and data.size:
            return data * _next_mask(data.shape, rate, data.context)
        return original(data, p, *others, **options)

    return replacing(mx.nd, "Dropout", dropout)


def has_plain_dropout(symbol: Any) -> bool:
    return any(map(_plain_rate, nodes_of(symbol)))


class MaskedGraph:
    """A graph for training, in which each plain dropout is a product with one more input."""

    def __init__(self, original: Any) -> None:
        self._original, nodes = original, nodes_of(original)
        dropouts = {f"dropout mask {number}": number for number, node in enumerate(nodes) if _plain_rate(node)}
        self.symbol = with_new_inputs(original, {number: ("elemwise_mul", name) for name, number in dropouts.items()})
        self._masks: dict[str, tuple[Value, float]] = {
            name: (inputs_of(nodes[number])[0], _plain_rate(nodes[number])) for name, number in dropouts.items()
        }
        self._given, self._taken = original.list_inputs(), self.symbol.list_inputs()
        self._shapes: dict[object, list[tuple[int, ...] | None]] = {}

    def inputs(self, form: object, arrays: tuple[NDArray, ...]) -> list[NDArray] | None:
        """The original's `arrays`, with new masks. None where a mask's shape is not known beforehand."""
        if form not in self._shapes:
            known = float_shapes(self._original, arrays)
            self._shapes[form] = [known.get(value) for value, _ in self._masks.values()]
        named = dict(zip(self._given, arrays, strict=True))
        for (name, (_, rate)), shape in zip(self._masks.items(), self._shapes[form], strict=True):
            if shape is None:
                return None
            named[name] = _next_mask(shape, rate, arrays[0].context)
        return [named[name] for name in self._taken]


def _next_mask(shape: tuple[int, ...], rate: float, context: Context) -> NDArray:
    mask = uninitialized_array(shape, context, _FLOAT32)
    values = host_view(mask)
    _fill(-(-values.size // _BAND), values, values.size, _position.seed, next(_position.masks), rate)
    return mask


def _plain_rate(node: Node) -> float:
    """0 for any other node, and for a dropout that shares its mask along axes or acts in inference too."""
    attributes = node.get("attrs", {})
    is_plain = attributes.get("mode", "training") == "training" and attributes.get("axes", "()") in ("()", "[]")
    rate = float(attributes.get("p", 0.5)) if node["op"] == "Dropout" and is_plain else 0.0
    return rate if rate < 1 else 0.0


def _mixed(word: Any) -> Any:
    """MurmurHash3's last step: every bit of the result depends on every bit of `word`."""
    word = _U(_U(word ^ (word >> _U(16))) * _U(0x85EBCA6B))
    word = _U(_U(word ^ (word >> _U(13))) * _U(0xC2B2AE35))
    return _U(word ^ (word >> _U(16)))


def _fill_mask(job: int, _: Floats, mask: Floats, size: int, seed: int, number: int, rate: float) -> None:
    # With one key, two masks could be shifted copies of each other.
    first = _mixed(_U(_mixed(_U(seed)) + _U(number)))
    second = _mixed(_U(_mixed(_U(number + 1)) ^ _U(seed)))
    threshold, kept = _U(rate * 2**32), np.float32(1 / (1 - rate))
    for at in range(job * _BAND, min((job + 1) * _BAND, size)):
        draw = _mixed(_U(_mixed(_U(_U(at) + first)) ^ second))
        mask[at] = kept if draw >= threshold else np.float32(0)


_fill = Kernel(_fill_mask, _mixed)
