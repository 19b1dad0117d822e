"""Finding the files, or the columns of a file, that translate one another, and their splits."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from data.files.archives import contents_of, is_archive
from data.files.cache import shown
from data.files.listing import list_folder, walk, without_gzipped_twins
from data.files.suffixes import is_note
from data.files.survey import Sample
from data.parallel.columns import UNNAMED, Columns, find_columns
from data.splits import group_by_split, split_mentioned
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

_NOT_LANGUAGES = "txt|csv|tsv|md|py|raw|svm|log|sh|gz|bz|xz|zip|tar|tgz|pdf|xml|sgm|yml|ids|idx|bin|bak"
_LANGUAGE = rf"(?!(?:{_NOT_LANGUAGES})\b)[a-z]{{2,3}}(?:[-_](?:[a-z]{{2}}|han[st]))?|source|target"
_NAMINGS = (
    re.compile(r"(?P<language>src|tgt)[-_](?P<stem>.+)\.txt", re.IGNORECASE),  # OpenNMT's
    re.compile(rf"(?P<stem>.+)\.(?P<language>{_LANGUAGE})(?:\.txt)?", re.IGNORECASE),
)
_SHARED_TASK_WORDS = {"newstest": "test", "newsdev": "dev", "tst": "test"}
_LIKELY_SOURCES = ("src", "source", "en", "english")
_HOW_TO_NAME = "Name the two sides alike but for the language, as in train.en and train.de."

_NO_PAIRS = "gives no pair of files in two languages, and no file with a sentence and its translation on each line."


class Side(NamedTuple):
    """The sentences of one language: a file, or a column of one."""

    path: Path
    columns: Columns | None = None
    place: int = 0


Texts = dict[str, dict[str, Side]]
"""Sides by stem, which is their path without the language, and then by language."""


class Languages(NamedTuple):
    source: str
    target: str


class FilePair(NamedTuple):
    source: Side
    target: Side


def find_texts(place: str) -> Texts:
    """Find the texts in a folder or an archive. For a single file, find its partners beside it."""
    path = Path(place).expanduser()
    if not path.exists():
        raise InputError(f"The data '{place}' does not exist. Give a folder, an archive, or a file.")
    if path.is_file() and not is_archive(path.name):
        folder, names = path.parent, [path.name]
        sides = {language: Side(file) for language, file in partners_of(path).items()}
        texts = dict.fromkeys(files_by_language(names), sides)
    else:
        folder = contents_of(path)
        names = list(walk(folder))
        by_stem = files_by_language(names).items()
        texts = {stem: {language: Side(folder / name) for language, name in own.items()} for stem, own in by_stem}
    if not any(len(files) > 1 for files in texts.values()) and not (texts := _in_columns(folder, names)):
        raise InputError(f"{place} {_NO_PAIRS} {_HOW_TO_NAME}")
    return texts


def files_by_language(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """The names that have a language in them, by stem and then by language."""
    texts: dict[str, dict[str, str]] = {}
    for name in names:
        folder, slash, plain = re.sub(r"(?i)\.gz$", "", name).rpartition("/")
        if match := next(filter(None, (naming.fullmatch(plain) for naming in _NAMINGS)), None):
            files = texts.setdefault(folder + slash + match["stem"], {})
            files.setdefault(match["language"].lower(), name)  # a file sorts before its gzipped copy
    return texts


def partners_of(path: Path) -> dict[str, Path]:
    """By language, a file and those beside it that are named alike."""
    for stem, own in files_by_language([path.name]).items():
        beside = files_by_language(list_folder(path.parent)[1]).get(stem, {})
        return {language: path.with_name(name) for language, name in (beside | own).items()}
    return {}


def choose_languages(texts: Texts, source: str | None, target: str | None) -> Languages:
    """Fill in what the user has left open. Of two languages, the source is English, or else the first."""
    groups = {stem: files for stem, files in texts.items() if len(files) > 1}
    training = [files for stem, files in groups.items() if _split_of(stem) == "train"] or groups.values()
    sides = {language: side for files in training for language, side in files.items()}
    found = sorted(sides, key=lambda language: (language not in _LIKELY_SOURCES, sides[language].place, language))
    if _are_unnamed(groups) and (source or target) and not {source, target} & set(UNNAMED):
        log.warning("The columns have no names, so the first is the source. --source-language 2 takes the second.")
        found = [source or "source", target or "target"]
    for language in source, target:
        if language and language not in found:
            raise InputError(
                f"The data has no files in the language '{language}', but in: {', '.join(found)}. "
                "Check --source-language and --target-language."
            )
    if source and source == target:
        raise InputError(f"--source-language and --target-language are both '{source}'. Give two different ones.")
    if len(found) > 2 and not (source and target):
        raise InputError(
            f"The data has several languages ({', '.join(found)}): choose by --source-language and --target-language."
        )
    others = (language for language in found if language not in (source, target))
    return Languages(source or next(others), target or next(others))


def pairs_by_split(texts: Texts, languages: Languages, replaced: Iterable[str] = ()) -> dict[str, list[FilePair]]:
    """Choose the pairs of files for each split of `--data`, except for the splits that are `replaced`."""
    by_split = _stems_by_split(texts := _with_names(texts, languages), languages)
    stems = {split: found for split, found in by_split.items() if split}
    unnamed = [stem for stem in by_split.get(None, []) if set(languages) <= texts[stem].keys()]
    if "train" not in stems and unnamed:
        stems["train"] = unnamed
    elif unnamed:
        log.warning("Leaving out %s: a name must say train, val or test.", ", ".join(unnamed))
    stems = {split: found for split, found in stems.items() if split not in replaced}
    if len(stems.get("train", [])) > 1:
        raise InputError(
            f"There are several training texts: {', '.join(stems['train'])}. "
            "Give --train-dir a file of one, or a folder to join all of those in it."
        )
    if "test" in stems:
        translated = [stem for stem in stems["test"] if languages.target in texts[stem]]
        if not translated:
            log.warning("Leaving out %s, which has no translations. Use --predict on it.", stems["test"][0])
        stems["test"] = translated
    return {split: _pairs(texts, found, languages, split) for split, found in stems.items() if found}


def pairs_for_split(texts: Texts, languages: Languages, split: str, place: str) -> list[FilePair]:
    """Choose the pairs of files in a place named for `split`. A lone text serves, whatever it is called."""
    stems = _stems_by_split(texts := _with_names(texts, languages), languages)
    every = [stem for found in stems.values() for stem in found]
    if chosen := stems.get(split) or stems.get(None) or (every if len(every) == 1 else []):
        return _pairs(texts, chosen, languages, split)
    raise InputError(
        f"{place} has no {split} files that end in .{languages.source} and .{languages.target}. "
        "Give one file of the pair that you mean."
    )


def _pairs(texts: Texts, stems: list[str], languages: Languages, split: str) -> list[FilePair]:
    if split != "train" and len(stems) > 1:  # a score on their union would compare with no published one
        log.warning(
            "Of the %s texts %s, the first is used; --%s-dir FILE chooses another.", split, ", ".join(stems), split
        )
        stems = stems[:1]
    for stem in stems:
        if missing := set(languages) - texts[stem].keys():
            present = next(texts[stem][language] for language in languages if language not in missing)
            raise InputError(f"{shown(present.path)} has no partner in '{missing.pop()}' beside it. {_HOW_TO_NAME}")
    return [FilePair(*(texts[stem][language] for language in languages)) for stem in stems]


def _stems_by_split(texts: Texts, languages: Languages) -> dict[str | None, list[str]]:
    return group_by_split((stem for stem, files in texts.items() if files.keys() & languages), _split_of)


def _split_of(stem: str) -> str | None:
    return split_mentioned(re.sub(r"[a-z]+", lambda word: _SHARED_TASK_WORDS.get(word[0], word[0]), stem))


def _in_columns(folder: Path, names: list[str]) -> Texts:
    texts: Texts = {}
    for name in without_gzipped_twins(names):
        file = Sample(folder / name, name)
        if not is_note(file.path.name) and (columns := find_columns(name, file.lines)):
            texts[name] = {language: Side(file.path, columns, place) for language, place in columns.places.items()}
        elif split_mentioned(name) and file.lines and len(names) > 1:
            log.warning("Leaving out %s, which does not have two texts on each line.", shown(file.path))
    return texts


def _are_unnamed(texts: Texts) -> bool:
    return all(tuple(sides) == UNNAMED for sides in texts.values())


def _with_names(texts: Texts, languages: Languages) -> Texts:
    """Columns without a header are the source and the target, in that order, unless their numbers say otherwise."""
    if set(languages) == set(UNNAMED):
        return texts
    return {
        stem: dict(zip(languages, sides.values(), strict=True)) if tuple(sides) == UNNAMED else sides
        for stem, sides in texts.items()
    }
