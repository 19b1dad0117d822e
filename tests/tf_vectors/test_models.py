"""Losses, and whole runs of the Trainer from TensorFlow's variables."""

import numpy as np

from networks import layers
from networks.losses import cross_entropy
from tests.support import Scripted, last, make, records, sequence, weights
from tests.tf_vectors.replay import (
    check,
    check_all,
    each_case,
    every_executor,
    optimizer_settings,
    settings_for,
    tensor,
    tensors,
)
from trainer import Loss, Output, load_config, mx
from trainer.optim.gradients import Weighted, average_towers
from trainer.tasks.common.softmax_loss import softmax_loss
from trainer.tasks.minimization.objectives import OBJECTIVES

nn = mx.gluon.nn


@each_case("losses")
@every_executor
def test_loss(case, executor):
    fused = executor == "fused"
    inputs, expected, given = case["inputs"], case["expected"], case["hyperparameters"]
    logits, labels, training = mx.nd.array(inputs["logits"]), mx.nd.array(inputs["labels"]), given.get("training", True)
    settings = {"label_smoothing": given.get("label_smoothing", 0)}
    settings["smoothing"] = "opennmt" if case["rule"].startswith("opennmt") else "tensorflow"
    real = np.arange(labels.shape[1]) < np.reshape(inputs["sequence_length"], (-1, 1))
    weight = real.sum() if given.get("average_in_time", True) or not training else len(real)
    logits.attach_grad()
    with mx.autograd.record():
        loss = softmax_loss(
            load_config(settings_for(executor), loss=settings), logits, labels, real, weight, training
        ).loss
    assert bool(loss.gradient) == fused
    if not fused:
        loss.values.backward()
    gradient, losses = (loss.gradient[1] if fused else logits.grad).asnumpy(), loss.values.asnumpy()
    means = average_towers([Weighted({"logits": gradient, "loss": losses.sum()}, loss.weight)])
    check(case, losses, expected["token_losses"])
    check(case, means.gradients["loss"], expected["loss"])
    check(case, means.gradients["logits"], expected["logits_gradient"])


@each_case("models")
def test_model(case, tmp_path, monkeypatch):
    replays = {"mlp": mlp, "conv_batch_norm": conv_batch_norm, "lstm_language_model": language_model}
    for executor in "fused", "device":
        (tmp_path / executor).mkdir()
        monkeypatch.chdir(tmp_path / executor)
        own = case | {"settings": settings_for(executor)}
        replays.get(case["rule"], minimisation)(own, case["hyperparameters"], case["inputs"], case["expected"])


def trainer_for(case, task, variables, steps, name_map=(), **settings):
    np.savez("tf.npz", **tensors(variables))
    settings |= optimizer_settings(**case["hyperparameters"]["optimizer"]) | {"network.name_map": dict(name_map)}
    settings = {"steps_per_log": 1, **settings, **case["settings"]}
    return make(task=task, init_from="tf.npz", train_steps=steps, save_every_epochs=0, **settings)


def check_curve(case, name, expected):
    for step, (record, value) in enumerate(zip(records(split="train"), expected, strict=True)):
        check(case, record[name], value, f"{name} at step {step}")


def classify(network, batch, state, training):
    return Output({"loss": Loss(cross_entropy(network(batch["x"]), batch["labels"]), len(batch["x"]))})


def mlp(case, given, inputs, expected):
    *hidden, classes = given["layer_sizes"][1:]
    network = sequence(*(nn.Dense(units, activation="relu") for units in hidden), nn.Dense(classes))
    name_map = {f"dense{index}": str(index) for index in range(len(network))}
    task = Scripted(network, [tensors(batch) for batch in inputs["batches"]], classify)
    trainer_for(case, task, inputs["variables"], given["steps"], name_map).train()
    check_curve(case, "loss", expected["losses"])
    final = weights()
    for scope, ours in name_map.items():
        check(case, final[f"{ours}.weight"].T, expected["final_variables"][f"{scope}/kernel"])
        check(case, final[f"{ours}.bias"], expected["final_variables"][f"{scope}/bias"])


def conv_batch_norm(case, given, inputs, expected):
    height, width, _, channels = np.shape(inputs["variables"]["conv/kernel"])
    network = sequence(
        layers.Conv2D(channels, (height, width), padding="valid", use_bias=False),
        layers.BatchNorm(**given["batch_normalization"]),
        nn.Activation("relu"),
        nn.GlobalAvgPool2D(),
        nn.Dense(len(inputs["variables"]["dense/bias"])),
    )
    batches = [tensors(batch) | {"x": tensor(batch["x"]).transpose(0, 3, 1, 2)} for batch in inputs["batches"]]
    name_map = {"conv": "0", "bn": "1", "dense": "4"}
    trainer = trainer_for(case, Scripted(network, batches, classify), inputs["variables"], given["steps"], name_map)
    trainer.train()
    check_curve(case, "loss", expected["losses"])
    final = weights()
    as_tensorflow = {
        "conv/kernel": final["0.weight"].transpose(2, 3, 1, 0),
        "bn/gamma": final["1.gamma"],
        "bn/beta": final["1.beta"],
        "bn/moving_mean": final["1.running_mean"],
        "bn/moving_variance": final["1.running_var"],
        "dense/kernel": final["4.weight"].T,
        "dense/bias": final["4.bias"],
    }
    check_all(case, as_tensorflow, expected["final_variables"])
    check(case, network(mx.nd.array(batches[0]["x"])).asnumpy(), expected["inference_logits"])


class LanguageModel(nn.HybridBlock):
    def __init__(self, words, width, units, forget_bias):
        super().__init__()
        self.embedding = layers.Embedding(words, width)
        self.lstm = layers.LSTM(units, forget_bias)
        self.dense = nn.Dense(words, flatten=False)

    def hybrid_forward(self, F, tokens, h, c):
        outputs, (h, c) = self.lstm(self.embedding(tokens), [h.expand_dims(0), c.expand_dims(0)])
        return self.dense(outputs), h.reshape((-3, 0)), c.reshape((-3, 0))


def language_model(case, given, inputs, expected):
    tokens, length, units = tensor(inputs["tokens"]), given["sequence_length"], given["num_units"]
    starts = range(0, tokens.shape[1] - length, length)
    batches = [{"x": tokens[:, at : at + length], "y": tokens[:, at + 1 : at + length + 1]} for at in starts]
    latest = {}

    def step(network, batch, state, training):
        zeros = mx.nd.zeros((len(batch["x"]), units))
        logits, latest["h"], latest["c"] = network(batch["x"], state.get("h", zeros), state.get("c", zeros))
        loss = Loss(cross_entropy(logits, batch["y"]), batch["y"].size)
        return Output({"loss": loss}, state=dict(latest) if given["carry_state"] else {})

    network = LanguageModel(*np.shape(inputs["variables"]["embedding"]), units, given["forget_bias"])
    settings = {"clip_global_norm": given["clip_norm"], "update.embedding_gradient": given["embedding_gradient"]}
    trainer = trainer_for(case, Scripted(network, batches, step), inputs["variables"], len(batches), **settings)
    trainer.train(stop_at_step=len(batches) // 2)
    trainer.engine.carried = {}  # so that it has to come back from the checkpoint
    trainer.train()

    check_curve(case, "loss", expected["losses"])
    check_curve(case, "gradient_norm", expected["global_norms"])
    check_all(case, {name: state.asnumpy() for name, state in latest.items()}, expected["final_state"])
    final = weights()
    assert not final["lstm._unfused.0.h2h_bias"].any()

    def reordered(values, forget_bias=0):
        gates = dict(zip(("input", "forget", "candidate", "output"), np.split(values, 4, axis=-1), strict=True))
        gates["forget"] = gates["forget"] - forget_bias
        return np.concatenate([gates[name] for name in given["gate_order"]], axis=-1)

    as_tensorflow = {
        "embedding": final["embedding.weight"],
        "lstm/kernel": reordered(
            np.hstack([final["lstm._unfused.0.i2h_weight"], final["lstm._unfused.0.h2h_weight"]]).T
        ),
        "lstm/bias": reordered(final["lstm._unfused.0.i2h_bias"], given["forget_bias"]),
        "dense/kernel": final["dense.weight"].T,
        "dense/bias": final["dense.bias"],
    }
    check_all(case, as_tensorflow, expected["final_variables"])


class Point(nn.Block):
    def __init__(self, size):
        super().__init__()
        self.point = self.params.get("point", shape=(size,))


def minimisation(case, given, inputs, expected):
    def objective(point):
        return OBJECTIVES[case["rule"]].function(point.expand_dims(0))

    def step(network, batch, state, training):
        return Output({"loss": Loss(objective(network.point.data()), 1)})

    task = Scripted(Point(len(inputs["start"])), [{"nothing": np.zeros(1, np.float32)}] * given["steps"], step)
    # One long epoch and no curve: thousands of records would take longer than the steps.
    trainer = trainer_for(case, task, {"point": inputs["start"]}, given["steps"], steps_per_log=given["steps"])
    trainer.model.seed = lambda *position: None  # nothing is drawn, and seeding would take a fifth of the time
    for steps, point, loss in zip(expected["steps"], expected["points"], expected["losses"], strict=True):
        trainer.train(stop_at_step=steps)
        assert last().manifest["step"] == steps
        check(case, weights()["point"], point, f"point after {steps}")
        check(case, objective(mx.nd.array(weights()["point"])).asscalar(), loss, f"loss after {steps}")
    check(case, objective(mx.nd.array(inputs["minimum"])).asscalar(), expected["loss_at_minimum"])
