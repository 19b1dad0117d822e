"""Labels as a source gives them, and their mapping onto one class list."""

import csv
import itertools
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from data.files.listing import composed
from data.files.text import read_lines
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

LabelKind = Literal["classes", "tags", "amounts"]
"""A sample has one class, any number of tags, or one or more amounts."""

TASK_FLAGS = {"classes": "--task classification", "tags": "--task multi-label", "amounts": "--task regression"}


@dataclass(frozen=True)
class Labels:
    """Sample `i` has the label `names[codes[i]]`."""

    names: list[str]
    codes: np.ndarray
    numbered: bool = False  # the names are numbers, which may be places in a class list
    declared: bool = False  # the source itself lists these classes, in this order
    titles: tuple[str, ...] = ()  # of numbered labels: the class list that they count along, if the source knows it

    @classmethod
    def from_names(cls, names: Iterable[str]) -> "Labels":
        return cls(*factorised(map(tidy_name, names)))

    @classmethod
    def from_array(cls, values: np.ndarray, place: Callable[[int], str]) -> "Labels":
        """Numbers or strings, shaped (N,) or (N, 1), or one-hot rows. `place` says where a row is."""
        if values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf":
            is_one_hot = ((values == 1).sum(axis=1) == 1) & ((values != 0).sum(axis=1) == 1)
            if not is_one_hot.all():
                raise InputError(f"The label of {place(int(is_one_hot.argmin()))} is not one-hot. Give one class each.")
            values = values.argmax(axis=1)
        if values.size != len(values) or values.dtype.kind not in "biufSU":
            raise InputError(
                f"The label of {place(0)} is {values.dtype} of shape {values.shape[1:]}. Give one number or name each."
            )
        values = values.reshape(-1)
        if values.dtype.kind in "SU":
            return cls.from_names(
                name.decode(errors="replace") if isinstance(name, bytes) else name for name in values.tolist()
            )
        as_floats = values.astype(np.float64)
        is_valid = (as_floats >= 0) & (as_floats < 2.0**53) & (as_floats == np.floor(as_floats))
        if not is_valid.all():
            row = int(is_valid.argmin())
            raise InputError(
                f"The label of {place(row)} is {values[row]}, which is out of range. Use whole numbers from 0 up, "
                f"or {TASK_FLAGS['amounts']} for amounts."
            )
        numbers, codes = np.unique(values.astype(np.int64), return_inverse=True)
        return cls([str(number) for number in numbers], codes, numbered=True)

    def select(self, rows: np.ndarray) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def titled(self, titles: Sequence[str], place: Callable[[int], str]) -> "Labels":
        """Numbered labels with the names that their source declares."""
        return Labels([tidy_name(title) for title in titles], self.by_position(titles, place), declared=True)

    def present(self) -> list[str]:
        return [self.names[code] for code in np.unique(self.codes)]

    def by_position(self, classes: Sequence[str], place: Callable[[int], str]) -> np.ndarray:
        numbers = np.array([int(name) for name in self.names], np.int64)[self.codes]
        if (beyond := np.flatnonzero(numbers >= len(classes))).size:
            raise InputError(
                f"The label of {place(int(beyond[0]))} is {numbers[beyond[0]]}, which is out of range for "
                f"{len(classes)} classes (0 to {len(classes) - 1}). Correct the label or the class list."
            )
        return numbers

    def by_name(self, classes: Sequence[str], place: Callable[[int], str]) -> np.ndarray:
        exact = {tidy_name(name): number for number, name in enumerate(classes)}
        loose = {loose_key(name): number for name, number in exact.items()}
        if len(loose) < len(exact):  # such details tell these classes apart
            loose = {}
        loose = _parts_of_synsets(exact) | loose
        places = [exact.get(name, loose.get(loose_key(name), -1)) for name in self.names]
        numbers = np.array(places, np.int64)[self.codes]
        if (unknown := np.flatnonzero(numbers < 0)).size:
            row = int(unknown[0])
            raise InputError(
                f"{place(row)} has the label '{self.names[self.codes[row]]}', which is not among the training classes "
                f"({abridged(classes)}). Correct or remove it, or start a run whose --classes file lists it."
            )
        return numbers


def _parts_of_synsets(numbers: Mapping[str, int]) -> dict[str, int]:
    """A line of a `synset.txt`, such as "n01440764 tench, Tinca tinca", also goes by its id or by its first name."""
    owners = defaultdict(list)
    for line, number in numbers.items():
        if match := re.match(r"(n\d{8}) ([^,]+)", line):
            for part in match.groups():
                owners[loose_key(part)].append(number)
    return {part: found[0] for part, found in owners.items() if len(found) == 1}


def classes_of(labels: Labels) -> list[str]:
    """The class list that training labels imply."""
    if labels.titles:
        return list(labels.titles)
    if labels.declared:
        return labels.names
    names = sorted(labels.present())
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names):
        names.sort(key=float)
    if labels.numbered and int(names[-1]) - int(names[0]) >= len(names):
        log.warning("The label numbers have gaps; each of the %d is a class: %s", len(names), abridged(names))
    return names


def numbers_are_positions(labels: Iterable[Labels], classes: Sequence[str]) -> bool:
    """Whether numbered labels count along `classes`, as opposed to being names in it."""
    numbers = {name for each in labels if each.numbered for name in each.present()}
    return not (numbers <= set(classes) or all(name.isdecimal() for name in classes))


def read_class_list(path: str | Path) -> list[str]:
    """The names in a file that has one on each line, or all on one line between commas."""
    entries = [
        (number, line) for number, line in enumerate(read_lines(Path(path).expanduser()), 1) if line.strip(" \t,;")
    ]
    if len(entries) == 1:
        entries = [(entries[0][0], cell) for cell in next(csv.reader([entries[0][1]], skipinitialspace=True))]
    line_of: dict[str, int] = {}
    for number, entry in entries:
        name = tidy_name(entry).rstrip(" ,;")
        if len(name) > 1 and name[0] == name[-1] == '"':
            name = tidy_name(name[1:-1].replace('""', '"'))
        if name in line_of:
            raise InputError(f"{path}, line {number} repeats the class '{name}' of line {line_of[name]}. Remove one.")
        if name:
            line_of[name] = number
    if not line_of:
        raise InputError(f"{path} names no classes. Write one class name on each line.")
    return list(line_of)


def factorised(texts: Iterable[str], dtype: type = np.int64) -> tuple[list[str], np.ndarray]:
    """The distinct texts in the order of their first appearance, and each text's place among them."""
    places: dict[str, int] = defaultdict(itertools.count().__next__)
    codes: np.ndarray = np.fromiter(map(places.__getitem__, texts), dtype)
    return list(places), codes


def tidy_name(name: str) -> str:
    """The name without the differences that nobody can see, and as sound text even if it came from a file name."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return " ".join(composed(text).replace("\u200b", "").split())


def loose_key(name: str) -> str:
    """Equal for names that differ in letter width, a final full stop or case. A single letter's case is kept."""
    name = unicodedata.normalize("NFKC", name)
    return name.casefold().rstrip(".") if len(name) > 1 else name


def abridged(names: Sequence[str], limit: int = 12) -> str:
    return ", ".join(names if len(names) <= limit else [*names[: limit - 2], "...", names[-1]])


def first_of_many(problems: Sequence[str], limit: int = 3) -> str:
    return "; ".join([*problems[:limit], *(["..."] if problems[limit:] else [])])
