"""Metrics are kept as sums, so that uneven batches and towers count each sample once."""

import copy
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from trainer.base.errors import InputError

log = logging.getLogger(__name__)

Sums = dict[str, Any]
"""Values that add up: numbers, NumPy arrays, Counters, and dictionaries of such. Lists are joined, and so are sets."""

_WIDEST = {"b": np.int64, "i": np.int64, "u": np.int64, "f": np.float64}
_KIND = "$kind"
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, dict, Counter, int, float)}


def add_sums(total: Sums, part: Mapping[str, Any]) -> None:
    """`total` shares nothing with `part` that a later addition would change."""
    for name, value in part.items():
        if name not in total:
            total[name] = _own_copy(value)
        elif isinstance(value, Mapping) and not isinstance(value, Counter):
            add_sums(total[name], value)
        elif hasattr(total[name], "update"):
            total[name].update(value)  # a Counter's `+` would copy it for every batch
        elif isinstance(total[name], list):
            total[name].extend(value)
        else:
            _check_shapes(name, total[name], value)
            total[name] = total[name] + _own_copy(value)


def total_of(parts: Iterable[Mapping[str, Any]]) -> Sums:
    total = Sums()
    for part in parts:
        add_sums(total, part)
    return total


def _own_copy(value: Any) -> Any:
    if isinstance(value, int | float):
        return value
    if hasattr(value, "asnumpy"):
        return _own_copy(value.asnumpy())
    if isinstance(value, np.ndarray | np.generic):  # booleans would not count, and narrow numbers would overflow
        return value.astype(_WIDEST.get(value.dtype.kind, value.dtype))
    if isinstance(value, defaultdict):
        return defaultdict(value.default_factory, total_of([value]))
    if isinstance(value, Mapping) and not isinstance(value, Counter):
        return total_of([value])
    return copy.copy(value)


def _check_shapes(name: str, total: Any, value: Any) -> None:
    before, now = getattr(total, "shape", ()), getattr(value, "shape", ())
    if before and now and before != now:
        raise InputError(
            f"`measure` gave '{name}' the shapes {before} and {now}, which do not add up. "
            "Sum over the rows, or return a list to keep every row's value."
        )


def saved_sums(sums: Sums, warn: bool = True) -> dict[str, Any]:
    """As JSON values, from which `restored_sums` gives back the same types. What only reports must not stop a save."""
    try:
        return {name: _saved(value) for name, value in sums.items()}
    except TypeError as error:
        if warn:
            log.warning("After a resume from here, the first training record will cover fewer steps: %s.", error)
        return {}


def restored_sums(saved: Mapping[str, Any]) -> Sums:
    return {name: _restored(value) for name, value in saved.items()}


def _saved(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in _WIDEST:
        return {_KIND: "array", "items": value.ravel().tolist(), "type": value.dtype.name, "shape": value.shape}
    if isinstance(value, defaultdict) and value.default_factory and value.default_factory in _KINDS.values():
        return _saved(dict(value)) | {"default": value.default_factory.__name__}
    if type(value) not in _KINDS.values():
        raise TypeError(f"a {type(value).__name__} from `measure` cannot be saved")
    return {
        _KIND: type(value).__name__,
        "items": list(map(_saved, value.items() if isinstance(value, dict) else value)),
    }


def _restored(value: Any) -> Any:
    if not isinstance(value, dict) or _KIND not in value:
        return value
    if value[_KIND] == "array":
        return np.array(value["items"], value["type"]).reshape(value["shape"])
    kind, items = _KINDS[value[_KIND]], map(_restored, value["items"])
    if "default" in value:
        return defaultdict(_KINDS[value["default"]], items)
    return kind(dict(items) if issubclass(kind, dict) else items)


def loss_sums(name: str, total: float, weight: float) -> Sums:
    return {f"loss_sum/{name}": total, f"loss_weight/{name}": weight}


def loss_part(sums: Sums) -> Sums:
    return {key: value for key, value in sums.items() if key.startswith(("loss_sum/", "loss_weight/"))}


def loss_metrics(sums: Sums) -> dict[str, float]:
    """`loss`, and where there are several, each as `loss/<name>`."""
    names = sorted(key.removeprefix("loss_sum/") for key in sums if key.startswith("loss_sum/"))
    means = {f"loss/{name}": sums[f"loss_sum/{name}"] / (sums[f"loss_weight/{name}"] or 1) for name in names}
    return {"loss": sum(means.values()), **(means if len(means) > 1 else {})}
