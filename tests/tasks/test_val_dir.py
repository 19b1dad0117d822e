"""--val-dir takes what --test-dir takes, in every task."""

import importlib
from pathlib import Path

import pytest

from tests.data.tables.support import fruit, write
from tests.support import make, photos
from tests.tasks.detection.support import rectangles
from tests.tasks.examples.questions import paragraphs, write_squad
from trainer import InputError, load_config
from trainer.tasks.selection import open_task

OTHER_DATA = {
    "images": lambda: photos("other", count=5, size=(8, 8), seed=2),
    "multi_task": lambda: photos("other", ("cat", "dog", "eel"), count=5, size=(8, 8), seed=2),
    "table": lambda: write(fruit(), Path("other.csv")),
    "language_model": lambda: "input/test.txt",
    "translation": lambda: "input/test.en",
    "questions": lambda: write_squad(Path("other.json"), paragraphs(3, seed=9)),
    "segmentation": lambda: "input/test",
    "detection": lambda: rectangles("other", [("val", 3)]) and "other",
    "policy_gradient": lambda: "gymnasium.envs:CartPole-v1",
}


def example(name):
    Path("input").mkdir()
    return importlib.import_module(f"tests.tasks.examples.{name}").settings(Path("input").absolute())


def fingerprints(settings, **more):
    return open_task(load_config(settings, more), None, None, None, Path("run"))[0].facts().fingerprint


@pytest.mark.parametrize("name", OTHER_DATA)
def test_it_is_the_validation_split(name):
    settings, other = example(name), str(OTHER_DATA[name]())
    found = fingerprints(settings, val_dir=other, test_dir=other)
    assert found["val"] != fingerprints(settings)["val"]
    assert found["val"] == found["test"] or name == "multi_task"  # one of its heads has splits of its own


def test_a_file_that_it_picks_does_not_train():
    settings = example("questions")
    whole = fingerprints(settings, val_fraction=0)
    picked = write_squad(Path("input/extra.json"), paragraphs(3, seed=9))
    assert fingerprints(settings, val_dir=str(picked))["train"] == whole["train"]


def test_a_function_has_no_splits():
    with pytest.raises(InputError, match="--val-dir"):
        fingerprints(example("minimization"), val_dir="input")


def test_nothing_is_cut_and_a_test_may_name_other_data():
    summary = make(data=str(photos("train", count=10)), val_dir=str(photos("held", count=2, seed=1))).train()
    assert summary.samples == {"train": 20, "val": 4, "test": 0}
    assert make(only_test=True, val_dir=str(photos("other", count=3, seed=2))).test().samples["val"] == 6
