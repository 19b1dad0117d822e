import json
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import ROOT, assert_same_end, blobs_file, digest, records, summary
from trainer.commands.main import main
from trainer.report.console import Console
from trainer.tools.sweep import search, worker
from trainer.tools.sweep.claims import Claim
from trainer.tools.sweep.folder import SweepFolder
from trainer.tools.sweep.training import MOST_KILLS, TrialRun

SMALL = ["--network", "mlp", "--set", "network.args.hidden=[8]", "--no-use-tensorboard", "--no-tuned", "--epochs", "3"]


def command(space, trials, folder="sweep", data=None):
    Path("space.yaml").write_text(space)
    flags = ["--data", data or blobs_file(), *SMALL, "--val-fraction", "0.3", "--best-metric", "loss", "--json"]
    return [*flags, "--sweep", "space.yaml", "--trials", str(trials), "--experiment-dir", str(folder)]


def run_with(result, lr):
    return next(trial for trial in result["trials"] if trial["settings"]["lr"] == lr)


RATES = "lr: [0.1, 0.05, 0.0002, 0.0001, 1e+38]\noptimizer: [sgd]"


@pytest.fixture(scope="module", autouse=True)
def _quick():
    """Pruning starts once one trial has finished. Collecting garbage is slow in a process that has run many tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "FINISHED_BEFORE_PRUNING", 1)
        patch.setattr(worker, "gc", SimpleNamespace(collect=lambda: None))
        yield


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("unbroken"))
        patch.setenv("GLUON_TRAIN_CACHE", str(folder / "cache"))
        assert main(command(RATES, 5)) == 0
    return folder / "sweep"


def test_the_winner_is_chosen_on_validation_and_alone_is_tested(unbroken):
    result = summary(unbroken)
    assert [trial["run"] for trial in result["trials"]] == [f"trial-00{number}" for number in range(5)]
    assert {trial["status"] for trial in result["trials"]} == {"finished", "pruned", "diverged"}
    assert run_with(result, 1e38)["value"] is None and "finite" in run_with(result, 1e38)["error"]
    for trial in result["trials"]:
        run, losses = unbroken / trial["run"], [row["loss"] for row in records(unbroken / trial["run"], "val")]
        assert len(records(run, "test")) == (trial["run"] == result["best"]["run"])
        if trial["status"] != "diverged":
            assert trial["value"] == min(losses) >= result["best"]["value"]
            assert (len(losses) < 3) == (trial["status"] == "pruned")
    assert result["best"]["test"] == summary(unbroken / result["best"]["run"])["metrics"]["test"]
    page = (unbroken / "report.html").read_text()
    assert all(f'href="{trial["run"]}/report.html"' in page for trial in result["trials"])


def test_the_winners_config_repeats_it(cli, unbroken):
    winner = unbroken / summary(unbroken)["best"]["run"]
    assert cli("--config", winner / "config.yaml", "--experiment-dir", "again").status == 0
    assert_same_end("again", winner)


def test_killed_again_and_again_it_ends_as_the_unbroken_sweep(cli, unbroken, monkeypatch):
    """It is cut off before it records each trial's end and the winner's test, and once after it records a score."""
    write_trial, seen = SweepFolder.write_trial, set()

    class Killed(BaseException):
        pass

    def write_or_die(folder, trial):
        if trial.status == "running":
            write_trial(folder, trial)
        moment = trial.number, trial.status, len(trial.curve), trial.test is None
        is_fatal = trial.has_ended or (trial.number, len(trial.curve)) == (0, 2)
        if trial.status == "interrupted" or (is_fatal and moment not in seen):
            seen.add(moment)
            raise Killed
        write_trial(folder, trial)

    monkeypatch.setattr(SweepFolder, "write_trial", write_or_die)
    arguments, kills = command(RATES, 5), 0
    while True:
        try:
            result = cli(*arguments).json
            break
        except Killed:
            arguments, kills = ["--experiment-dir", "sweep", "--resume", "--json"], kills + 1
    assert kills >= 7 and result == summary(unbroken)
    for trial in result["trials"]:
        if trial["status"] != "diverged":
            assert_same_end(Path("sweep", trial["run"]), unbroken / trial["run"])
    assert "Resuming from" in Path("sweep/trial-000/train.log").read_text()


def test_a_trial_that_is_killed_every_time_fails_and_the_sweep_goes_on(cli, monkeypatch):
    class Killed(BaseException):
        pass

    write_trial = SweepFolder.write_trial

    def die(run, trainer):
        if trainer.folder.name == "trial-000":
            raise Killed

    def write_unless_dying(folder, trial):
        if trial.status != "interrupted":
            write_trial(folder, trial)

    monkeypatch.setattr(TrialRun, "_check_conditions", die)
    monkeypatch.setattr(SweepFolder, "write_trial", write_unless_dying)
    arguments = [*command("lr: [0.1, 0.01]", 2), "--resume"]
    for _ in range(MOST_KILLS):
        with pytest.raises(Killed):
            cli(*arguments)
    killed, other = cli(*arguments).json["trials"]
    assert (killed["status"], other["status"]) == ("failed", "finished") and "killed 3 times" in killed["error"]


def test_kills_count_only_while_the_trial_gets_no_further(unbroken):
    shutil.copytree(unbroken, "sweep")
    folder = SweepFolder(Path("sweep"))
    trial = replace(folder.read_trials()[0], first_step=0, starts=MOST_KILLS)
    TrialRun(folder.read_sweep(), trial, folder, Console(quiet=True), lambda: None).start()
    assert trial.first_step > 0 and folder.read_trials()[0].starts == 1


def test_a_warning_about_the_data_is_shown_once_and_logged_by_every_trial(cli):
    Path("net.py").write_text(
        "import logging\n"
        "from mxnet.gluon import nn\n"
        "def make(outputs, hidden):\n"
        "    logging.getLogger('data').warning('an odd file')\n"
        "    return nn.Dense(outputs)\n"
    )
    result = cli(*(each.replace("mlp", "net.py:make") for each in command("lr: [0.1, 0.01]", 2)))
    assert result.err.count("an odd file") == 1 and "an odd file" in Path("sweep/trial-001/train.log").read_text()


def test_a_finished_sweep_trains_nothing_and_refuses_other_settings(cli, unbroken):
    shutil.copytree(unbroken, "sweep")
    before = digest("sweep/trial-000")
    assert cli("--experiment-dir", "sweep", "--resume", "--json").json == summary(unbroken)
    assert "no other settings to try" in cli("--experiment-dir", "sweep", "--resume", "--trials", 9).out
    assert digest("sweep/trial-000") == before
    assert "Add --resume" in cli(*command(RATES, 5)).err
    assert "other values for lr" in cli(*command("lr: [1]\noptimizer: [sgd]", 5), "--resume").err
    assert "other values for run.epochs" in cli("--experiment-dir", "sweep", "--resume", "--epochs", 9).err
    assert "holds a sweep" in cli("--experiment-dir", "sweep", "--only-test").err
    assert "holds a sweep" in cli("--experiment-dir", "sweep").err


@pytest.mark.parametrize("moment", ["on_step", "on_record"])
def test_a_signal_stops_the_sweep_even_when_it_is_too_late_to_stop_the_run(cli, monkeypatch, moment):
    def on_record(run, trainer, record):
        if record["split"] == "val" and record["epoch"] == 2:
            monkeypatch.setattr(trainer._stop, "poll", lambda step: signal.raise_signal(signal.SIGTERM))

    hooks = {"on_step": lambda *arguments: signal.raise_signal(signal.SIGTERM), "on_record": on_record}
    monkeypatch.setattr(TrialRun, moment, hooks[moment])
    monkeypatch.setattr(sys, "argv", ["train.py"])
    result = cli(*command("lr: [0.1, 0.01]", 2))
    assert result.status == 128 + signal.SIGTERM and result.json["status"] == "interrupted"
    assert "train.py --experiment-dir sweep --resume" in result.err
    assert [trial["status"] for trial in result.json["trials"]] == [
        "interrupted" if moment == "on_step" else "finished"
    ]


def test_another_workers_trial_is_left_alone_until_that_worker_dies(cli, monkeypatch):
    arguments = command("lr: [0.1, 0.01]", 2)
    with monkeypatch.context() as patch:
        patch.setattr(TrialRun, "on_step", lambda *arguments: signal.raise_signal(signal.SIGTERM))
        cli(*arguments)
    blobs_file(count=210)
    assert "the validation data" in cli(*arguments, "--resume").err
    blobs_file()
    other = Claim(Path("sweep/trial-000"))
    assert other.acquire()
    steps_while_waiting = []

    def die(seconds):
        steps_while_waiting.append([summary(f"sweep/trial-00{number}")["global_step"] for number in (0, 1)])
        other.release()

    monkeypatch.setattr(worker, "sleep", die)
    result = cli(*arguments, "--resume").json
    assert [trial["status"] for trial in result["trials"]] == ["finished"] * 2
    assert steps_while_waiting == [[1, summary("sweep/trial-001")["global_step"]]]


def test_a_trial_that_fails_is_recorded_and_its_text_stays_text(cli):
    Path("net.py").write_text(
        "from mxnet.gluon import nn\n"
        "def make(outputs, hidden, width):\n"
        "    assert width != 2, '<i>'\n"
        "    return nn.Dense(outputs)\n"
    )
    arguments = [each.replace("mlp", "net.py:make") for each in command("network.args.width: {low: 1, high: 3}", 3)]
    trials = cli(*arguments).json["trials"]
    assert {each["settings"]["network.args.width"]: each["status"] for each in trials if "error" in each} == {
        2: "failed"
    }
    assert "&lt;i&gt;" in (page := Path("sweep/report.html").read_text()) and "<i>" not in page


def test_it_fails_if_no_trial_finishes(cli):
    result = cli(*command("lr: [1e+38]\noptimizer: [sgd]", 1))
    assert result.status == 1 and "No trial finished" in result.err and json.loads(result.out)["best"] is None


def test_the_encoding_of_a_table_may_be_swept(cli):
    Path("table.csv").write_text(
        "a,b,kind\n" + "".join(f"{row / 7},{row % 5 / 3},{'xy'[row % 2]}\n" for row in range(60))
    )
    result = cli(*command("table.ignore: [[a], [b]]", 2, data="table.csv"), "--label", "kind").json
    assert [trial["status"] for trial in result["trials"]] == ["finished"] * 2


@pytest.mark.parametrize(
    ("space", "flags", "message"),
    [
        ("network.args.dropuot: [0.1]", [], "Did you mean 'dropout'"),
        ("network.args.dropout: {low: 0, high: 1.5}", [], "below 1"),
        ("optimizer: [momentum, adam]\nmomentum: [0.9]", [], "optimizer=adam, momentum=0.9 cannot be trained"),
        ("seed: [1, 2]", [], "validation data"),
        ("val_fraction: [0.1, 0.2]", [], "validation data"),
        ("best_metric: [loss, accuracy]", [], "same metric"),
        ("label_smoothing: [0, 0.1]", [], "changes what loss measures"),
        ("lr: [0.1]", ["--val-fraction", 0], "there is none"),
        ("lr: [0.1]", ["--ranks", 2], "one process"),
    ],
)
def test_refusals_come_before_anything_is_written(cli, space, flags, message):
    result = cli(*command(space, 2), *flags)
    assert result.status == 2 and message in result.err and not Path("sweep").exists()


def test_without_optuna_it_names_the_extra(cli, monkeypatch):
    for name in [name for name in sys.modules if ".sweep" in name and name.startswith("trainer.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert f"{ROOT}[sweep]" in cli(*command("lr: [0.1]", 1)).err
