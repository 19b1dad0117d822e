"""From the paths that the user gave to splits of checked questions."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from data.files.cache import shown
from data.files.listing import checksum_of
from data.questions.formats import find_files, read_questions
from data.questions.records import Question
from data.splits import SPLITS, cut_size, in_split_order
from trainer.base.errors import BadInput, InputError
from trainer.base.seeding import generator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuestionData:
    splits: dict[str, list[Question]]
    skipped: int
    """Questions that are marked as having no answer."""

    @property
    def is_babi(self) -> bool:
        return all(question.story for questions in self.splits.values() for question in questions)

    def fingerprint(self) -> dict[str, str]:
        return {split: checksum_of(map(_content, questions)) for split, questions in self.splits.items()}


def open_questions(
    source: str | None = None,
    train_dir: str | None = None,
    test_dir: str | None = None,
    val_fraction: float = 0,
    seed: int = 0,
    val_dir: str | None = None,
) -> QuestionData:
    """Read every split. With `test_dir` alone, only the test split is read."""
    splits, skipped = {}, 0
    for split, paths in _files_by_split(source, {"train": train_dir, "val": val_dir, "test": test_dir}).items():
        questions, names = _read_all(paths), ", ".join(map(shown, paths))
        splits[split] = [question for question in questions if question.answers]
        if not splits[split]:
            raise InputError(f"There is no question with an answer in {names}. Give data that has some.")
        log.info("Found %d %s questions: %s", len(splits[split]), split, names)
        if impossible := len(questions) - len(splits[split]):
            log.warning("Leaving out %d %s questions marked is_impossible: only spans are learned.", impossible, split)
            skipped += impossible
    if "train" in splits:
        _warn_of_shared_questions(splits)
        if "val" not in splits and val_fraction:
            splits |= _cut_validation(splits["train"], val_fraction, seed)
    return QuestionData(in_split_order(splits), skipped)


def _files_by_split(source: str | None, places: dict[str, str | None]) -> dict[str, list[Path]]:
    files = _found_in(source) if source else {}
    for split, path in places.items():
        if path:
            found, choices = _found_in(path), ("test", "val") if split == "test" else (split,)
            files[split] = next((found[choice] for choice in choices if choice in found), next(iter(found.values())))
    if source and "train" not in files:
        raise InputError(
            f"{source} holds only files named for validation or testing. Name the training data by --train-dir."
        )
    # A file that --test-dir picks from the folder of --data must not also train, or choose the best checkpoint.
    # One that --val-dir picks must not train either.
    named = ["test", "val"] if places["val"] else ["test"]
    held_out = {path.resolve() for split in named for path in files.get(split, [])}
    for split in files.keys() - named:
        others = [path for path in files[split] if path.resolve() not in held_out]
        files[split] = others or (files[split] if split == "train" else [])
    return {split: files[split] for split in SPLITS if files.get(split)}


def _found_in(source: str) -> dict[str, list[Path]]:
    """Files that name no split are for training."""
    found = find_files(Path(source).expanduser())
    files = {split: paths for split, paths in found.items() if split}
    return files | ({"train": sorted(found[None] + files.get("train", []))} if None in found else {})


def _read_all(paths: Sequence[Path]) -> list[Question]:
    questions = []
    for path in paths:
        for question in read_questions(path, labelled=True):
            if isinstance(question, BadInput):
                raise InputError(f"{question.input}: {question.reason}")
            questions.append(question)
    return questions


def _warn_of_shared_questions(splits: dict[str, list[Question]]) -> None:
    # bAbI draws its stories from so few sentences that some recur by design.
    trained = {(question.passage, question.text) for question in splits["train"] if not question.story}
    for split in SPLITS[1:]:
        if shared := [question for question in splits.get(split, []) if (question.passage, question.text) in trained]:
            log.warning(
                "%d %s question(s) are also training questions, which flatters the score: the first is %s",
                *(len(shared), split, shared[0].name),
            )


def _cut_validation(questions: list[Question], fraction: float, seed: int) -> dict[str, list[Question]]:
    """Whole passages and stories go, as the answers to one passage's questions give one another away."""
    groups = list(dict.fromkeys(question.story or question.passage for question in questions))
    count = cut_size(fraction, len(groups))
    if not count:
        log.info("%d passages are too few to cut a validation split from", len(groups))
        return {}
    cut = {groups[index] for index in generator(seed, "validation").permutation(len(groups))[:count]}
    splits: dict[str, list[Question]] = {"train": [], "val": []}
    for question in questions:
        splits["val" if (question.story or question.passage) in cut else "train"].append(question)
    log.info("Cut %d of %d training questions for validation, by passage", len(splits["val"]), len(questions))
    return splits


def _content(question: Question) -> bytes:
    answers = [(answer.text, answer.start) for answer in question.answers]
    return json.dumps([question.passage, question.text, answers]).encode()
