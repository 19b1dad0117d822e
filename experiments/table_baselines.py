"""Runs on tables beside scikit-learn's models with their defaults, on each run's own splits and inputs.

python -m experiments.table_baselines RUN...         for finished runs
python -m experiments.table_baselines --data $DATA   first trains on each table of docs/results.md
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets, dummy, ensemble, linear_model
from sklearn.metrics import accuracy_score, r2_score
from threadpoolctl import threadpool_limits

from trainer import Trainer, load_config
from trainer.tasks.tabular.data import TableTask

TRAIN = Path(__file__).resolve().parents[1] / "train.py"
PUBLIC_TABLES = {
    "red": ("winequality-red.csv", "quality"),
    "red-classes": ("winequality-red.csv", "quality", "--task", "classification"),
    "white": ("winequality-white.csv", "quality"),
    "white-classes": ("winequality-white.csv", "quality", "--task", "classification"),
    "mpg": ("mpg.csv", "mpg"),
    "penguins": ("penguins.csv", "species"),
    "diamonds": ("diamonds.csv*", "price"),
    "iris": ("iris.csv", "species"),
}


def made_tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Those that come with scikit-learn, Friedman's smooth function with noise, and noise alone."""
    random = np.random.default_rng(0)
    cancer, digits = datasets.load_breast_cancer(), datasets.load_digits()
    return {
        "breast-cancer": (cancer.data, cancer.target),
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "digits": (digits.data, digits.target),
        "smooth": datasets.make_friedman1(2000, noise=1, random_state=0),
        "noise": (random.normal(size=(1000, 10)), random.normal(size=1000)),
    }


def commands(data: Path, folder: Path, only: list[str]) -> Iterator[tuple[str, list[Any]]]:
    for name, (pattern, label, *flags) in PUBLIC_TABLES.items():
        if name in only or not only:
            if not (file := next(data.rglob(pattern), None)):
                sys.exit(f"There is no {pattern} in {data}.")
            yield name, ["--data", file, "--label", label, *flags]
    for name, (inputs, labels) in made_tables().items():
        if name in only or not only:
            file, header = folder / f"{name}.csv", [*(f"x{number}" for number in range(inputs.shape[1])), "y"]
            np.savetxt(file, np.column_stack([inputs, labels]), "%.8g", ",", header=",".join(header), comments="")
            yield name, ["--data", file, "--label", "y"]


def train(run: Path, flags: list[Any]) -> str:
    """Returns the command's processor time and peak memory."""
    command: list[Any] = [sys.executable, TRAIN, *flags, "--experiment-dir", run, "--threads", "1", "--quiet"]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"The run {run.name} failed.")
    return f"{usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss / 2**20:.1f} GB"


def baselines(classifies: bool) -> dict[str, Any]:
    if classifies:
        return {
            "constant": dummy.DummyClassifier(),
            "random forest": ensemble.RandomForestClassifier(random_state=0),
            "boosting": ensemble.GradientBoostingClassifier(random_state=0),
            "histogram boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
        }
    return {
        "constant": dummy.DummyRegressor(),
        "linear": linear_model.RidgeCV(np.logspace(-3, 3, 13)),
        "random forest": ensemble.RandomForestRegressor(random_state=0),
        "boosting": ensemble.GradientBoostingRegressor(random_state=0),
        "histogram boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
    }


def compare(run: Path) -> str:
    """The run's test score, and those of the baselines, which learn from the same training rows."""
    task = Trainer(load_config(experiment_dir=run, only_test=True, quiet=True)).task
    assert isinstance(task, TableTask)
    if task.objective.kind == "tags":
        sys.exit(f"{run} gives tags, and the baselines are for classes and amounts.")
    train, test, network = task.splits["train"], task.splits["test"], task.config.network.name
    ours = json.loads((run / "summary.json").read_text())["metrics"]["test"]
    dense, targets = task.preprocessing.inputs.dense, train.targets.squeeze()
    if network == "char_rnn" and not task.classes:
        constant = np.square(test.targets - train.targets.mean(axis=0)).mean()
        return f"{run.name}, mse: {network} {ours['mse']:.0f}, constant {constant:.0f}"
    metric, score = ("accuracy", accuracy_score) if task.classes else ("r2", r2_score)
    scores = {network: ours[metric]}
    for name, model in baselines(bool(task.classes)).items():
        if (targets.ndim == 1 or "boosting" not in name) and (network != "char_rnn" or name == "constant"):
            with threadpool_limits(1):
                scores[name] = score(test.targets, model.fit(dense(train.inputs), targets).predict(dense(test.inputs)))
    return f"{run.name}, {metric}: " + ", ".join(f"{name} {value:.3f}" for name, value in scores.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="*", type=Path)
    parser.add_argument("--data", type=Path, help="the folder that holds the public tables, at any depth")
    parser.add_argument("--only", nargs="+", default=[], choices=[*PUBLIC_TABLES, *made_tables()], metavar="TABLE")
    parser.add_argument("--seed", default="0", help="the runs' seed, which also cuts their splits")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options = parser.parse_args()
    if not (options.runs or options.data):
        parser.error("give runs, or --data")
    for run in options.runs:
        print(compare(run), flush=True)
    if options.data:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
            # All runs come first: a child's peak memory starts at its parent's, which the baselines raise.
            runs = commands(options.data, folder, options.only)
            costs = {name: train(folder / name, [*flags, "--seed", options.seed]) for name, flags in runs}
            for name, cost in costs.items():
                print(f"{compare(folder / name)}; our run took {cost}", flush=True)


if __name__ == "__main__":
    main()
