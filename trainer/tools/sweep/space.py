"""A sweep's file: the settings to try, each with a list of choices or a range."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError
from trainer.base.settings import build, plain, setting
from trainer.base.yaml_text import parse_yaml
from trainer.config.keys import MAPPINGS, flatten
from trainer.config.schema import SECTIONS, SETTINGS
from trainer.config.yaml_files import anchored, read_text
from trainer.report.text import setting_text

Settings = dict[str, Any]
"""One trial's values, by the names that the sweep's file uses."""

_FORMS = "a list of choices, such as [0.1, 0.2], or a range, such as {low: 0.1, high: 0.2}"


@dataclass(frozen=True)
class Choices:
    values: list[Any]

    @property
    def extremes(self) -> list[Any]:
        return self.values


@dataclass(frozen=True)
class Range:
    """Both ends are included. If they are of type int, so is every value."""

    low: float = setting()
    high: float = setting()
    log: bool = False
    step: float | None = setting(None, above=0)

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def extremes(self) -> list[Any]:
        return [self.low, self.high]

    @property
    def values(self) -> Sequence[float] | None:
        """All of them, unless they are too many to list."""
        step = self.step or (1 if self.is_whole else None)
        if step is None or (count := round((self.high - self.low) / step) + 1) > 10_000:
            return None
        return [self.rounded(self.low + index * step) for index in range(count)]

    def rounded(self, value: float) -> float:
        """Short enough to read and to type, however narrow the range is."""
        if self.is_whole:
            return round(value)
        digits = 12 if self.step else 4 + int(math.log10(max(abs(self.high) / (self.high - self.low), 1)))
        return min(max(float(f"{round(value, 12) if self.step else value:.{digits}g}"), self.low), self.high)


Space = dict[str, Choices | Range]


def read_space(path: Path) -> Space:
    try:
        written = parse_yaml(read_text(path))
        if not written or not isinstance(written, dict):
            raise InputError(f"it must hold lines of 'setting: values', where the values are {_FORMS}.")
        space: Space = {}
        for name, values in _entries(written):
            if twin := next((other for other in space if full_key(other) == full_key(name)), None):
                raise InputError(f"{twin} and {name} are the same setting: keep one.")
            space[name] = _dimension(name, values, path.parent)
        if not space:
            raise InputError("it names no setting.")
    except OSError as error:
        raise InputError(f"Cannot read the sweep's file {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return space


def saved_space(space: Space) -> dict[str, Any]:
    return {name: values.values if isinstance(values, Choices) else asdict(values) for name, values in space.items()}


def restored_space(saved: Mapping[str, Any]) -> Space:
    return {name: Choices(values) if isinstance(values, list) else Range(**values) for name, values in saved.items()}


def setting_key(name: str) -> str:
    """`optimizer.lr` for `lr`, and `network.args` for `network.args.dropout`."""
    return next(iter(flatten({name: True})))


def full_key(name: str) -> str:
    """`optimizer.lr` for `lr`, while `network.args.dropout` stays whole."""
    key, value = next(iter(flatten({name: True}).items()))
    return f"{key}.{next(iter(value))}" if isinstance(value, dict) else key


def describe_settings(settings: Settings) -> str:
    return ", ".join(f"{name}={setting_text(value)}" for name, value in settings.items())


def describe_values(values: Choices | Range) -> str:
    if isinstance(values, Choices):
        return ", ".join(map(setting_text, values.values))
    kind = "whole numbers from " if values.is_whole else ""
    spacing = ", on a log scale" if values.log else f", in steps of {values.step:g}" if values.step else ""
    return f"{kind}{values.low:.10g} to {values.high:.10g}{spacing}"


def _entries(written: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Sections may be nested, as they are in a config file."""
    for word, values in written.items():
        name = f"{prefix}{word}"
        is_section = name.replace("-", "_") in (*SECTIONS, *MAPPINGS)
        if is_section and isinstance(values, dict) and not {"low", "high"} <= values.keys():
            yield from _entries(values, f"{name}.")
        else:
            yield name, values


def _dimension(name: str, values: Any, folder: Path) -> Choices | Range:
    if isinstance(values, dict):
        return _range(name, values)
    if not isinstance(values, list) or not values:
        raise InputError(f"{name} must be {_FORMS}, not {values!r}. Give a fixed value as a flag, or in --config.")
    choices = [_converted(name, value, folder) for value in values]
    for index, choice in enumerate(choices):
        if choice in choices[:index]:
            raise InputError(f"{name} lists {setting_text(choice)} twice.")
    return Choices(choices)


def _converted(name: str, value: Any, folder: Path = Path()) -> Any:
    """`value` as the setting takes it, with a path found from `folder`."""
    key = setting_key(name)
    if key != full_key(name):
        return next(iter(SETTINGS[key].convert(flatten({name: value})[key]).values()))
    return plain(SETTINGS[key].convert(anchored(key, value, folder)))


def _range(name: str, written: dict[str, Any]) -> Range:
    span = build(Range, written, name)
    if span.low >= span.high:
        raise InputError(f"{name}: low ({span.low:g}) must be below high ({span.high:g}).")
    if span.log and span.low <= 0:
        raise InputError(f"{name}: with log, low must be above 0.")
    if span.log and span.step:
        raise InputError(f"{name}: give log or step, not both.")
    if span.step and not math.isclose(steps := (span.high - span.low) / span.step, round(steps)):
        raise InputError(f"{name}: steps of {span.step:g} do not lead from {span.low:g} to {span.high:g}.")
    if not _takes_whole_numbers(name, written):
        return span
    if span.step and not span.step.is_integer():
        raise InputError(f"{name} takes whole numbers, so its step cannot be {span.step:g}.")
    return replace(span, low=int(span.low), high=int(span.high), step=span.step and int(span.step))


def _takes_whole_numbers(name: str, written: dict[str, Any]) -> bool:
    """The setting's type decides. A free-form argument has none, so there it is how the range is written."""
    ends = [_converted(name, written[end]) for end in ("low", "high")]
    if setting_key(name) != full_key(name):
        is_whole = all(isinstance(number, int) for number in (*ends, written.get("step") or 1))
        if is_whole and ends == [0, 1]:
            raise InputError(f"{name}: write {{low: 0.0, high: 1.0}} for fractions, or [0, 1] for those two values.")
        return is_whole
    number = ends[0][0] if isinstance(ends[0], list) else ends[0]
    if type(number) not in (int, float):
        raise InputError(f"{name} is not a number, so it takes a list of choices and not a range.")
    return isinstance(number, int)
