"""--metric, held against scikit-learn's figures for the run's own predictions."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

from tests.support import (
    Scripted,
    assert_same_end,
    blobs,
    board,
    make,
    records,
    saved_steps,
    sequence,
    squared_error,
    summary,
)
from trainer import InputError, Trainer, load_config, load_run, mx

OWN = """
import os
import mxnet as mx
import numpy as np

MCC, Pearson, RMSE, top_2 = mx.metric.MCC, mx.metric.PearsonCorrelation, mx.metric.RMSE, mx.metric.TopKAccuracy(2)

def composite():
    return mx.metric.create(["acc", mx.metric.F1(name="their_f1"), "ce"])

def custom():
    return mx.metric.CustomMetric(lambda labels, outputs: outputs[np.arange(len(labels)), labels].min(), "lowest")

class Misses(mx.metric.EvalMetric):
    def __init__(self):
        super().__init__("misses")

    def update(self, labels, outputs):
        self.sum_metric += (outputs.argmax(axis=1) != labels).sum().asscalar()
        self.num_inst = 1

def wrong(labels, outputs):
    if os.path.exists("broken"):
        raise OSError("no table")
    return (outputs.argmax(axis=1) != labels).mean()

def extremes(labels, outputs):
    return {"largest": labels.max(), "rows": len(outputs), "gap": np.abs(labels - outputs).max()}

def hits_per_miss(labels, outputs):
    hits = int((outputs.argmax(axis=1) == labels).sum())
    return hits / (len(labels) - hits)

def confidence(labels, outputs): return outputs.max(axis=1).mean()
def stated(labels, outputs): return outputs.max(axis=1).mean()
stated.direction = "min"

def typo(labels, outputs): return outptus
def unreduced(labels, outputs): return outputs.argmax(axis=1) == labels
def accuracy(labels, outputs): return 1
def step(labels, outputs): return 1
def nothing(): return 3
def losses(): return mx.metric.Loss("mean")
def twice(): return [mx.metric.PCC(), mx.metric.PCC()]
"""


@pytest.fixture(autouse=True)
def _own_metrics():
    Path("own.py").write_text(OWN)


def own(*names):
    return [f"own.py:{name}" for name in names]


def data(classes=3):
    """The test split is sorted by class, so a mean over its batches would be far off."""
    x, y = blobs(41, classes=classes, seed=1)
    return blobs(60, classes=classes), (x[np.argsort(y)] * 0.5, np.sort(y))


def outputs_of(trainer, x):
    return trainer.network(mx.nd.array(x, trainer.contexts[0])).asnumpy()


@pytest.mark.parametrize("spread", [{}, {"devices": "cpu:0,1,2", "accum_steps": 2}])
def test_metrics_that_are_no_sums_cover_the_whole_split(spread):
    _, (x, y) = splits = data(classes=2)
    chosen = ["f1", "auc", *own("MCC", "composite", "custom", "Misses", "wrong")]
    trainer = make(dataset=splits, batch_size=8, metric=chosen, **spread)
    found, logits = trainer.train().metrics["test"], outputs_of(trainer, x)
    predicted = logits.argmax(axis=1)
    expected = {
        "f1": reference.f1_score(y, predicted),
        "their_f1": reference.f1_score(y, predicted),
        "auc": reference.roc_auc_score(y, softmax(logits, axis=1)[:, 1]),
        "mcc": reference.matthews_corrcoef(y, predicted),
        "cross-entropy": found["loss"],
        "lowest": logits[np.arange(41), y].min(),
        "misses": (predicted != y).sum(),
        "wrong": 1 - found["accuracy"],
    }
    assert 0 < expected["f1"] < 1
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_many_classes_and_every_place_that_shows_a_metric(cli):
    (x_train, y_train), (x, y) = data()
    np.savez("blobs.npz", x_train=x_train, y_train=y_train, x_test=x, y_test=y)
    flags = "--data blobs.npz --network mlp --epochs 2 --experiment-dir run --json --metric f1 --metric own.py:top_2"
    found = cli(*flags.split(), "--best-metric", "auc").json
    rows = load_run("run").predict(x, top_k=3)
    ranks = [{row[f"label{n}"]: row[f"probability{n}"] for n in ("", "_2", "_3")} for row in rows]
    shares = np.array([[row[label] for label in "012"] for row in ranks])
    test = found["metrics"]["test"]
    assert test["f1"] == pytest.approx(reference.f1_score(y, shares.argmax(axis=1), average="macro"))
    assert test["auc"] == pytest.approx(reference.roc_auc_score(y, shares, multi_class="ovr"))
    assert test["top_k_accuracy_2"] == pytest.approx(reference.top_k_accuracy_score(y, shares, k=2))
    assert found["best"]["value"] == max(record["auc"] for record in records(split="val"))
    assert len(board().Scalars("val/top_k_accuracy_2")) == 2
    assert "top k accuracy 2" in Path("run/report.html").read_text()

    testing = ["--only-test", "--json", "--experiment-dir", "moved"]
    Path("run").rename("moved")
    Path("own.py").write_text("def top_2(labels, outputs): return 7")
    assert cli(*testing).json["metrics"]["test"] == test
    assert cli(*testing, "--metric", "own.py:top_2").json["metrics"]["test"]["top_2"] == 7


def test_amounts_come_in_their_own_units():
    x = blobs(80)[0]
    y = 1000 + 50 * x[:, 0].astype(float)
    for name, rows in ("train.csv", slice(50)), ("test.csv", slice(50, None)):
        np.savetxt(name, np.c_[x, y][rows], delimiter=",", header="a,b,c,d,e,price", comments="")
    settings = {"data": "train.csv", "test_dir": "test.csv", "label": "price", "batch_size": 7}
    found = make(**settings, metric=own("Pearson", "RMSE", "extremes"), best_metric="gap").train().metrics["test"]
    predicted = np.array([row["price"] for row in load_run("run").predict("test.csv")])
    assert found["pearsonr"] == pytest.approx(np.corrcoef(predicted, y[50:])[0, 1], abs=1e-4)
    assert found["rmse"] == pytest.approx(found["mse"] ** 0.5, rel=1e-4)
    assert (found["largest"], found["rows"]) == (pytest.approx(y[50:].max()), 30)
    assert summary()["best"]["value"] == min(record["gap"] for record in records(split="val"))
    with pytest.raises(InputError, match="f1 scores classes, and this run's labels are amounts"):
        make("other", **settings, metric="f1")


def test_tags_keep_their_own_f1_and_give_marks():
    x = blobs(40)[0]
    splits = [(x, (x[:, :3] > 0.5).astype(int))] * 2
    Path("tags.py").write_text("def exact(labels, outputs): return ((outputs > 0) == labels).all(axis=1).mean()")
    trainer = make(dataset=splits, metric=["f1", "auc", "tags.py:exact"])
    found = trainer.train().metrics["test"]
    assert found["exact"] == reference.accuracy_score(splits[1][1], outputs_of(trainer, x) > 0)


def test_the_direction_is_stated_or_measured_or_asked_for():
    def mode(name, **settings):
        return make(dataset=data(), metric=own(name), best_metric=name, **settings).config.run.best_mode

    assert (mode("wrong"), mode("stated"), mode("confidence", best_mode="max")) == ("min", "min", "max")
    assert mode("hits_per_miss") == "max"  # it fails on perfect answers
    with pytest.raises(InputError, match="Give --best-mode min or max"):
        mode("confidence")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own.py:typo", r"own.py:typo failed at line \d+: NameError(.|\n)*logits of shape \(6, 3\)"),
        ("own.py:unreduced", r"must give a number.*shape \(6,\)"),
        ("own.py:accuracy", "reports already"),
        ("own.py:step", "reports already"),
        ("own.py:nothing", "gives 3"),
        ("own.py:losses", "would average the network's outputs"),
        ("own.py:twice", "two values one name"),
        ("own.py:MCC", "only supports binary"),
        ("own.py:RMSE", "scores amounts"),
        ("own.py:absent", "Unknown function"),
        ("auk", "Did you mean 'auc'"),
    ],
)
def test_a_broken_metric_fails_before_anything_is_written(name, message):
    with pytest.raises(InputError, match=message):
        make(dataset=data(), metric=name)
    assert not Path("run").exists()


def test_tasks_without_labels_and_outputs_say_so():
    with pytest.raises(InputError, match=r"task autoencoder has none\. It reports loss, mse"):
        Trainer(load_config(task="autoencoder", metric="f1", quiet=True), data=blobs())
    x = blobs(4)[0]
    with pytest.raises(InputError, match="Use the task's measure and metrics"):
        make(task=Scripted(sequence(mx.gluon.nn.Dense(5)), [{"x": x, "y": x}], squared_error), metric=own("wrong"))


def test_a_resume_uses_the_copy_and_may_add_a_metric():
    settings = {"metric": own("wrong"), "best_metric": "wrong", "dataset": data(), "batch_size": 16}
    make("whole", **settings).train()
    make(**settings).train(stop_at_step=5)
    shutil.copytree("run", "more")
    Path("own.py").write_text("def wrong(labels, outputs): return 0")
    make(**settings, resume=True).train()
    assert_same_end("run", "whole")
    more = make("more", dataset=data(), resume=True, metric=[*own("wrong"), "auc"]).train()
    assert more.metrics["test"].keys() == {*summary()["metrics"]["test"], "auc"}


def test_a_metric_that_breaks_later_loses_no_work(capfd):
    settings = {"metric": own("wrong"), "dataset": data(), "batch_size": 16}
    make("whole", **settings, best_metric="wrong").train()
    shown, deciding = make("shown", **settings), make(**settings, best_metric="wrong")
    Path("broken").touch()
    assert shown.train().status == "finished" and summary("shown")["metrics"]["test"]["wrong"] is None
    assert capfd.readouterr().err.count("no table") == 1
    with pytest.raises(InputError, match="the run is saved and stops"):
        deciding.train()
    assert saved_steps() == [4]
    Path("broken").unlink()
    make(dataset=data(), resume=True).train()
    assert_same_end("run", "whole")
