"""Typed settings: one declaration gives a value its default, range, help text and flag."""

import dataclasses
import functools
import math
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from trainer.base.errors import InputError, unknown_name

T = TypeVar("T")

_BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
_KINDS = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}
_EPOCHS = re.compile(r"(\d+(?:\.\d+)?) *(?:epochs?|ep)")

Duration = int | str
"""A number of steps, or text such as "5 epochs"."""


@dataclass(frozen=True)
class Spec:
    help: str = ""
    flag: str | None = None
    metavar: str | None = None
    bare: str | None = None  # the value of the flag when none follows it
    repeatable: bool = False  # whether the values of a repeated flag add up
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    check: Callable[[Any], Any] | None = None  # raises ValueError, or returns the value to keep
    may_change: bool = False  # on resume
    is_path: bool = False
    shapes_inputs: bool = False  # weights mean something else under another value
    earlier: Any = None  # the value in runs saved before this setting existed, or a function of their settings
    feature: str | None = None  # if set, only the tasks whose spec lists this feature use the setting


def setting(default: Any = dataclasses.MISSING, help: str = "", **spec: Any) -> Any:
    """A dataclass field with a `Spec`. A class as `default` is called to make each default."""
    metadata = {"spec": Spec(help, **spec)}
    if isinstance(default, type):
        return dataclasses.field(default_factory=default, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def spec_of(field: dataclasses.Field) -> Spec:
    return field.metadata.get("spec", Spec())


@functools.cache
def field_types(cls: type) -> dict[str, Any]:
    """The type of each value that the dataclass `cls` takes as a setting."""
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init and field.compare}


def build(cls: type[T], values: Any, where: str) -> T:
    """The dataclass `cls` from plain `values`, each converted and checked. `where` names it in errors."""
    if isinstance(values, cls):
        values = plain(values)
    if not isinstance(values, Mapping):
        raise InputError(f"{where} must be a mapping of settings, not {values!r}.")
    kinds = field_types(cls)  # type: ignore[arg-type]
    for name in values:
        if name not in kinds:
            raise unknown_name(f"{where} setting", name, kinds)
    converted = {}
    for field in dataclasses.fields(cls):  # type: ignore[arg-type]
        if field.name in values:
            converted[field.name] = convert_field(field, kinds[field.name], values[field.name], f"{where}.{field.name}")
        elif field.init and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{where} needs a value for '{field.name}'. It takes: {', '.join(kinds)}.")
    return cls(**converted)


def convert_field(field: dataclasses.Field, kind: Any, value: Any, where: str) -> Any:
    spec = spec_of(field)
    if spec.bare and str(value).lower() in ("true", "false"):
        value = spec.bare if _BOOLEANS[str(value).lower()] else None
    value = _convert(kind, value, where)
    for item in value if isinstance(value, tuple) else [value]:
        if isinstance(item, int | float):
            _check_range(spec, item, where)
    if spec.check is None or value is None:
        return value
    try:
        return spec.check(value)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error


def convert_value(kind: Any, value: Any, where: str) -> Any:
    """For a value that is no field of a section."""
    return _convert(kind, value, where)


def plain(value: Any) -> Any:
    """Settings as the dictionaries, lists and scalars that YAML and JSON hold."""
    if dataclasses.is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in field_types(type(value))}  # type: ignore[arg-type]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def duration(value: Duration) -> Duration:
    """The `check` of a `Duration` setting."""
    if isinstance(value, str) and not _EPOCHS.fullmatch(value):
        raise ValueError(f"'{value}' is neither a number of steps nor a number of epochs such as '5 epochs'.")
    return value


def in_steps(value: Any, steps_per_epoch: int) -> Any:
    """`value` with every duration in epochs, however deeply nested, turned into steps."""
    if isinstance(value, Mapping):
        return {key: in_steps(item, steps_per_epoch) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [in_steps(item, steps_per_epoch) for item in value]
    if isinstance(value, str) and (match := _EPOCHS.fullmatch(value)):
        epochs = float(match[1])
        return max(round(epochs * steps_per_epoch), 1) if epochs else 0
    return value


def two_sides(size: tuple[int, ...]) -> tuple[int, ...]:
    if len(size) > 2:
        raise ValueError("give one side, or HEIGHT,WIDTH.")
    return size * 2 if len(size) == 1 else size


def regex(pattern: str) -> str:
    """The `check` of a setting that holds a regular expression."""
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression ({error}).") from error
    return pattern


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _convert_union(arguments, value, where)
    if origin is Literal:
        if value not in arguments:
            raise unknown_name(f"{where} value", value, arguments)
        return value
    if origin is tuple:
        return _convert_tuple(arguments, value, where)
    if origin is dict:
        if not isinstance(value, Mapping | None):
            raise InputError(f"{where} must be a mapping such as {{name: value}}, not {value!r}.")
        return {str(key): _convert(arguments[1], item, f"{where}.{key}") for key, item in (value or {}).items()}
    if dataclasses.is_dataclass(kind):
        return build(typing.cast(type, kind), value, where)
    if kind is Any:
        return _json_value(value, where)
    try:
        return _convert_scalar(kind, value)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{where} must be {_KINDS[kind]}, not {value!r}.") from None


def _convert_union(kinds: tuple[Any, ...], value: Any, where: str) -> Any:
    if type(None) in kinds and (value is None or (value in ("none", "None", "null") and str not in kinds)):
        return None
    *others, last = [kind for kind in kinds if kind is not type(None)]
    for kind in others:
        try:
            return _convert(kind, value, where)
        except InputError:
            continue
    return _convert(last, value, where)


def _convert_tuple(kinds: tuple[Any, ...], value: Any, where: str) -> tuple[Any, ...]:
    if isinstance(value, str):
        value = [] if value == "none" else [item.strip() for item in value.strip("[]()").split(",") if item.strip()]
    elif not isinstance(value, list | tuple):
        value = [] if value is None else [value]
    if kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(value)
    if len(kinds) != len(value):
        raise InputError(f"{where} must hold {len(kinds)} values, not {value!r}.")
    return tuple(_convert(kind, item, where) for kind, item in zip(kinds, value, strict=True))


def _convert_scalar(kind: type, value: Any) -> Any:
    if kind is bool:
        return _BOOLEANS[str(value).lower()]
    if isinstance(value, bool | Mapping | list | tuple | None):
        raise TypeError
    if kind is str:
        return str(value)
    number = float(value)
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise ValueError
    return int(value) if kind is int and str(value).isdigit() else kind(number)


def _json_value(value: Any, where: str) -> Any:
    """Free-form arguments are saved with the run, so they must survive YAML and JSON unchanged."""
    if isinstance(value, Mapping):
        return {str(key): _json_value(item, where) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item, where) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if not isinstance(value, bool | int | float | str | None):
        raise InputError(f"{where} must be a number, text, a list or a mapping, not {value!r}.")
    return value


def _check_range(spec: Spec, value: float, where: str) -> None:
    bounds = [
        ("at least", spec.least, spec.least is None or value >= spec.least),
        ("above", spec.above, spec.above is None or value > spec.above),
        ("at most", spec.most, spec.most is None or value <= spec.most),
        ("below", spec.below, spec.below is None or value < spec.below),
    ]
    if not all(holds for _, _, holds in bounds):
        valid = " and ".join(f"{words} {bound}" for words, bound, _ in bounds if bound is not None)
        raise InputError(f"{where} must be {valid}, not {value}.")
