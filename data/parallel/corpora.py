"""From what the user named to a checked corpus for each split."""

import functools
import logging
import operator

import numpy as np

from data.files.cache import shown
from data.parallel.corpus import Corpus, read_columns, read_corpus
from data.parallel.discovery import FilePair, Languages, choose_languages, find_texts, pairs_by_split, pairs_for_split
from data.splits import SPLITS, cut_size
from trainer.base.errors import InputError
from trainer.base.seeding import generator

log = logging.getLogger(__name__)


def open_corpora(
    source: str | None,
    train_dir: str | None = None,
    test_dir: str | None = None,
    languages: tuple[str | None, str | None] = (None, None),
    lowercase: bool = False,
    val_dir: str | None = None,
) -> tuple[dict[str, Corpus], Languages]:
    """Each `*_dir` supplies or replaces a split. Languages that are None follow from the files' names."""
    if not (training := train_dir or source):
        raise InputError("Translation needs --data: a folder with files such as train.en and train.de.")
    texts_at = functools.cache(find_texts)
    chosen = choose_languages(texts_at(training), *languages)
    named = {split: place for split, place in (("train", train_dir), ("val", val_dir), ("test", test_dir)) if place}
    files = pairs_by_split(texts_at(source), chosen, replaced=named) if source else {}
    files |= {split: pairs_for_split(texts_at(place), chosen, split, place) for split, place in named.items()}
    if "train" not in files:
        raise InputError(f"The data has no training split (found: {', '.join(files) or 'none'}). Give --train-dir.")
    corpora = {split: _read(files[split], split, lowercase) for split in SPLITS if split in files}
    _warn_of_shared_pairs(corpora)
    return corpora, chosen


def open_test_corpus(place: str, languages: Languages, lowercase: bool) -> Corpus:
    return _read(pairs_for_split(find_texts(place), languages, "test", place), "test", lowercase)


def with_validation(corpora: dict[str, Corpus], fraction: float, seed: int) -> dict[str, Corpus]:
    """The same splits, with one for validation cut from the training pairs if there is none."""
    train = corpora["train"]
    if "val" in corpora or not fraction:
        return corpora
    if not (count := cut_size(fraction, len(train))):
        log.info("%d training pairs are too few to cut a validation split from", len(train))
        return corpora
    cut, kept = np.split(generator(seed, "validation").permutation(len(train)), [count])
    log.info("Cut %d of %d training pairs for validation", count, len(train))
    return corpora | {"train": train.subset(np.sort(kept)), "val": train.subset(np.sort(cut))}


def _read(pairs: list[FilePair], split: str, lowercase: bool) -> Corpus:
    corpus = functools.reduce(operator.add, (_read_pair(pair, lowercase) for pair in pairs))
    corpus = corpus.subset([row for row, pair in enumerate(corpus) if any(pair)])  # blank lines between documents
    files = ", ".join(map(_described, pairs))
    log.info("Found %d %s pairs: %s", len(corpus), split, files)
    if split != "train" and (halves := sum(not all(pair) for pair in corpus)):
        log.warning("%d %s pair(s) are blank on one side. They are scored, but check the alignment.", halves, split)
    return corpus


def _read_pair(pair: FilePair, lowercase: bool) -> Corpus:
    source, target = pair
    if source.columns:
        return read_columns(source.path, source.columns, source.place, target.place, lowercase)
    return read_corpus(source.path, target.path, lowercase)


def _described(pair: FilePair) -> str:
    source, target = pair
    if source.columns:
        return f"{shown(source.path)}, column {source.place + 1} -> column {target.place + 1}"
    return f"{shown(source.path)} -> {target.path.name}"


def _warn_of_shared_pairs(corpora: dict[str, Corpus]) -> None:
    for split, corpus in corpora.items():
        if split != "train" and (shared := set(corpus).intersection(corpora["train"])):
            log.warning(
                "%d pair(s) of the %s split are also training pairs, which flatters its score: '%.80s'",
                *(len(shared), split, min(shared)[0]),
            )
