"""Recognising what a path holds, and which of it is which split."""

import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from data.files.archives import is_archive, unpacked
from data.files.cache import shown
from data.files.listing import list_folder, walk, without_gzipped_twins
from data.images.decoding import is_image_name
from data.images.formats import FORMATS, format_of, holds_pixels
from data.images.formats.base import Labelled, NoLabelsError, Readers
from data.images.formats.folders import classes_in_names, holds_images, read_class_folders, read_labelled_names
from data.images.formats.lists import is_list_name, lists_images
from data.images.formats.tfrecords import record_readers
from data.images.options import ReadOptions
from data.images.stores.image_files import ImageFiles
from data.labels import abridged
from data.splits import choose_split, group_by_split, plainest, split_called, split_mentioned, words_of
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

_MAX_NESTING = 8
_NOT_CLASS_NAMES = {"images", "imgs", "unknown", "unlabeled", "unlabelled"}
_FORMATS = ", ".join(
    ["class folders", "names such as cat.12.jpg", "an archive", "TFRecords", *(each.title for each in FORMATS)]
)


def discover(path: Path, depth: int = 0) -> Readers:
    if depth > _MAX_NESTING:
        raise InputError(
            f"{shown(path)} is nested over {_MAX_NESTING} levels deep. Give the folder that holds the data."
        )
    return _discover_folder(path, depth) if path.is_dir() else _discover_file(path, depth)


def read_split(readers: Readers, split: str, place: str, options: ReadOptions) -> Labelled:
    """Read `split` from a place that the user named for it, such as by --test-dir."""
    return choose_split(readers, split, place)(options)


def _discover_file(path: Path, depth: int) -> Readers:
    if is_archive(path.name):
        return discover(unpacked(path), depth + 1)
    if format := format_of(path.name):
        return format.readers(path)
    if records := record_readers(path):
        return records
    raise InputError(f"{shown(path)} is not a known kind of data set. Give {_FORMATS}.")


def _discover_folder(folder: Path, depth: int) -> Readers:
    subfolders, files = list_folder(folder)
    subfolders = [name for name in subfolders if any(map(_is_data_name, walk(folder / name)))]
    images = [name for name in files if is_image_name(name)]
    if packed := _packed_readers(folder, files, depth):
        return packed
    splits = _split_folders(folder, subfolders)
    has_class_folders = len(list_folder(folder / splits["train"])[0] if "train" in splits else subfolders) > 1
    lists = [] if has_class_folders else _lists(folder, files)
    if lists and (not splits or "train" in _by_split(lists)):
        if unread := [name for name in filter(is_list_name, files) if split_mentioned(name) and name not in lists]:
            log.warning("Leaving out %s in %s: the files listed are not found", abridged(unread), shown(folder))
        return _readers_by_split(folder, lists, depth)
    if splits:
        if others := [name for name in subfolders if name not in splits.values()]:
            log.warning("Leaving out %s in %s: not among its splits", abridged(others), shown(folder))
        return {split: partial(_read_nested, folder / name, split, depth) for split, name in splits.items()}
    classes = [name for name in subfolders if holds_images(folder / name)]
    if len(classes) < 2 and classes_in_names(images):
        return {"train": partial(read_labelled_names, folder, images)}
    if len(subfolders) == 1 and _is_wrapper(folder / subfolders[0]):
        return discover(folder / subfolders[0], depth + 1)
    if len(classes) < 2 and not any(map(holds_pixels, files)) and (records := record_readers(folder)):
        return records
    if classes:
        return {"train": partial(read_class_folders, folder)}
    if bundles := list(filter(holds_pixels, files)) or list(filter(is_archive, files)):
        return _readers_by_split(folder, bundles, depth)
    raise _nothing_found(folder, files, images)


def _packed_readers(folder: Path, files: list[str], depth: int) -> Readers:
    files = without_gzipped_twins(files)
    for format in FORMATS:
        if format.decides_folder and (names := list(filter(format.matches, files))):
            if not format.is_sharded:
                return _readers_by_split(folder, names, depth)
            shards = {split: [folder / name for name in group] for split, group in _by_split(names).items()}
            return {split: format.readers(*paths)["train"] for split, paths in shards.items()}
    return {}


def _lists(folder: Path, files: list[str]) -> list[str]:
    """The files here that label images. Others, such as sample_submission.csv, list images too."""
    names = [
        name
        for name in filter(is_list_name, files)
        if split_mentioned(name) or {"labels", "label", "lst", "annotations", "metadata"} & set(words_of(name))
    ]
    sound = [name for name in names if lists_images(folder / name)]
    # A split whose paths are wrong must give an error, not go missing.
    unlisted = {"train", "val"} - set(_by_split(sound))
    suffixes = {Path(name).suffix for name in sound}
    return sound + [name for name in names if Path(name).suffix in suffixes and split_mentioned(name) in unlisted]


def _split_folders(folder: Path, subfolders: list[str]) -> dict[str, str]:
    """The subfolder of each split, or nothing if these are classes: one of those may well be called "train"."""
    groups = _by_split(name for name in subfolders if split_mentioned(name))
    if "train" not in groups:
        are_splits = len(groups) == len(subfolders) > 1
    else:
        are_splits = (
            all(map(split_mentioned, subfolders))
            or len(set(filter(None, map(split_called, subfolders)))) > 1
            or (
                not any(map(is_image_name, list_folder(folder / groups["train"][0])[1]))
                and len(list_folder(folder / groups["train"][0])[0]) > 1
            )
        )
    return {split: _only(folder, names, split) for split, names in groups.items()} if are_splits else {}


def _is_wrapper(folder: Path) -> bool:
    """Whether a lone subfolder holds the data set, as opposed to being its one class."""
    subfolders, files = list_folder(folder)
    images = list(filter(is_image_name, files))
    if not images or len(subfolders) > 1 or len(classes_in_names(images)) > 1 or _lists(folder, files):
        return True
    return folder.name.lower() in _NOT_CLASS_NAMES or split_mentioned(folder.name) == "test"


def _readers_by_split(folder: Path, names: list[str], depth: int) -> Readers:
    if len(names) == 1:
        readers = discover(folder / names[0], depth + 1)
        return {split_mentioned(names[0]) or "train": readers["train"]} if list(readers) == ["train"] else readers
    return {
        split: partial(_read_nested, folder / _only(folder, group, split), split, depth)
        for split, group in _by_split(names).items()
    }


def _read_nested(path: Path, split: str, depth: int, options: ReadOptions) -> Labelled:
    return read_split(discover(path, depth + 1), split, shown(path), options)


def _by_split(names: Iterable[str]) -> dict[str, list[str]]:
    return group_by_split(names, lambda name: split_mentioned(name) or "train")


def _only(folder: Path, names: list[str], split: str) -> str:
    if len(plain := plainest(names)) > 1:
        raise InputError(
            f"In {shown(folder)}, each of {abridged(plain)} could be the {split} split. "
            "Keep one, or choose with --train-dir, --val-dir and --test-dir."
        )
    return plain[0]


def _is_data_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return is_image_name(name) or is_archive(name) or holds_pixels(name) or _is_cifar_pickle(name)


def _is_cifar_pickle(name: str) -> bool:
    return name in ("data_batch_1", "meta")


def _nothing_found(folder: Path, files: list[str], images: list[str]) -> InputError:
    if any(map(_is_cifar_pickle, files)):
        return InputError(f"{shown(folder)} holds CIFAR's pickles, which could run code. Use its binary version.")
    if images:
        return NoLabelsError(
            f"The images in {shown(folder)} have no labels. Put them in a folder for each class, "
            "name them like cat.12.jpg, or give a path,label list.",
            partial(Labelled.unlabelled, f"the files in {shown(folder)}", ImageFiles(folder, folder, images)),
        )
    return NoLabelsError(f"{shown(folder)} holds no images. Give {_FORMATS}.")
