"""The type and range of some images' values, and whether other images are on the same scale."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

ValueType = Literal["8-bit", "16-bit", "integers", "floats"]
PIXEL_WHITES: dict[ValueType, int] = {"8-bit": 255, "16-bit": 65535}
"""The types whose largest value is white. Values of the others may mean anything."""

FEW_UNITS = 16
"""Scaled and standardised values stay below this, and raw pixels do not."""

_FAINT = 1 / 8
_FAR = 100
_OVERSHOOT = 0.05  # resizing takes floats a little beyond black and white


@dataclass(frozen=True)
class Scale:
    """By default, that of ordinary image files, whose range is not measured."""

    type: ValueType = "8-bit"
    white: float = 255
    """The value that stands for 1."""
    floor: float | None = 0
    """The smallest value, divided by `white`. The first release did not record it."""
    peak: float = 1
    """The largest value, divided by `white`."""
    prepared: bool = False
    """Whether these are the user's own floats, which are passed on as they are."""
    whole: bool = False
    """Whether all the values are known to be whole numbers."""

    def __str__(self) -> str:
        values = f"{self.type} values" if self.type in PIXEL_WHITES else self.type
        return f"{values} {'up' if self.floor is None else f'from {self.lowest:g}'} to {self.highest:g}"

    @property
    def lowest(self) -> float:
        return (self.floor or 0) * self.white

    @property
    def highest(self) -> float:
        return self.peak * self.white

    @property
    def is_bounded(self) -> bool:
        """Whether the values lie between black and white, as opposed to being measurements or standardised."""
        return (self.floor or 0) >= -_OVERSHOOT and self.peak <= 1 + _OVERSHOOT

    @property
    def is_standardised(self) -> bool:
        """Whether these are the user's own floats, a few units to either side of zero, as `Normalize` leaves them."""
        return self.prepared and (self.floor or 0) < -_OVERSHOOT and max(self.highest, -self.lowest) < FEW_UNITS

    @property
    def is_faint(self) -> bool:
        """Whether the values use little of their range, as those of a 12-bit camera do in 16-bit files."""
        return self.type != "8-bit" and self.peak - (self.floor or 0) < _FAINT

    @property
    def is_ordinary(self) -> bool:
        """Whether the values span black to white, as those of photos do."""
        return self.is_bounded and not self.is_faint

    def with_white(self, white: float) -> "Scale":
        """The same values, to be divided by another number."""
        if white == self.white:
            return self
        return replace(self, white=white, floor=self.lowest / white, peak=self.highest / white)

    def white_for(self, other: "Scale") -> float:
        """What to divide other values by to bring them nearest to this scale. `matches` says if that is near enough."""
        if not self.is_bounded:
            return self.white
        if other.type == "floats":
            whites = [self.white if other.highest > 1 else 1, self.white, other.white, 1]
        elif other.type == self.type:
            whites = [self.white]
        elif other.type == "integers":
            whites = [self.white, other.white]
        else:
            whites = [other.white] if self.type in PIXEL_WHITES else [other.white, self.white]
        return min(filter(lambda white: self.matches(other.with_white(white)), whites), default=whites[0])

    def matches(self, other: "Scale") -> bool:
        """Whether other values lie in much the same range."""
        if self.is_bounded and other.type != self.type and not other.is_bounded:
            return False
        return self._covers(other) and not 0 < self._share_of(other) < _FAINT

    def tolerates(self, other: "Scale") -> bool:
        """Whether values that do not match may yet be on this scale, as a dark picture or an outlier is."""
        is_near, is_covered = 1 / _FAR < self._share_of(other) < _FAR, self._covers(other)
        if other.type == self.type:
            return is_near or (is_covered and other.type != "floats")
        return is_near and is_covered and other.type not in PIXEL_WHITES

    def _covers(self, other: "Scale") -> bool:
        if other.type == "8-bit" and not self.is_bounded and (self.lowest < 0 or self.highest > 2 * 255):
            return False  # bytes lie within a wide range of measurements without being any
        floor = -self.peak if self.floor is None else 0 if self.type == "8-bit" else self.floor
        margin = (self.peak - floor) / 2
        return floor - margin <= (other.floor or 0) and other.peak <= self.peak + margin

    def _share_of(self, other: "Scale") -> float:
        own, theirs = (max(scale.peak, -(scale.floor or 0)) for scale in (self, other))
        return theirs / own if own else 1


def type_of(dtype: np.dtype) -> ValueType:
    if dtype.kind in "bf":
        return "floats"
    return "integers" if dtype.kind == "i" or dtype.itemsize > 2 else "8-bit" if dtype.itemsize == 1 else "16-bit"


def white_of(dtype: np.dtype) -> int:
    """For arrays. Integers of a wider type are mostly bytes that were read into it."""
    return 1 if dtype.kind in "bf" else PIXEL_WHITES.get(type_of(dtype), 255)


def extremes_of(values: np.ndarray) -> np.ndarray:
    """The smallest and the largest of the finite values, and 1 if all are whole numbers."""
    if values.dtype.kind != "f":
        return np.array([values.min(), values.max(), True], np.float64)
    if not (finite := values[np.isfinite(values)]).size:
        return np.array([0.0, 0.0, True])
    return np.array([finite.min(), finite.max(), np.array_equal(finite, np.rint(finite))], np.float64)


def scale_of(dtype: np.dtype, extremes: Iterable[np.ndarray], *, prepared: bool = False) -> Scale:
    """The scale of arrays of this type, from `extremes_of` each part of them."""
    parts, kind, white = np.array(list(extremes)), type_of(dtype), white_of(dtype)
    lowest, highest = float(parts[:, 0].min()), max(0.0, float(parts[:, 1].max()))
    return Scale(kind, white, lowest / white, highest / white, prepared and kind == "floats", bool(parts[:, 2].all()))
