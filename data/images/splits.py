"""From what the user named to checked splits that share one class list."""

import difflib
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from data.files.listing import reporting_unreadable
from data.images.discovery import discover, read_split
from data.images.formats.base import Labelled, NoLabelsError, Reader, Readers
from data.images.formats.tfrecords import record_readers
from data.images.formats.user import UserDatasets, user_readers, with_dummy_labels
from data.images.named import NAMED_DATASETS, named_readers
from data.images.options import ReadOptions
from data.images.sets import ImageData, ImageSet
from data.images.targets import as_kind, check_training_targets, names_in, onto_names, strata_of
from data.labels import LabelKind, abridged, first_of_many
from data.splits import SPLITS, cut_size, in_split_order, stratified_cut
from trainer.base.errors import InputError
from trainer.base.seeding import generator

log = logging.getLogger(__name__)

_USUAL = ReadOptions()


def open_images(
    source: str | os.PathLike[str] | UserDatasets | None,
    *,
    train_dir: str | None = None,
    val_dir: str | None = None,
    test_dir: str | None = None,
    classes: Sequence[str] | None = None,
    val_fraction: float = 0.1,
    seed: int = 0,
    max_skipped_share: float = 0.05,
    options: ReadOptions = _USUAL,
) -> ImageData:
    """Open a path, a named data set or the caller's own data. Each `*_dir` supplies or replaces a split."""
    options = replace(options, names=tuple(classes or ()))
    with reporting_unreadable("the data"):
        found = _read_splits(source, {"train": train_dir, "val": val_dir, "test": test_dir}, options)
    skipped = _accept_skipped(found, max_skipped_share)
    if options.label_columns and not found["train"].label_columns:
        raise InputError(f"--label needs a list with a header, and the data is {found['train'].description}.")
    _check_numbering(found, is_vouched_for=bool(classes))
    _check_titles(found)
    train = found["train"]
    names = _names(train, options)
    splits = onto_names(found, names or [""])
    if options.needs_labels:
        check_training_targets(train.kind, splits["train"].labels, names, train.description)
    warn_of_shared_images(splits)
    if "val" not in splits and val_fraction > 0:
        splits |= cut_validation(splits["train"], strata_of(train.kind, splits["train"].labels), val_fraction, seed)
    return _image_data(splits, train.kind, names, skipped)


def open_test_images(
    source: str | UserDatasets,
    classes: Sequence[str] | None,
    *,
    max_skipped_share: float = 0.05,
    options: ReadOptions = _USUAL,
) -> ImageData:
    """Open data to score a trained network on, as the test split, with labels mapped onto its `classes` if known.

    For amounts, those are the names of its targets.
    """
    options = replace(options, names=tuple(classes or ()))
    with reporting_unreadable("the data"):
        place = source if isinstance(source, str) else "The data"
        test = as_kind(read_split(_find(source, options), "test", place, options), options.label_kind)
    skipped = _accept_skipped({"test": test}, max_skipped_share)
    names = list(classes or _names(test, options)) if options.needs_labels else []
    return _image_data(onto_names({"test": test}, names or [""]), test.kind, names, skipped)


def _names(found: Labelled, options: ReadOptions) -> list[str]:
    if not options.needs_labels:
        return []
    return list(options.names) if options.names and found.kind != "amounts" else names_in(found)


def _find(source: str | os.PathLike[str] | UserDatasets, options: ReadOptions) -> Readers:
    return _readers(source) if options.needs_labels else _unlabelled(source)


def _readers(source: str | os.PathLike[str] | UserDatasets) -> Readers:
    if isinstance(source, str) and source in NAMED_DATASETS:
        return named_readers(source)
    if not isinstance(source, str | os.PathLike):
        return user_readers(source)
    path = Path(source).expanduser()
    if not path.exists() and (records := record_readers(path)):  # a pattern
        return records
    if not os.fspath(source) or not path.exists():
        nearest = difflib.get_close_matches(str(source).lower(), NAMED_DATASETS, n=1)
        hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Give a path or one of: {', '.join(NAMED_DATASETS)}."
        raise InputError(f"The data '{source}' does not exist. {hint}")
    return discover(path)


def _unlabelled(source: str | os.PathLike[str] | UserDatasets) -> Readers:
    def read(labelled: Reader, options: ReadOptions) -> Labelled:
        try:
            found = labelled(options)
        except NoLabelsError as error:
            if not error.read_unlabelled:
                raise
            return error.read_unlabelled(options)
        return replace(Labelled.unlabelled(found.description, found.store, options), skipped=found.skipped)

    try:
        readers = _readers(source if isinstance(source, str | os.PathLike) else with_dummy_labels(source))
    except NoLabelsError as error:
        if not error.read_unlabelled:
            raise
        return {"train": error.read_unlabelled}
    return {split: partial(read, labelled) for split, labelled in readers.items()}


def _read_splits(
    source: str | os.PathLike[str] | UserDatasets | None,
    replacements: dict[str, str | None],
    options: ReadOptions,
) -> dict[str, Labelled]:
    if source is None and not replacements["train"]:
        source = "digits"
    readers = {} if source is None else _find(source, options)
    if "train" not in readers and not replacements["train"]:
        raise InputError(f"The data has no training split (found: {', '.join(readers) or 'none'}). Give --train-dir.")
    found = {}
    for split in SPLITS:
        if place := replacements.get(split):
            found[split] = read_split(_find(place, options), split, str(place), options)
        elif split in readers:
            try:
                found[split] = readers[split](options)
            except NoLabelsError as error:
                if split != "test":
                    raise
                log.info("Leaving out the test split. %s", error)
        if split in found and options.needs_labels:
            found[split] = as_kind(found[split], options.label_kind)
            if split == "train" and len(found[split].store):  # the other splits are read as this one was
                kind = found[split].kind
                names = () if kind == "classes" else _names(found[split], options)
                options = replace(options, label_kind=kind, names=tuple(names))
    return found


def _accept_skipped(found: dict[str, Labelled], max_share: float) -> list[str]:
    skipped = [entry for each in found.values() for entry in each.skipped]
    total = len(skipped) + sum(len(each.store) for each in found.values())
    for each in found.values():
        if len(each.store) == 0:
            raise InputError(
                f"No image can be read from {each.description}: {'; '.join(each.skipped[:3])}. Replace them."
            )
    report_skipped(skipped, total, max_share, "images cannot be read", "Replace")
    for split, each in found.items():
        noun = "samples" if each.store.layout else "vectors" if len(each.store.shape or ()) == 1 else "images"
        log.info("Found %d %s %s: %s", len(each.store_rows), split, noun, each.description)
    return skipped


def report_skipped(skipped: list[str], total: int, max_share: float, fault: str, cure: str) -> None:
    """Warn of each, or refuse the data if they are too many."""
    if len(skipped) / total > max_share:
        raise InputError(
            f"{len(skipped)} of {total} {fault}, over the limit of {100 * max_share:g}%: {first_of_many(skipped, 5)}. "
            f"{cure} or remove them, or raise the limit with --set data.max_skipped_share=SHARE."
        )
    for entry in skipped:
        log.warning("Skipping %s", entry)


def _check_numbering(found: dict[str, Labelled], is_vouched_for: bool) -> None:
    """ImageFolderDataset numbers the classes of each split on its own, so bare numbers may not mean the same in all."""
    train = found["train"]
    for split, each in found.items():
        labels, trained = each.class_labels, train.class_labels
        if not (labels and trained and labels.numbered) or each.numbering is None or each is train:
            continue
        numbers, count = labels.present(), len(trained.present())
        if each.numbering and train.numbering and each.numbering != train.numbering:
            cause = f"count along {abridged(each.numbering)}, but the training labels along {abridged(train.numbering)}"
        elif not each.numbering and len(numbers) < count and numbers == list(map(str, range(len(numbers)))):
            cause = f"are the first {len(numbers)} of {count} numbers, and their names are lost (as by lazy=False)"
        else:
            continue
        problem = f"The {split} labels cannot be matched with the training labels: they {cause}."
        if not is_vouched_for:
            raise InputError(
                f"{problem} Give every split the same class folders, or return class names as labels. "
                "If the numbers do agree, name them in order with --classes FILE."
            )
        log.warning("%s They are taken to agree.", problem)


def _check_titles(found: dict[str, Labelled]) -> None:
    """Splits that were converted one at a time may have numbered their classes differently."""
    titles = {split: each.class_labels.titles if each.class_labels else () for split, each in found.items()}
    for split, own in titles.items():
        for number, pair in enumerate(zip(titles["train"], own, strict=False)):
            if pair[0] != pair[1] and str(number) not in pair:
                raise InputError(
                    f"The label {number} is '{pair[0]}' in the training split, but '{pair[1]}' in the {split} split. "
                    "Write all splits with one list of classes."
                )


def warn_of_shared_images(splits: dict[str, ImageSet]) -> None:
    train = splits["train"]
    for split, images in splits.items():
        if images is not train and (shared := np.flatnonzero(np.isin(images.digests, train.digests))).size:
            twin = int(np.argmax(train.digests == images.digests[shared[0]]))
            log.warning(
                "%d image(s) in the %s split are identical to training images, which flatters its score: %s is %s",
                *(len(shared), split, images.name(shared[0]), train.name(twin)),
            )
    if {"val", "test"} <= splits.keys() and np.isin(splits["test"].digests, splits["val"].digests).all():
        log.warning(
            "The test images are all in the validation split, which picks the checkpoint and flatters the score."
        )


def cut_validation(
    train: ImageSet, strata: np.ndarray, fraction: float, seed: int, noun: str = "images"
) -> dict[str, ImageSet]:
    count = cut_size(fraction, len(train))
    kept, cut = stratified_cut(strata, count, generator(seed, "validation"))
    if len(cut) == 0:
        log.info("%d training %s are too few to cut a validation split from", len(train), noun)
        return {}
    log.info("Cut %d of %d training %s for validation", len(cut), len(train), noun)
    return {"train": train.subset(kept), "val": train.subset(cut)}


def _image_data(splits: dict[str, ImageSet], kind: LabelKind, names: list[str], skipped: list[str]) -> ImageData:
    ordered = in_split_order(splits)
    fingerprint = {split: images.fingerprint() for split, images in ordered.items()}
    classes, targets = ([], names) if kind == "amounts" else (names, [])
    return ImageData(ordered, classes, skipped, fingerprint, label_kind=kind, targets=targets)
