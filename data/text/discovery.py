"""Which text files are which split, and their tokens."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from data.files.archives import contents_of, is_archive
from data.files.cache import shown
from data.files.listing import walk, without_gzipped_twins
from data.files.text import read_lines
from data.labels import abridged
from data.splits import choose_split, cut_size, group_by_split, in_split_order, split_mentioned
from data.text.corpus import Text, Unit
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

Files = Mapping[str, Sequence[Path]]
"""The files of each split."""

_NOTES = re.compile(r"(readme|licen[cs]e|copying)(\.\w+)?", re.IGNORECASE)


def find_corpus(
    source: str | None, train_dir: str | None = None, test_dir: str | None = None, val_dir: str | None = None
) -> Files:
    """Each `*_dir` supplies or replaces a split of `source`."""
    if not (source or train_dir):
        raise InputError("A language model needs text: give a file or a folder by --data.")
    files = dict(_by_split(source)) if source else {}
    for split, place in ("train", train_dir), ("val", val_dir), ("test", test_dir):
        if place:
            files[split] = find_split(place, split)
    if "train" not in files:
        raise InputError(f"{source} has no training split (found: {', '.join(files)}). Give --train-dir.")
    return in_split_order(files)


def find_split(place: str, split: str) -> Sequence[Path]:
    return choose_split(_by_split(place), split, place)


def read_corpus(files: Files, unit: Unit, val_fraction: float) -> dict[str, Text]:
    """Without validation files, the end of the training text takes their place."""
    texts = {split: Text.of(itertools.chain.from_iterable(map(_lines, paths)), unit) for split, paths in files.items()}
    for split, text in texts.items():
        if not len(text):
            raise InputError(f"There is no text in {_named(files[split])}. Give a {split} file that has some.")
    if "train" in texts and "val" not in texts and (count := cut_size(val_fraction, len(texts["train"]))):
        texts["train"], texts["val"] = texts["train"].cut(max(len(texts["train"]) - count, 1))
    return in_split_order(texts)


def describe(files: Files) -> str:
    return "; ".join(f"{split}: {_named(paths)}" for split, paths in files.items())


def _named(paths: Sequence[Path]) -> str:
    return abridged([shown(path) for path in paths])


def _lines(path: Path) -> list[str]:
    """Blank lines are tokens within a text, but not before or after it."""
    lines = read_lines(path)
    written = [number for number, line in enumerate(lines) if line.strip()]
    return lines[written[0] : written[-1] + 1] if written else []


def _by_split(place: str) -> Files:
    path = Path(place).expanduser()
    if not path.exists():
        raise InputError(f"The text '{place}' does not exist. Check the path.")
    if path.is_file() and not is_archive(path.name):
        return {"train": [path]}
    folder = contents_of(path)
    names = [Path(name) for name in without_gzipped_twins(list(walk(folder))) if not _NOTES.fullmatch(Path(name).name)]
    if not names:
        raise InputError(f"{place} holds no text file. Check the path.")
    groups = group_by_split(names, lambda name: next(filter(None, map(split_mentioned, name.parts)), None))
    if "train" not in groups and None in groups:
        groups["train"] = groups.pop(None)
    elif others := groups.get(None):
        log.warning("Leaving out %s in %s: not named for a split", abridged(list(map(str, others))), place)
    for split, group in groups.items():
        _check_unambiguous(place, split, group)
    return {split: [folder / name for name in group] for split, group in groups.items() if split}


def _check_unambiguous(place: str, split: str | None, names: list[Path]) -> None:
    """Files that are each named for a split belong together only as numbered parts."""
    own = [name for name in names if not any(map(split_mentioned, name.parent.parts)) and split_mentioned(name.name)]
    if len({re.sub(r"\d+", "", str(name)) for name in own}) > 1:
        raise InputError(
            f"In {place}, each of {abridged(list(map(str, own)))} could be the {split} split. "
            f"Keep one, or move those that belong together into a folder named {split}."
        )
