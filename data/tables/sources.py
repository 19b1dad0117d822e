"""From what the user named to splits of encoded rows."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from data.files.listing import checksum_of
from data.labels import LabelKind, abridged
from data.splits import SPLITS, choose_split, cut_size, split_called, stratified_cut
from data.tables.discovery import table_files
from data.tables.options import TableOptions
from data.tables.preprocessing import Preprocessing
from data.tables.reading import read_table
from data.tables.table import Problems, Table, raise_first
from data.tables.targets import Targets, labelled_rows, tagged_rows
from data.tables.text_folders import TextFiles, read_texts
from data.tables.tfrecords import stream_records
from data.tables.values import table_of_values
from data.tfrecords.shards import Shards
from trainer.base.errors import InputError
from trainer.base.seeding import generator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    inputs: sparse.csr_matrix
    targets: np.ndarray
    """Class numbers, marks of tags, or (rows, labels) in the labels' own units."""
    names: np.ndarray
    """Each row's file or id, or else its line number."""

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, rows: np.ndarray) -> "Split":
        return Split(self.inputs[rows], self.targets[rows], self.names[rows])

    def fingerprint(self) -> str:
        arrays = self.inputs.data, self.inputs.indices, self.inputs.indptr.astype(np.int64), self.targets
        return checksum_of(np.ascontiguousarray(array).data for array in arrays)


@dataclass
class Sources:
    """Reads the table of each split, from a file or from the caller's own values."""

    places: dict[str, Any]
    options: TableOptions
    test_is_named: bool = False
    skipped_rows: int = 0
    _tables: dict[str, Table] = field(default_factory=dict)

    @classmethod
    def of(
        cls, source: Any, train_dir: str | None, test_dir: str | None, options: TableOptions, val_dir: str | None = None
    ) -> "Sources":
        """Each `*_dir` supplies or replaces a split."""
        places: dict[str, Any] = {}
        if isinstance(source, str | Path):
            places = table_files(Path(source).expanduser())
        elif isinstance(source, Mapping) and all(split_called(str(name)) for name in source):
            places = {str(split_called(name)): values for name, values in source.items()}
        elif source is not None:
            places = {"train": source}
        for split, given in ("train", train_dir), ("val", val_dir), ("test", test_dir):
            if given:
                places[split] = choose_split(table_files(Path(given).expanduser()), split, given)
        return cls(places, options, test_is_named=bool(test_dir))

    def table(self, split: str, expected: Collection[str] = ()) -> Table:
        if split not in self.places:
            raise InputError(f"There is no table for the {split} split. Name one with --data or --{split}-dir.")
        if split not in self._tables:
            if isinstance(place := self.places[split], Path):
                self._tables[split] = read_table(place, self.options, expected)
            elif isinstance(place, Shards):
                self._tables[split] = next(stream_records(place, self.options, None))
            elif isinstance(place, TextFiles):
                self._tables[split], skipped = read_texts(place, self.options)
                self.skipped_rows += skipped
            else:
                self._tables[split] = table_of_values(place, self.options, f"the {split} data")
        return self._tables[split]

    def labelled(self, table: Table, labels: Sequence[str], kind: LabelKind | None = None) -> Table:
        """Leave out the rows that lack a label, and count them."""
        known_rows = tagged_rows if kind == "tags" else labelled_rows
        rows = known_rows(table, [table.require(name, "--label") for name in labels])
        if not len(rows):
            raise InputError(f"No row of {table.origin.place} has a value for {', '.join(labels)}. Check --label.")
        if len(rows) == len(table):
            return table
        lines = list(map(str, np.delete(table.files() or table.lines, rows).tolist()))
        log.warning(
            "%s: leaving out %d rows without a label, on %s %s",
            *(table.origin.place, len(lines), table.origin.unit, abridged(lines)),
        )
        self.skipped_rows += len(lines)
        return table.select(rows)

    def has_labels(self, split: str, train: Table, labels: Sequence[str], kind: LabelKind) -> bool:
        """Whether there is a file for `split`, and not one to be predicted, as a competition's test.csv is."""
        if split not in self.places:
            return False
        table = self.table(split, train.names)
        if split != "test" or self.test_is_named:
            return True
        if table.origin.holds_texts:
            has_them = bool(table.origin.labels)
        elif table.origin.has_header:
            found = list(filter(None, map(table.find, labels)))
            filled = (
                [labelled_rows(table, [name]) for name in found] if kind == "tags" else [labelled_rows(table, found)]
            )
            has_them = len(found) == len(labels) and any(map(len, filled))
        else:
            has_them = len(table.names) != len(train.names) - len(labels)
        if not has_them:
            log.info("%s has no labels, so it is not the test split. --predict takes it.", table.origin.place)
        return has_them

    def split(self, split: str, preprocessing: Preprocessing, targets: Targets) -> Split:
        table = preprocessing.named(self.table(split, preprocessing.columns))
        return encoded(self.labelled(table, preprocessing.labels, targets.kind), preprocessing, targets)


def cut_rows(strata: np.ndarray, fractions: Mapping[str, float], seed: int) -> dict[str, np.ndarray]:
    """The rows of each split. The test rows are cut first, so they do not depend on the share for validation."""
    rows = {"train": np.arange(len(strata))}
    for split in filter(fractions.get, reversed(SPLITS)):
        train = rows["train"]
        count = cut_size(fractions[split], len(train))
        kept, cut = stratified_cut(strata[train], count, generator(seed, f"{split} rows"))
        if len(cut):
            log.info("Cut %d of %d rows for the %s split", len(cut), len(train), split)
            rows |= {"train": train[kept], split: train[cut]}
    return rows


def encoded(table: Table, preprocessing: Preprocessing, targets: Targets) -> Split:
    """Encode a table's inputs and labels. A faulty or unlabelled row is an error."""
    problems, labels = Problems(), [table.require(name, "--label") for name in preprocessing.labels]
    inputs = preprocessing.inputs.encode(table, problems)
    raise_first(problems)
    values = targets.of(table, labels, preprocessing.units)
    names = table.files() or (table.cells(name) if (name := preprocessing.id_in(table)) else None)
    return Split(inputs, values, table.lines if names is None else np.array(names, object))
