import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import Scripted, blobs_file, last, make, records, squared_error, summary
from trainer import Config, mx
from trainer.report.console import Console
from trainer.report.epoch_table import WIDTH, Column, EpochTable
from trainer.report.text import duration
from trainer.training import epoch_rows

SMALL = "--network", "mlp", "--set", "network.args.hidden=[4]", "--no-use-tensorboard", "--batch-size", 30


@pytest.fixture
def train(cli, monkeypatch):
    """180 samples of three classes, in 6 steps an epoch."""
    monkeypatch.setattr(sys, "argv", ["train.py"])

    def run(*flags, folder="run"):
        result = cli(*SMALL, "--data", blobs_file(), "--experiment-dir", folder, *flags)
        assert (result.status, result.out) == (0, ""), result.err
        return result.err

    return run


def rows(text):
    """The cells of each row: epoch, step, train loss, train accuracy, val loss, val accuracy, and the rest."""
    return [re.split(r"  +", line) for line in text.splitlines() if re.match(r"\d+ (\(\d+%\))? +\d+/\d+ ", line)]


def commands(text):
    return [shlex.split(line)[2:] for line in text.splitlines() if "train.py --" in line]


def test_a_row_covers_its_whole_epoch_and_marks_a_new_best(train):
    text = train("--epochs", 4, "--steps-per-log", 1, "--lr", 2)
    steps, best, marks = records(split="train"), None, []
    assert [row[:2] for row in rows(text)] == [["0", "6/24"], ["1", "12/24"], ["2", "18/24"], ["3", "24/24"]]
    for epoch, (row, val) in enumerate(zip(rows(text), records(split="val"), strict=True)):
        means = [sum(step[name] for step in steps if step["epoch"] == epoch) / 6 for name in ("loss", "accuracy")]
        assert list(map(float, row[2:6])) == pytest.approx([*means, val["loss"], val["accuracy"]], abs=1e-4)
        score = val["accuracy"], -val["loss"]
        marks.append(best is None or score > best)
        best = max(score, best or score)
    assert [row[-1] == "best" for row in rows(text)] == marks and not all(marks)
    assert "top-5" not in text and " lr " not in text and "examples_per_second" not in text
    assert "step 24  epoch 3  val" in Path("run/train.log").read_text()


def test_a_row_is_the_same_across_a_resume_and_the_printed_command_resumes(train, cli):
    unbroken = train("--epochs", 2, folder="unbroken")
    paused = train("--epochs", 2, "--stop-at-step", 10, folder="my run")
    seconds = last("my run").manifest["seconds"]
    (command,) = commands(paused)
    resumed = cli(*command).err
    assert [row[:6] for row in rows(paused + resumed)] == [row[:6] for row in rows(unbroken)]
    assert last("my run").manifest["seconds"]["run"] > seconds["run"] >= seconds["epoch"]
    assert "of it since the resume" in resumed and "covers only" not in resumed


def test_a_row_that_cannot_cover_its_epoch_says_so(train):
    train("--train-steps", 2, folder="first")
    assert "The row of epoch 0 covers only its steps after 2." in train("--continue-from", "first", "--epochs", 1)


def test_validations_inside_an_epoch_and_an_end_inside_one_get_rows(train):
    text = train("--train-steps", 9, "--steps-per-val", 4, "--epochs-per-val", 0)
    assert [row[:2] for row in rows(text)] == [["0 (66%)", "4/9"], ["0", "6/9"], ["1 (33%)", "8/9"], ["1 (50%)", "9/9"]]
    table = text[text.index("\nepoch ") + 1 : text.index("\n\nFinished 9 steps in ")].splitlines()
    assert len({len(line.removesuffix("  best")) for line in table}) == 1


def test_a_long_epoch_is_not_silent_in_a_file(train, monkeypatch):
    monkeypatch.setattr(epoch_rows, "SILENT_SECONDS", 0)
    assert [row[0] for row in rows(train("--train-steps", 2))] == ["0 (16%)", "0 (33%)"]


def test_the_end_has_the_scores_the_report_and_commands_that_work(train, cli):
    text = train("--epochs", 2, folder="./-my run")
    found = summary("-my run")
    val, test = (found["metrics"][split]["accuracy"] for split in ("val", "test"))
    step = int(found["best"]["checkpoint"].rpartition("-")[2])
    assert f"came in epoch {step // 6 - 1}, at step {step}:" in text
    assert re.search(rf"^  accuracy +{val:.4f}  {test:.4f}$", text, re.MULTILINE)
    assert Path(re.search(r"^Report: +(.*)", text, re.MULTILINE)[1]).is_file()
    assert [command[2:] for command in commands(text)] == [["--only-test"], ["--export", "onnx"]]
    assert [cli(*command).status for command in commands(text)] == [0, 0]


def test_no_command_is_offered_that_would_fail(cli, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py"])
    text = cli("--data", "hartmann6", "--train-steps", 1, "--no-use-tensorboard", "--experiment-dir", "run").err
    assert commands(text) == [["--experiment-dir", "run", "--only-test"]]


def test_a_finished_run_says_so_and_its_test_has_no_top_5_of_three_classes(train, cli):
    train("--epochs", 1)
    text = train("--epochs", 1, "--resume")
    assert "all of its 6 steps already" in text and "at rate" not in text
    result = cli("--experiment-dir", "run", "--only-test", "--json")
    assert "balanced accuracy" in result.err and "top-5" not in result.err
    assert result.json["metrics"]["test"]["top5_accuracy"] == 1


def test_on_a_terminal_sentences_break_between_words_and_commands_stay_whole(train, monkeypatch):
    plain = train("--epochs", 1, "--stop-at-step", 0, folder="a")
    monkeypatch.setattr(Console, "width", 50)
    narrow = train("--epochs", 1, "--stop-at-step", 0, folder="b")
    assert len(commands(narrow)[0]) == 3 and len(narrow.splitlines()) > len(plain.splitlines())
    assert max(len(line) for line in narrow.splitlines() if not line.startswith(" ")) <= 50
    assert len(narrow.split()) == len(plain.split())


def test_the_picked_settings_fit_80_columns(caplog):
    caplog.set_level("INFO")
    picks = {"data.augment": ["resized-crop", "flip"], "data.mean": [0.485] * 3, "network.backbone_lr_scale": 1 / 3}
    Config().with_defaults(picks)
    assert caplog.messages[0].splitlines()[1:] == [
        "  data.augment=[resized-crop, flip]  data.mean=[0.485, 0.485, 0.485]",
        "  network.backbone_lr_scale=0.333333",
    ]


def test_quiet_shows_nothing(train):
    assert train("--epochs", 1, "--quiet") == ""


def test_values_for_each_sample_are_not_kept_for_a_whole_epoch(capfd):
    batch = {"x": mx.nd.ones((2, 1)).asnumpy(), "y": mx.nd.ones((2, 1)).asnumpy()}
    task = Scripted(mx.gluon.nn.Dense(1), [batch] * 3, squared_error)
    task.measure = lambda batch, outputs, training: {"seen": [1, 2]}
    task.metrics = lambda sums: {"seen": len(sums["seen"])}
    make(task=task, quiet=False, epochs=None, train_steps=2).train()
    assert "seen" not in last().state()["progress"]["epoch_sums"]
    assert len(rows(text := capfd.readouterr().err)) == 1 and "warning" not in text


@pytest.mark.parametrize("width", [60, 80, 500])
def test_any_names_and_values_stay_aligned_within_the_width(width):
    names = [f"accuracy/a very long name of a head\x1b {number}" for number in range(9)] + ["loss"]
    table = EpochTable([(name != "loss", Column(name, "val")) for name in names], width)
    values = 0, 0.5, -9999.12345, 1e300, -1.2345e-300, float("nan"), -float("inf")
    lines = [line for value in values for line in table.lines({("val", name): value for name in names}, True)]
    assert len({len(line.removesuffix("  best")) for line in lines[1:]}) == 1
    assert len(lines[-1]) <= min(width, WIDTH) and lines[2].endswith("loss") and "\x1b" not in lines[2]


def test_durations():
    shown = map(duration, (0.042, 12.34, 59.99, 3599.6, 7260, 400_000))
    assert list(shown) == ["0.04s", "12.3s", "1m 00s", "1h 00m", "2h 01m", "4d 15h"]
