"""The loss gets all of a network's outputs, and the first is scored, predicted and exported."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy.special import softmax

from tests.support import assert_close, blobs, make, weights
from trainer import InputError, load_run, mx

MODEL = """
from mxnet import autograd, gluon
from mxnet.gluon import nn

entropy = gluon.loss.SoftmaxCrossEntropyLoss()

class Heads(nn.HybridBlock):
    def __init__(self, outputs, always=True, side=None):
        super().__init__()
        self.always, self.trunk = always, nn.Dense(8, activation="tanh")
        self.out, self.side = nn.Dense(outputs), nn.Dense(side or outputs)

    def hybrid_forward(self, F, x):
        x = self.trunk(x)
        return (self.out(x), self.side(x)) if self.always or autograd.is_training() else self.out(x)

def indexed(outputs, labels):
    return entropy(outputs[0], labels) + 0.3 * entropy(outputs[1], labels)

def summed(outputs, labels):
    return 2 * sum(entropy(output, labels) for output in outputs)

def asking(outputs, labels):
    return indexed(outputs, labels) if isinstance(outputs, (list, tuple)) else 3 * entropy(outputs, labels)

def plain():
    return entropy
"""
X, Y = blobs(32)
DATA = (X, Y), blobs(11, seed=1)


@pytest.fixture(autouse=True)
def _model():
    Path("model.py").write_text(MODEL)


def heads(folder="run", arguments=None, dataset=DATA, **settings):
    network = {"name": "model.py:Heads", "args": arguments or {}}
    usual = {"optimizer": "sgd", "lr": 0.1, "batch_size": 32, "val_fraction": 0}
    return make(folder, dataset=dataset, network=network, **usual | settings)


def test_it_trains_as_a_plain_loop_does_and_serves_the_first_output():
    scope = {}
    exec(MODEL, scope)
    trainer, network = heads(loss="model.py:indexed", devices="cpu:0,1"), scope["Heads"](3)
    trainer.network.save_parameters("first.params")
    network.load_parameters("first.params")
    sgd = mx.gluon.Trainer(network.collect_params(), "sgd", {"learning_rate": 0.1})
    for _ in range(2):
        with mx.autograd.record():
            loss = scope["indexed"](network(mx.nd.array(X)), mx.nd.array(Y))
        loss.backward()
        sgd.step(32)
    found = trainer.train().metrics["test"]
    network.save_parameters("last.params")
    assert_close(weights(), {name: array.asnumpy() for name, array in mx.nd.load("last.params").items()})

    x, y = DATA[1]
    logits, run = network(mx.nd.array(x))[0].asnumpy(), load_run("run")
    assert found["accuracy"] == (logits.argmax(axis=1) == y).mean()
    assert [row["probability"] for row in run.predict(x)] == pytest.approx(
        softmax(logits, axis=1).max(axis=1), abs=1e-5
    )
    run.export("onnx", "model.onnx")
    (served,) = onnxruntime.InferenceSession("model.onnx").run(None, {"data": x})
    np.testing.assert_allclose(served, logits, atol=1e-5)

    heads("built_in", aux_weight=0.3).train()
    assert_close(weights("built_in"), weights())


@pytest.mark.parametrize(("loss", "factor"), [("indexed", 1), ("summed", 2), ("asking", 3)])
def test_a_head_that_exists_only_in_training(loss, factor, capfd):
    trainer = heads(arguments={"always": False}, loss=f"model.py:{loss}")
    before = trainer.inspector.parameter("side.weight")
    found = trainer.train().metrics["test"]
    assert capfd.readouterr().err.count("only in training") == (loss == "indexed")
    assert (weights()["side.weight"] != before).any()
    x, y = DATA[1]
    shares = softmax(trainer.network(mx.nd.array(x)).asnumpy(), axis=1)[np.arange(len(y)), y]
    assert found["loss"] == pytest.approx(-factor * np.log(shares).mean(), rel=1e-5)


def test_a_built_in_loss_says_that_it_trains_only_the_first(capfd):
    trainer = heads(weight_decay=0.1)
    before = trainer.inspector.parameter("side.weight")
    trainer.train()
    make(only_test=True, dataset=DATA).test()
    assert capfd.readouterr().err.count("only the first is trained") == 1
    np.testing.assert_array_equal(weights()["side.weight"], before)


def test_a_frozen_backbone_leaves_every_head_free():
    variables = heads(freeze_backbone=True, loss="model.py:indexed").network
    assert [block.weight.grad_req for block in (variables.trunk, variables.out, variables.side)] == [
        "null",
        "write",
        "write",
    ]


def test_amounts_from_a_table():
    np.savetxt("rows.csv", X, delimiter=",", header="a,b,c,d,e", comments="")
    heads(dataset=None, data="rows.csv", label="e", **{"loss.aux_weight": 0.5}).train()
    run = load_run("run")
    assert len(run.predict("rows.csv")) == 32 and run.export("onnx", "model.onnx").largest_difference < 1e-5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "model.py:plain"}, "gets all the network's outputs together"),
        ({"loss": "model.py:indexed", "loss.aux_weight": 0.3}, "is for the built-in losses"),
        ({"arguments": {"side": 7}, "loss.aux_weight": 0.3}, r"returns \(2, 3\), \(2, 7\)"),
    ],
)
def test_what_cannot_work_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        heads(**settings)
