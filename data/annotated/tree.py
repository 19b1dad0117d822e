"""The files of an annotated data set, and which of its pictures an annotation means."""

import logging
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from data.files.archives import contents_of, is_archive, unpacked
from data.files.cache import shown
from data.files.listing import composed, walk
from data.images.decoding import is_image_name
from data.labels import abridged
from data.splits import group_by_split, split_called, split_mentioned, words_of
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

PICTURE_WORDS = frozenset({"images", "image", "imgs", "img", "jpegimages", "pictures", "photos"})
_SET_APART = re.compile(r"ann(o|otation)?s?|labels?|jsons?|csvs?|lists?|splits?", re.IGNORECASE)
_TEST_DEV = re.compile(r"(?<=test)[-_ ]?dev(?![a-z])", re.IGNORECASE)  # a test split, in COCO and VisDrone
_MASK_WORDS = frozenset({"masks", "mask", "segmentation", "panoptic", "pixelmaps", "trimaps"})
_MASK_KINDS = frozenset({"class", "object", "instance", "semantic", "stuff", "aug", "gt", "png"})


class Tree:
    """What --data names: a folder, an archive, or one file of annotations with the folder round it.

    A file's name is its path from the root. In a folder of archives, each archive counts as a subfolder.
    """

    def __init__(self, source: Path) -> None:
        if not source.exists():
            raise InputError(f"{source} does not exist. Check the path.")
        self.source = source = Path(os.path.abspath(source))  # noqa: PTH100 (a link must keep its name)
        self.is_one_file = not (source.is_dir() or is_archive(source.name))
        if self.is_one_file:
            self.root = source.parent.parent if _SET_APART.fullmatch(source.parent.name) else source.parent
        else:
            self.root = contents_of(source)
        self._unpacked: dict[str, Path] = {}

    def __str__(self) -> str:
        return shown(self.source)

    @cached_property
    def names(self) -> list[str]:
        """Of all the files."""
        names = list(walk(self.root))
        if self.is_one_file or any(map(is_image_name, names)):
            return names
        self._unpacked = {name: unpacked(self.root / name) for name in names if is_archive(name) and "/" not in name}
        return names + [f"{archive}/{name}" for archive, folder in self._unpacked.items() for name in walk(folder)]

    def named(self, *suffixes: str) -> list[str]:
        """The files with these endings that may hold annotations. A file that was given is the only one."""
        names = [self.source.relative_to(self.root).as_posix()] if self.is_one_file else self.names
        return [name for name in names if name.lower().removesuffix(".gz").endswith(suffixes)]

    def path(self, name: str) -> str:
        archive, _, rest = name.partition("/")
        return f"{self._unpacked[archive]}/{rest}" if rest and archive in self._unpacked else f"{self.root}/{name}"

    def shown(self, name: str) -> str:
        return shown(self.path(name))

    def key(self, purpose: str) -> Path:
        """What tells one of this data's entries in the cache from its others."""
        return Path(f"{self.source}:{purpose}")

    def by_split(self, names: Iterable[str], *, by_file_name: bool) -> dict[str, list[str]]:
        """Files by the split that their folders speak of, or also their own names. The rest are for training."""
        groups = group_by_split(names, lambda name: split_of(name if by_file_name else posixpath.dirname(name)))
        splits = {split: group for split, group in groups.items() if split}
        if None in groups and splits.setdefault("train", groups[None]) is not groups[None]:
            log.warning("Leaving out %s in %s: not among its splits", abridged(groups[None], 4), self)
        return splits

    def one_by_split(self, names: Iterable[str]) -> dict[str, str]:
        """The file of each split. Among several, one with a plain name such as train.csv counts."""
        chosen = {}
        for split, own in self.by_split(names, by_file_name=True).items():
            if len(plain := list(filter(_is_plain, own)) or own) > 1:
                raise InputError(
                    f"In {self}, each of {abridged(plain)} could be the {split} split. "
                    "Keep one, or choose with --train-dir, --val-dir and --test-dir."
                )
            chosen[split] = plain[0]
        return chosen

    @cached_property
    def pictures(self) -> list[str]:
        return [name for name in self.names if is_image_name(name)]

    def pictures_named(self, written: Sequence[str], annotation: str, split: str | None = None) -> list[str]:
        """The paths of the pictures that the file `annotation` names. One that is absent gets a path that is too.

        People move their data, so a path that leads nowhere is still matched by its end.
        """
        folder, split = posixpath.dirname(self.path(annotation)), split or split_of(annotation)
        names = [posixpath.normpath(name.strip().replace("\\", "/")) for name in written]
        paths = [posixpath.normpath(posixpath.join(folder, name)) for name in names]
        claims: dict[str, list[int]] = {}
        for row, (name, path) in enumerate(zip(names, paths, strict=True)):
            if os.path.isfile(path):  # noqa: PTH113 (Path is slow, and raises on long names)
                claims.setdefault(path, []).append(row)
            elif found := self.match(name, annotation, split):
                claims.setdefault(self.path(found), []).append(row)
        for path, rows in claims.items():
            if len(rows) > 1:  # where b/1.jpg is missing, a/1.jpg must not stand in for it
                fits = [_shared_start(names[row].split("/")[::-1], path.split("/")[::-1]) for row in rows]
                rows = [row for row, fit in zip(rows, fits, strict=True) if fit == max(fits)]
                if len({posixpath.dirname(names[row]) for row in rows}) > 1:
                    raise InputError(
                        f"In {self.shown(annotation)}, each of {abridged([names[row] for row in rows], 4)} could be "
                        f"{shown(path)}. Correct the paths, or put the pictures in those folders."
                    )
            for row in rows:
                paths[row] = path
        return paths

    def match(self, written: str, annotation: str, split: str | None) -> str | None:
        """The name of the picture with this stem that agrees best with the path as written and with the annotation."""
        folder, _, file = written.rpartition("/")
        near, ranks = posixpath.dirname(annotation), {}
        for name in self._by_stem.get(_folded(stem_of(file) if is_image_name(file) else file), ()):
            own_folder, _, own_file = name.rpartition("/")
            if own_folder != near and own_file != file and is_mask(name):
                continue
            if rank := _rank(own_folder, folder, near, split, split in self._splits_with_pictures):
                ranks[name] = (*rank, own_file == file, stem_of(own_file) == file, _folded(own_file) == _folded(file))
        highest = max(ranks.values(), default=None)
        if len(best := [name for name, rank in ranks.items() if rank == highest]) > 1:
            raise InputError(
                f"{self.shown(annotation)} could describe {' or '.join(best[:3])}. "
                "Keep one of these pictures, or put each beside its annotation."
            )
        return best[0] if best else None

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        return group_by_split(self.pictures, lambda name: _folded(stem_of(name)))

    @cached_property
    def _splits_with_pictures(self) -> set[str | None]:
        return {split_of(posixpath.dirname(name)) for name in self.pictures} - {None}


def stem_of(name: str) -> str:
    return posixpath.splitext(name.rpartition("/")[2])[0]


def is_mask(name: str) -> bool:
    """Whether a picture's type and folder mark it as the annotation of another."""
    if not name.lower().endswith(".png"):
        return False
    for folder in reversed(name.split("/")[:-1]):
        if (words := {word for word in words_of(folder) if not split_called(word)}) & (PICTURE_WORDS | _MASK_WORDS):
            return words <= _MASK_WORDS | _MASK_KINDS  # "with_mask" holds pictures of faces
    return False


@lru_cache(maxsize=4096)
def split_of(name: str) -> str | None:
    """The split that the last part of a path speaks of, among those that speak of one."""
    return next(filter(None, map(split_mentioned, reversed(_TEST_DEV.sub("", name).split("/")))), None)


def _is_plain(name: str) -> bool:
    return all(word == "instances" or split_called(word) for word in words_of(stem_of(name)))


def _folded(name: str) -> str:
    return composed(name).casefold()


@lru_cache(maxsize=4096)
def _rank(folder: str, written: str, near: str, split: str | None, split_has_pictures: bool) -> tuple[int, ...] | None:
    """How likely `folder` is to hold a picture that a file in `near` places in `written`. None if it cannot."""
    parts, near_parts, own_split = folder.split("/"), near.split("/"), split_of(folder)
    as_written = _shared_start(parts[::-1], written.split("/")[::-1]) if written else 0
    # Splits often number their pictures alike, so a missing picture must not be taken from another split.
    if split_has_pictures and own_split not in (split, None) and split_of(written) != own_split:
        return None
    shared = _shared_start(parts, near_parts)
    is_for_pictures = bool(PICTURE_WORDS.intersection(words_of(folder)))
    alike = len(set(parts[shared:]) & set(near_parts[shared:]))
    return as_written, own_split == split, is_for_pictures or folder == near, shared, alike


def _shared_start(first: list[str], second: list[str]) -> int:
    return len(posixpath.commonprefix([first, second]))
