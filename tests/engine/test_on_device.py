"""The update on the device, on CPU contexts."""

import json

import numpy as np
import pytest

from networks import layers
from tests.device_watch import DeviceRuleError, counting, rules_of_a_gpu
from tests.support import Scripted, assert_close, blobs, board, make, saved_steps, sequence, squared_error, weights
from trainer import Loss, Output, TrainerError, mx
from trainer.base.spying import noticing
from trainer.engine.statistics import Statistics

nn = mx.gluon.nn
BATCHES = [{"x": x, "y": x[:, :1]} for x in np.split(blobs(32)[0], 4)]
IMAGES = [{"x": np.random.default_rng(0).normal(1, 2, (4, 2, 3, 3)).astype("float32"), "y": BATCHES[0]["y"][:4]}]


def on(update, network, batches=BATCHES, step=squared_error, contexts="cpu:1", **settings):
    devices = {"contexts": contexts, "update": update, "fast_dropout": False}  # as on a GPU
    return make(update, Scripted(network, batches, step), devices=devices, **{"optimizer": "momentum", **settings})


def assert_same_on_both(build, *arguments, **settings):
    on("host", build(), *arguments, **settings).train()
    with rules_of_a_gpu():
        on("device", build(), *arguments, **settings).train()
    assert_close(weights("device"), weights("host"))


def one_step(update, depth, width, contexts):
    hidden = (layer for _ in range(depth) for layer in (nn.Dense(width), layers.BatchNorm(), nn.Dropout(0.1)))
    stages = {"weight_decay": 0.1, "clip_norm": 1, "clip_global_norm": 1, "ema": 0.9, "accum_steps": 2}
    trainer = on(
        update, sequence(*hidden, nn.Dense(1)), contexts=contexts, optimizer="adam", tuned=update == "device", **stages
    )
    with trainer.model.replicas.editing() as variables:
        trainer.optimizer.start(variables)
    trainer.engine.train(BATCHES[:2], 0, trainer.optimizer)
    with counting() as counts:
        trainer.engine.train(BATCHES[2:], 2, trainer.optimizer)
    return counts


@pytest.mark.parametrize(("contexts", "values"), [("cpu:1", 6), ("cpu:1,2", 8)])
def test_a_step_waits_once_for_a_few_values_whatever_the_size_of_the_network(contexts, values):
    """A loss for each batch and tower, a flag for each batch's statistics, and the norm before and after clipping."""
    small, large = one_step("device", 1, 4, contexts), one_step("device", 5, 32, contexts)
    assert small == large  # the calls of operators and graphs too
    assert (large["waits"], large["values"]) == (1, values)


def test_the_count_would_notice_an_update_on_the_host():
    assert one_step("host", 2, 32, "cpu:1")["values"] > 32 * 32


def test_the_guard_notices_views_and_mixed_contexts():
    trainer = on("host", sequence(nn.Dense(1)))
    with rules_of_a_gpu():
        with pytest.raises(DeviceRuleError, match="views"):
            trainer.engine.train(BATCHES[:1], 0, trainer.optimizer)
        with pytest.raises(DeviceRuleError, match="mixes"):
            mx.nd.ones(1, mx.cpu(0)) + mx.nd.ones(1, mx.cpu(1))


@pytest.mark.parametrize("gradient", ["dense", "indexed_slices"])
def test_a_row_that_is_used_moves_on_even_with_no_gradient_and_the_others_rest(gradient):
    def masked(network, batch, state, training):
        return Output({"loss": Loss(network(batch["x"]).sum(axis=1) * batch["y"], 2)})

    rows = [([0, 1], [1, 1]), ([0, 2], [0, 1]), ([3, 3], [1, 1])]
    batches = [{"x": np.float32(ids), "y": np.float32(counts)} for ids, counts in rows]
    settings = {"update.embedding_gradient": gradient, "decoupled_decay": 0.1, "clip_norm": 0.5, "batch_size": 2}
    assert_same_on_both(lambda: layers.Embedding(5, 3), batches, masked, **settings)


class TwoHeads(nn.Block):
    def __init__(self):
        super().__init__()
        self.shared, self.own, self.first, self.second = layers.BatchNorm(), nn.BatchNorm(), nn.Dense(1), nn.Dense(1)

    def forward(self, x):
        return self.first(self.shared(x)), self.second(self.own(self.shared(2 * x)))


def test_batch_norms_under_two_losses_on_two_towers():
    def step(network, batch, state, training):
        errors = ((output - batch["y"]).square() for output in network(batch["x"]))
        return Output({name: Loss(error, len(error)) for name, error in zip("ab", errors, strict=True)})

    assert_same_on_both(TwoHeads, IMAGES, step, contexts="cpu:1,2", batch_size=4)


def test_pruning_averages_of_checkpoints_and_histograms():
    settings = {"sparsity": {"target": 0.5, "every": 2}, "average_checkpoints": 2, "use_tensorboard": True}
    assert_same_on_both(lambda: sequence(nn.Dense(4), nn.Dense(1)), **settings)
    assert board("device").Histograms("gradients/0.weight")


def failing_once(error, function, is_due):
    errors = [error]

    def failing(*arguments):
        if errors and is_due():
            raise errors.pop()
        return function(*arguments)

    return failing


@pytest.mark.parametrize(("step", "histograms"), [(1, True), (3, False), (4, False)])
def test_an_update_that_fails_later_on_the_device_is_neither_saved_nor_passed_over(step, histograms, monkeypatch):
    """MXNet raises its error once, at the next wait: here that of a histogram, of the next step or of a checkpoint."""
    trainer = on("device", sequence(nn.Dense(1)), use_tensorboard=histograms, save_every_steps=2)
    wait = failing_once(mx.MXNetError("out of memory"), lambda: None, lambda: trainer.optimizer.global_step == step)
    monkeypatch.setattr(mx.nd, "waitall", wait)
    with noticing(mx.nd.NDArray, "asnumpy", lambda _: wait()), pytest.raises(TrainerError, match="enough memory"):
        trainer.train()
    assert step not in saved_steps("device")


def test_after_an_error_in_a_metric_the_last_whole_step_is_saved():
    trainer = on("device", sequence(nn.Dense(1)))
    task, error = trainer.task, ValueError("the user's own")
    task.measure = failing_once(error, task.measure, lambda: trainer.optimizer.global_step == 3)
    with pytest.raises(ValueError, match="the user's own"):
        trainer.train()
    assert saved_steps("device") == [3]


def test_a_run_continues_one_from_the_host():
    make("first", ema=0.5, epochs=1).train()
    for update in "host", "device":
        make(update, continue_from="first", epochs=None, train_steps=24, **{"devices.update": update}).train()
    assert_close(weights("device"), weights("host"))


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("deterministic", [True, False])
def test_dropout_and_batch_norm_stay_away_from_cudnn_unless_speed_is_asked_for(tuned, deterministic):
    seen = set()

    def on_graph(graph, *flags):
        nodes = json.loads(graph.tojson())["nodes"]
        seen.update((node["op"], node.get("attrs", {}).get("cudnn_off") == "True") for node in nodes)

    network = sequence(nn.Dense(4), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(1))
    with noticing(mx.nd, "CachedOp", on_graph):
        trainer = on("device", network, tuned=tuned, deterministic=deterministic)
    with (
        noticing(mx.nd, "Dropout", lambda *_, cudnn_off=False, **__: seen.add(("Dropout", cudnn_off))),
        noticing(mx.nd, "BatchNorm", lambda *_, cudnn_off=False, **__: seen.add(("BatchNorm", cudnn_off))),
    ):
        trainer.engine.train(BATCHES[:1], 0, trainer.optimizer)
    both = {"Dropout", "BatchNorm"}
    assert {each for each in seen if each[0] in both} == {(name, deterministic) for name in both}


def test_the_variance_that_cudnn_has_corrected_is_not_corrected_again():
    network = sequence(layers.BatchNorm(momentum=0.5), nn.BatchNorm(momentum=0.5), nn.Dense(1))
    model = on("host", network, IMAGES, batch_size=4).model
    statistics = Statistics(model.replicas, model.inspector.calls, 2, model.arithmetic, uses_cudnn=True)
    before = {name: np.ones(2, "float32") for name in ("0.running_var", "1.running_var")}
    by_cudnn = {name: 0.5 * old + 0.5 * 3 * 36 / 35 for name, old in before.items()}  # 36 values, of variance 3
    after = statistics.after_batch(before, [by_cudnn], [4])
    assert_close(after, {"0.running_var": by_cudnn["0.running_var"], "1.running_var": 2})


def test_an_operator_that_a_gpu_cannot_repeat_is_named(capfd):
    resize = nn.HybridLambda(lambda F, x: F.contrib.BilinearResize2D(x, height=2, width=2))
    on("device", sequence(resize, nn.Dense(1)), IMAGES, batch_size=4)
    assert "the gradient of BilinearResize2D is added up in no fixed order" in capfd.readouterr().err


@pytest.mark.parametrize(("depth", "rate", "is_named"), [(2, 0.5, True), (2, 0, False), (1, 0.5, False)])
def test_so_is_dropout_between_stacked_recurrent_layers(depth, rate, is_named, capfd):
    steps = nn.HybridLambda(lambda F, x: F.expand_dims(x, 1))
    on("device", sequence(steps, mx.gluon.rnn.GRU(2, depth, "NTC", dropout=rate), nn.Dense(1)), tuned=False)
    assert ("ignores the seed" in capfd.readouterr().err) == is_named
