"""Every mode of every task, after the data has changed or an earlier attempt has left its files."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import assert_same_end, blobs, make, photos
from tests.tasks.test_every_task import NAMES, trainer
from trainer import InputError, load_run

FROM_FILES = [name for name in NAMES if name not in ("minimization", "policy_gradient", "several_inputs")]
SHORT = {"train_steps": 2, "use_tensorboard": False}


def example(name):
    Path("input").mkdir()
    return importlib.import_module(f"tests.tasks.examples.{name}").settings(Path("input").absolute())


def remove_some_samples():
    """From every split, whatever the format."""
    for path in sorted(Path("input").rglob("*.*")):
        if path.name == "0.png":
            path.unlink()
        elif path.suffix == ".npz":
            np.savez(path, **{name: array[2:] for name, array in dict(np.load(path)).items()})
        elif path.suffix == ".json":
            document = json.loads(path.read_text())
            del document["data"][0]["paragraphs"][0]
            path.write_text(json.dumps(document))
        elif path.suffix not in (".png", ".xml", ".py"):
            first, _, *rest = path.read_bytes().splitlines(keepends=True)
            path.write_bytes(b"".join([first, *rest]))


@pytest.mark.parametrize("name", FROM_FILES)
def test_a_mode_gives_the_run_s_own_result_or_refuses(name):
    trainer("run", example(name), SHORT).train()
    shutil.copytree("input", "kept")
    patterns = "**/test/cat", "*.csv", "*.npz", "test.*", "JPEGImages", "test/images"
    source = next(path for pattern in patterns for path in sorted(Path("kept").glob(pattern)))
    predictions, layers = load_run("run").predict(source), trainer("run", summary=True).model.variables()

    remove_some_samples()
    with pytest.raises(InputError, match="The data has changed"):
        trainer("run", resume=True).train()
    with pytest.raises(InputError, match=r"not the one that this run had.*--test-dir"):
        trainer("run", only_test=True).test()
    assert load_run("run").predict(source) == predictions
    assert trainer("run", summary=True).model.variables() == layers


@pytest.mark.parametrize("name", FROM_FILES)
@pytest.mark.parametrize("names_its_data", [True, False])
def test_an_attempt_without_a_checkpoint_leaves_no_trace(name, names_its_data):
    settings = example(name)
    trainer("run", settings, SHORT).train(stop_at_step=0)
    shutil.rmtree("run/checkpoints")
    remove_some_samples()
    trainer("run", *([settings, SHORT] if names_its_data else []), resume=True).train()
    trainer("fresh", settings, SHORT).train()
    assert_same_end("run", "fresh")


def test_another_text_gets_its_own_vocabulary(cli):
    Path("wrong.txt").write_text("aaab\n" * 200)
    Path("right.txt").write_text("the quick brown fox\n" * 50)
    flags = "--resume", "--train-steps", 2, "--text-unit", "character", "--no-use-tensorboard"
    cli("--data", "wrong.txt", "--experiment-dir", "run", "--lr", 0.5, "--stop-at-step", 0, *flags)
    shutil.rmtree("run/checkpoints")
    assert (
        "starts afresh, without its optimizer.lr" in cli("--data", "right.txt", "--experiment-dir", "run", *flags).err
    )
    cli("--data", "right.txt", "--experiment-dir", "fresh", *flags)
    assert_same_end("run", "fresh")


@pytest.mark.parametrize("flags", [("--seed", 7), ("--test-fraction", 0.4), ("--data", "copy.csv")])
def test_a_table_s_test_split_is_not_cut_anew(cli, flags):
    trainer("run", example("table"), SHORT).train()
    source = Path("input/fruit.csv")
    Path("copy.csv").write_text("".join(source.read_text().splitlines(keepends=True)[:-1]))
    result = cli("--experiment-dir", "run", "--only-test", *flags)
    assert result.status == 2 and "may hold samples that it was trained on" in result.err
    assert cli("--experiment-dir", "run", "--only-test", "--test-dir", "copy.csv").status == 0


def test_a_validation_split_of_images_is_not_cut_anew(cli):
    make(data=str(photos("photos"))).train()
    assert cli("--experiment-dir", "run", "--only-test", "--seed", 7).status == 2
    shutil.move("photos", "moved")
    assert cli("--experiment-dir", "run", "--only-test", "--data", "moved").status == 0


def test_a_test_split_that_is_named_or_passed_anew_is_scored_with_a_warning(capfd):
    make(dataset={"train": blobs(), "test": blobs(9, seed=1)}).train()
    other = make(dataset={"train": blobs(), "test": blobs(12, seed=2)}, only_test=True)
    assert other.test().samples["test"] == 12 and "not the run's own test split" in capfd.readouterr().err


def test_a_checkpoint_with_other_preprocessing_is_named(cli):
    make("run", mean=0.3).train()
    make("other", mean=0.1).train()
    foreign = "--checkpoint", sorted(Path("other/checkpoints").iterdir())[-1]
    for mode in ["--only-test"], ["--export", "mxnet", "--output", "model"]:
        assert "data.mean was [0.1], and is [0.3]" in cli("--experiment-dir", "run", *foreign, *mode).err
        assert "data.mean" not in cli("--experiment-dir", "run", *mode).err
