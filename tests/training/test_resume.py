import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import (
    TINY,
    assert_close,
    assert_same_end,
    blobs,
    board,
    digest,
    last,
    make,
    photos,
    records,
    saved_steps,
    weights,
)
from trainer import InputError

NOISY = {
    "network": {"name": "cnn", "args": {"channels": [4], "hidden": [8], "dropout": 0.2, "batch_norm": True}},
    "augment": "crop,flip,colour,erase,mixup",
    "batch_size": 8,
    "steps_per_log": 4,
    "epochs": 3,
}
EVERYTHING = {
    "ema": 0.9,
    "devices": "cpu:0,1",
    "sparsity": {"target": 0.5, "every": 2},
    "steps_per_val": 2,
    "schedule": {"name": "sockeye.plateau-reduce", "args": {"reduce_num_not_improved": 2}},
    "update.groups": [{"pattern": "^0", "optimizer": {"name": "rmsprop", "period": 3, "clip_norm": 1}}],
}


@pytest.mark.parametrize("more", [EVERYTHING, {"accum_steps": 2, "average_checkpoints": 2, "lr_schedule": "cosine"}])
def test_a_run_paused_at_every_step_ends_as_an_unbroken_one(more):
    settings = NOISY | more | {"data": str(photos("photos", count=14))}
    unbroken = make("unbroken", **settings).train()
    make(**settings).train(stop_at_step=0)
    for step in range(1, unbroken.global_step + 1):
        resumed = make(resume=True, num_workers=step % 3, stop_at_step=step).train()
    assert resumed == unbroken
    assert_same_end("run", "unbroken")


def test_patience_survives_a_resume():
    settings = {"lr": 0, "epochs": 20, "early_stop": 3}
    assert make("unbroken", **settings).train().global_step == 4 * 21
    make(**settings).train(stop_at_step=70)
    make(resume=True).train()
    assert_same_end("run", "unbroken")


def test_with_a_moving_average_the_scored_weights_are_saved():
    trained = make(ema=0.9).train()
    assert make(only_test=True).test().metrics == trained.metrics
    assert (last().state()["raw_weights"]["0.weight"] != weights()["0.weight"]).any()


def test_each_step_shows_once_after_work_is_lost(cli):
    cli(*TINY, "--epochs", 3, "--steps-per-log", 5)
    shutil.copytree("run", "unbroken")
    for step in 42, 63:
        shutil.rmtree(f"run/checkpoints/step-{step:08d}")
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"step": 6')
    assert cli("--experiment-dir", "run", "--resume").status == 0
    assert_same_end("run", "unbroken")
    steps = [record["step"] for record in records(split="train")]
    assert [event.step for event in board().Scalars("train/loss")] == steps
    logged = [line.split() for line in Path("run/train.log").read_text().splitlines()]
    assert [int(words[3]) for words in logged if words[2] == "step" and words[6] == "train"] == steps


def test_resuming_a_finished_run_adds_nothing():
    finished, before = make().train(), records()
    assert (make(resume=True).train(), records()) == (finished, before)


def test_a_job_script_can_always_pass_resume(cli):
    script = [*TINY, "--epochs", 2, "--resume", "--json"]
    first = cli(*script, "--stop-at-step", 7)
    assert "starting from step 0" in first.err
    assert (first.status, first.json["status"], first.json["global_step"]) == (0, "paused", 7)
    assert cli(*script).json["status"] == "finished"


def test_going_back_to_an_epoch(cli):
    cli(*TINY, "--epochs", 4, "--keep-checkpoints", 3)
    gone = cli("--experiment-dir", "run", "--resume", "--checkpoint-epoch", 0)
    assert gone.status == 2
    assert "Epochs that remain: 1, 2, 3" in gone.err
    result = cli("--experiment-dir", "run", "--resume", "--checkpoint-epoch", 1, "--stop-at-step", 42, "--json")
    assert result.json["best"]["checkpoint"] == "checkpoints/step-00000042"
    assert (saved_steps(), records()[-1]["step"]) == ([42], 42)
    assert len(list(Path("run/abandoned").glob("*/checkpoints/step-*"))) == 2


def test_other_masks_are_announced(cli):
    make().train(stop_at_step=1)
    result = cli("--experiment-dir", "run", "--resume", "--stop-at-step", 2, "--set", "devices.fast_dropout=false")
    assert "may differ from an unbroken run's: fast_dropout True -> False" in result.err


def test_on_other_towers_and_threads_after_a_move(cli):
    make("unbroken", optimizer="momentum").train()
    make(optimizer="momentum").train(stop_at_step=10)
    shutil.move("run", "moved")
    result = cli("--experiment-dir", "moved", "--resume", "--devices", "cpu:0,1,2")
    assert "rounding may differ" in result.err
    assert_close(weights("moved"), weights("unbroken"))


def test_declared_changes_are_applied_and_logged(cli):
    make(lr=0.01).train()
    assert cli("--experiment-dir", "run", "--resume", "--epochs", 3, "--lr", 0.002).status == 0
    assert "Changed on resume: optimizer.lr: 0.01 -> 0.002" in Path("run/train.log").read_text()
    assert [record["lr"] for record in records(split="train")] == [0.01, 0.01, 0.002, 0.002]
    assert make(resume=True).config.run.epochs == 3


def test_other_changes_are_refused_with_the_difference(cli):
    make().train(stop_at_step=3)
    before = digest("run")
    result = cli("--experiment-dir", "run", "--resume", "--batch-size", 32, "--optimizer", "sgd")
    assert (result.status, digest("run")) == (2, before)
    assert "data.batch_size: 64 -> 32" in result.err
    assert "optimizer.name: adam -> sgd" in result.err


def test_data_may_move_but_not_change():
    make(data=str(photos("photos")), val_fraction=0).train(stop_at_step=1)
    shutil.move("photos", "elsewhere")
    assert make(resume=True, data="elsewhere").train().status == "finished"
    Image.new("RGB", (16, 16)).save("elsewhere/cat/0.png")
    with pytest.raises(InputError, match="train: 24 samples as before, but with other content"):
        make(resume=True).train()
    Path("elsewhere/cat/0.png").unlink()
    with pytest.raises(InputError, match="train: 24 samples -> 23"):
        make(resume=True).train()


def test_init_from_takes_weights_only_and_says_what_did_not_match(cli):
    make("digits").train()
    images = photos("photos", size=(8, 8))
    result = cli(*TINY, "--data", images, "--set", "data.channels=1", "--init-from", "digits", "--stop-at-step", 0)
    assert "Not restored: 1.weight, 1.bias" in result.err
    assert "1.weight is (10, 16) there, but (2, 16) here" in result.err
    np.testing.assert_array_equal(weights()["0.weight"], weights("digits")["0.weight"])
    assert last().state()["optimizer"]["rules"]["main"] == {"slots": {}, "count": 0}


def test_settings_that_the_caller_replaces_take_effect():
    trainer = make(dataset=blobs(), epochs=1)
    steps = trainer.train().global_step
    trainer.config = trainer.config.replace({"run.epochs": 3})
    assert trainer.train().global_step == 3 * steps
