"""The choice between the network and the forest, for a table whose run names neither."""

import numpy as np
import pytest

from tests.data.tables.support import colours, write
from tests.support import assert_same_end, finish, start
from trainer import Trainer, load_config, load_run
from trainer.tasks.tabular import choice
from trainer.training.trials import Trials

RUN = "--data", "table.csv", "--label", "y", "--set", "output.use_tensorboard=false"


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr("trainer.tasks.tabular.defaults._STEPS", 100)


def stripes(count=300, name="table.csv", labels=("0.5", "1.5")):
    """Trees learn at once that the label alternates with x, and a small network does not."""
    values = np.random.default_rng(count).integers(30, size=count)
    return write([["x", "y"], *([x + 0.5, labels[x % 2]] for x in values)], name)


def plane(count=300):
    """A sum of many inputs, which trees can only approach in steps."""
    inputs = np.random.default_rng(0).normal(size=(count, 12)).round(3)
    return write([[*"abcdefghijkl", "y"], *([*row, round(row.sum(), 3)] for row in inputs)])


def opened(compare_networks=True, **settings):
    config = load_config({"data": "table.csv", "label": "y", "experiment_dir": "run", "quiet": True}, settings)
    return Trainer(config, compare_networks=compare_networks)


@pytest.fixture
def trials(monkeypatch):
    """The task of each trial that is run."""
    tasks, run = [], Trials.run
    monkeypatch.setattr(Trials, "run", lambda self, task: tasks.append(task) or run(self, task))
    return tasks


@pytest.mark.parametrize(
    ("labels", "task", "metric"),
    [
        (("0.5", "1.5"), "regression", "r2"),
        (("odd", "even"), "classification", "accuracy"),
        (("a|b", "c|d"), "multi-label", "mean_ap"),
    ],
)
def test_the_forest_is_chosen_where_it_is_better_and_every_mode_takes_its_run(cli, trials, labels, task, metric):
    stripes(labels=labels)
    result = cli(*RUN, "--task", task, "--experiment-dir", "run", "--json")
    assert "Chose forest" in result.err
    assert "--network mlp says otherwise" in result.err
    assert result.json["metrics"]["test"][metric] > 0.99

    trials.clear()
    assert cli("--experiment-dir", "run", "--only-test", "--json").json["metrics"]["test"][metric] > 0.99
    assert cli("--experiment-dir", "run", "--predict", "table.csv").status == 0
    assert cli("--experiment-dir", "run", "--export", "onnx").status == 0
    assert "do not shape it: run.epochs" in cli(*RUN, "--experiment-dir", "run", "--resume", "--epochs", 9).err
    assert (load_run("run").config.network.name, trials) == ("forest", [])


@pytest.mark.parametrize("flag", ["--init-from", "--continue-from"])
def test_training_on_from_a_forest_names_the_way_out(cli, flag):
    stripes()
    assert "TensorBoard will not" not in cli(*RUN[:4], "--experiment-dir", "run").err
    result = cli(*RUN, flag, "run", "--experiment-dir", "more")
    assert result.status == 2
    assert "holds a forest" in result.err
    assert "--network mlp" in result.err
    assert "as --experiment-dir" in cli(*RUN, "--init-from", "run", "--only-test").err


@pytest.mark.parametrize("table", [stripes, plane])
def test_a_bare_resume_follows_a_stop_during_the_comparison(cli, monkeypatch, table):
    def stop(self, task):
        raise SystemExit(130)  # as a signal does

    table()
    command = *RUN, "--task", "regression", "--test-fraction", 0.3
    with monkeypatch.context() as patch:
        patch.setattr(Trials, "run", stop)
        assert "Add --resume" in cli(*command, "--seed", 1, "--experiment-dir", "run").err
        assert cli(*command, "--seed", 2, "--experiment-dir", "run", "--resume").status == 130
    assert "no sound checkpoint" in cli("--experiment-dir", "run", "--only-test").err
    assert cli("--experiment-dir", "run", "--resume").status == 0
    assert cli(*command, "--seed", 2, "--experiment-dir", "whole").status == 0
    assert_same_end("run", "whole")


def test_a_refused_command_leaves_the_folder_free_and_a_forest_says_that_it_cannot_pause(cli):
    stripes()
    assert cli(*RUN, "--experiment-dir", "run", "--metric", "unknown").status == 2
    result = cli(*RUN, "--experiment-dir", "run", "--stop-at-step", 5, "--json")
    assert ("--stop-at-step does not pause it" in result.err, result.json["status"]) == (True, "finished")


def test_a_chosen_network_trains_and_resumes_as_a_named_one(cli):
    plane()
    paused = cli(*RUN, "--experiment-dir", "run", "--stop-at-step", 10, "--json")
    assert ("Chose mlp" in paused.err, paused.json["status"]) == (True, "paused")
    assert "Comparing" not in cli(*RUN, "--experiment-dir", "run", "--resume").err
    assert "Comparing" not in cli(*RUN, "--experiment-dir", "named", "--network", "mlp").err
    assert_same_end("run", "named")


@pytest.mark.parametrize("network", ["mlp", "forest"])
def test_a_trial_scores_what_a_run_would(network):
    plane()
    made = opened(network=network, use_tensorboard=False)
    sums = Trials(made.world, made.contexts[0], made.threads, made.turns).run(made.task)
    assert made.task.metrics(sums)["r2"] == made.train().metrics["test"]["r2"]


def test_folds_part_the_training_rows_and_a_tie_goes_to_the_network(trials):
    write([["x", "y"], *([number % 2 * 10 + number / 100, "ab"[number % 2]] for number in range(80))])
    made = opened()
    assert made.config.network.name == "mlp"
    rows = {name: sorted(split.names) for name, split in made.task.splits.items()}
    for task in trials:
        assert sorted([*task.splits["train"].names, *task.splits["test"].names]) == rows["train"]
        assert sorted(task.splits["val"].names) == rows["val"]
    assert sorted(row for task in trials[::2] for row in task.splits["test"].names) == rows["train"]


def test_the_users_validation_split_decides_if_it_is_large_enough(trials):
    stripes()
    made = opened(val_dir=str(stripes(200, "val.csv")))
    assert [task.splits["test"] is made.task.splits["val"] for task in trials] == [True, True]
    made = opened(val_dir=str(stripes(199, "val.csv")))
    assert trials[-1].splits["test"] is not made.task.splits["val"]


@pytest.mark.parametrize(
    "settings",
    [
        {"epochs": 5},
        {"lr": 0.01},
        {"optimizer": "adam"},
        {"batch_size": 8},
        {"early_stop": 2},
        {"ema": 0.9},
        {"network.args": {"hidden": [4]}},
        {"find_lr": True},
        {"summary": True},
        {"compare_networks": False},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_what_needs_a_network_gets_one(trials, settings):
    stripes()
    assert (opened(**settings).config.network.name, trials) == ("mlp", [])


def test_python_code_keeps_the_network_unless_it_asks():
    stripes()
    assert Trainer(load_config(data="table.csv", label="y", quiet=True)).network[0].weight.shape == (128, 1)


@pytest.mark.parametrize("settings", [{"devices": "cpu:0,1"}, {"val_fraction": 0}, {"metric": "f1"}])
def test_other_settings_leave_the_choice_open(settings):
    stripes(labels=("odd", "even"))
    assert opened(**settings).config.network.name == "forest"


def test_texts_and_tables_of_extreme_size_are_not_compared(cli, trials, monkeypatch):
    assert opened(data=str(write(colours())), label="red,green,blue").config.network.name == "char_rnn"
    stripes(40)
    assert "29 training rows are too few" in cli(*RUN, "--stop-at-step", 1, "--experiment-dir", "small").err
    stripes()
    monkeypatch.setattr(choice, "_MOST_CELLS", 200)
    assert "slow on 216 rows of 1 inputs" in cli(*RUN, "--stop-at-step", 1, "--experiment-dir", "large").err
    assert not trials


def test_ranks_agree_on_the_choice():
    pytest.importorskip("mpi4py")
    stripes()
    result = finish(start(*RUN, "--experiment-dir", "run", "--ranks", 2, "--json"))
    assert (result.status, result.err.count("Chose forest")) == (0, 1), result.err
