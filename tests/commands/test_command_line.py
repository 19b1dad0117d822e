import json
import os
import pty
from pathlib import Path

import pytest

from tests.support import (
    TINY,
    assert_close,
    blobs_file,
    board,
    digest,
    finish,
    photos,
    records,
    start,
    summary,
    weights,
)


def test_a_run_leaves_what_the_contract_says(cli):
    result = cli(*TINY, "--epochs", 3, "--json")
    assert result.status == 0
    assert result.json == summary()
    assert {"config.yaml", "train.log", "metrics.jsonl", "tensorboard"} < {path.name for path in Path("run").iterdir()}
    expected = {"format": 1, "status": "finished", "task": "classification", "global_step": 63, "skipped_steps": 0}
    assert expected.items() < result.json.items()
    assert result.json["samples"] == {"train": 1294, "val": 143, "test": 360}
    assert result.json["best"]["value"] == max(record["accuracy"] for record in records(split="val"))
    assert Path("run", result.json["best"]["checkpoint"], "model.params").exists()
    assert "step 63  epoch 2  val" in Path("run/train.log").read_text()


def test_the_saved_settings_repeat_the_run(cli):
    cli(*TINY, "--epochs", 1, "--augment", "crop", "--seed", 3)
    assert cli("--config", "run/config.yaml", "--experiment-dir", "again").status == 0
    assert_close(weights("run"), weights("again"), tolerance=0)
    cli("--config", "run/config.yaml", "--experiment-dir", "other", "--seed", 4)
    assert (weights("run")["0.weight"] != weights("other")["0.weight"]).any()


def test_with_only_data_it_says_what_it_picked_and_finds_a_folder(cli):
    result = cli("--data", photos("photos"), "--json")
    assert "Picked for this data:" in result.err and "  network.name=cnn" in result.err
    assert result.json["metrics"]["val"]["accuracy"] == 1
    assert len(list(Path("experiments/runs").glob("*/summary.json"))) == 1


def test_only_test_reports_by_class_and_changes_nothing(cli):
    trained = cli(*TINY, "--epochs", 3, "--json").json
    before = digest("run")
    tested = cli("--experiment-dir", "run", "--only_test", "True", "--json")
    assert tested.json["metrics"] == trained["metrics"]
    matrix = tested.json["details"]["confusion_matrix"]
    assert sum(matrix[label][label] for label in range(10)) / 360 == trained["metrics"]["test"]["accuracy"]
    assert tested.json["details"]["per_class"][3] == {
        "class": "3",
        "precision": matrix[3][3] / sum(row[3] for row in matrix),
        "recall": matrix[3][3] / sum(matrix[3]),
        "samples": sum(matrix[3]),
    }
    text = cli("--experiment-dir", "run", "--only-test").out
    assert all(word in text for word in ("top-5", "precision", "recall", "Confusion matrix"))
    early = cli("--experiment-dir", "run", "--epoch-test", "--checkpoint-epoch", 0, "--json").json
    assert (early["global_step"], early["metrics"]["val"]["loss"]) == (21, records(split="val")[0]["loss"])
    assert digest("run") == before


def test_only_test_takes_other_data_with_the_runs_classes(cli):
    cli("--data", photos("photos"), "--experiment-dir", "run")
    assert "validation split is scored" in cli("--experiment-dir", "run", "--only-test").err
    Path("photos").rename("gone")
    result = cli("--experiment-dir", "run", "--only-test", "--test-dir", photos("dogs", ["dog"], seed=1), "--json")
    assert result.json["details"]["confusion_matrix"] == [[0, 0], [0, 12]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data missing", "missing"),
        ("--data empty", "holds no images"),
        ("--data cats", "class"),
        ("--data photos --test-dir birds", "bird"),
        ("--data photos --network alexnet --image-size 16", "too small for alexnet"),
        ("--data photos --network lstm", "does not suit"),
        ("--network nonesuch", "Unknown network"),
        ("--network missing.py:net", "no file missing.py"),
        ("--set network.args.depth=3", "Valid: channels"),
        ("--task clasification", "Did you mean 'classification'"),
        ("--image-size -8", "at least 1"),
        ("--batch-size 5000 --drop-last", "no whole batch"),
        ("--trainable typo", "matches no parameter"),
        ("--best-metric bleu", "Valid: loss, accuracy"),
        ("--early-stop 2 --val-fraction 0", "need validation data"),
        ("--init-from nothing.params", "There is no nothing.params"),
        ("--use-gpu", "GPU"),
        ("--ranks 2 --summary", "runs in one process"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, arguments, message):
    Path("empty").mkdir()
    photos("photos", count=4), photos("cats", ["cat"], 4), photos("birds", ["bird"], 2)
    result = cli(*arguments.split(), "--experiment-dir", "run", "--quiet")
    assert (result.status, result.out, result.err.count("error: ")) == (2, "", 1)
    assert message in result.err
    assert "Traceback" not in result.err
    assert not Path("run").exists()


def test_a_folder_that_holds_a_run_is_refused(cli):
    cli(*TINY, "--epochs", 1)
    before = digest("run")
    result = cli(*TINY)
    assert (result.status, digest("run")) == (2, before)
    assert "--resume" in result.err


def test_debug_shows_the_traceback(cli):
    assert "Traceback" in cli("--data", "missing", "--debug").err


def test_tensorboard_reads_everything_back(cli):
    groups = "update.groups=[{pattern: '^1', name: head, optimizer: {lr: 0.5}}]"
    cli(*TINY, "--epochs", 2, "--lr", 0.01, "--sparsity", 0.5, "--set", groups)
    events = board()
    scalars = ["loss", "accuracy", "lr", "lr/head", "gradient_norm", "sparsity", "examples_per_second"]
    assert {*(f"train/{name}" for name in scalars), "val/accuracy", "test/accuracy"} <= set(events.Tags()["scalars"])
    assert [event.value for event in events.Scalars("train/lr/head")] == [0.5, 0.5]
    assert events.Scalars("train/sparsity")[-1].value == 0.5
    assert events.Histograms("gradients/0.weight")[0].histogram_value.num == 64 * 16
    assert events.Histograms("weights/1.bias")[0].histogram_value.num == 10
    assert events.Images("train/samples")[0].encoded_image_string.startswith(b"\x89PNG")
    assert [node.op for node in events.Graph().node].count("FullyConnected") == 2
    settings = events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    assert b"optimizer.lr" in settings


def test_a_terminal_gets_a_progress_bar_and_standard_output_only_json():
    Path("chatty.py").write_text(
        "from mxnet import gluon\ndef net(outputs):\n    print('hello')\n    return gluon.nn.Dense(outputs)"
    )
    ours, theirs = pty.openpty()
    terminal = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = start(
        "--data", blobs_file(), "--network", "chatty.py:net", "--epochs", 2, "--json", stderr=theirs, env=terminal
    )
    os.close(theirs)
    screen = b""
    with pytest.raises(OSError), os.fdopen(ours, "rb", 0) as file:  # how a terminal says that it has closed
        while True:
            screen += file.read(4096)
    assert json.loads(finish(process).out)["status"] == "finished"
    assert all(word in screen for word in (b"hello", b"examples/s", b"left"))
