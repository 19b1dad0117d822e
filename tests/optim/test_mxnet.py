"""MXNet's rule and initialisers, and GluonCV's schedules, against the real ones."""

import numpy as np
import pytest

from networks.initializers import build_initializer
from networks.models.zoo import gluoncv
from trainer import load_config, mx
from trainer.optim.assembly import Timeline, build_rate


@pytest.mark.parametrize("mode", ["step", "poly", "cosine", "linear", "constant"])
@pytest.mark.parametrize("warmup", [0, 2, 5, 9])
def test_a_schedule_gives_each_update_the_rate_that_gluoncv_does(mode, warmup):
    utils, epochs, batches, drops = gluoncv("utils"), 8, 3, [4, 6, 8]
    first = utils.LRScheduler("linear", 0, 0.4, nepochs=warmup, iters_per_epoch=batches)
    later = [epoch - warmup for epoch in drops]
    second = utils.LRScheduler(mode, 0.4, 0, nepochs=epochs - warmup, iters_per_epoch=batches, step_epoch=later)
    optimizer, expected = mx.optimizer.SGD(lr_scheduler=utils.LRSequential([first, second])), []
    for _ in range(epochs * batches):
        optimizer.update(0, weight := mx.nd.zeros(1), mx.nd.ones(1), None)
        expected.append(-weight.asscalar())

    schedule = {"name": f"gluoncv.{mode}", "warmup_steps": f"{warmup} epochs", "decay_epochs": drops * (mode == "step")}
    config = load_config(lr=0.4, schedule=schedule)
    rate = build_rate(config.optimizer, config.schedule, Timeline(batches, epochs * batches, batches))
    np.testing.assert_allclose(list(map(rate, range(epochs * batches))), expected, rtol=1e-6, atol=1e-12)


def test_a_period_cuts_where_its_multiples_would():
    def rates(**schedule):
        config = load_config(lr=1, schedule={"name": "gluoncv.step", **schedule})
        return list(map(build_rate(config.optimizer, config.schedule, Timeline(3, 18, 3)), range(18)))

    assert rates(args={"period": "2 epochs"}) == rates(decay_epochs=[2, 4])


@pytest.mark.parametrize("shape", [(256, 1, 5, 5), (32, 64, 3, 3), (100, 200)])
@pytest.mark.parametrize(("name", "real"), [("xavier", mx.init.Xavier()), ("msra_prelu", mx.init.MSRAPrelu())])
def test_an_initialiser_has_mxnets_distribution(name, real, shape):
    mx.random.seed(0)
    real(mx.init.InitDesc("conv_weight"), expected := mx.nd.zeros(shape))
    ours = build_initializer(f"mxnet.{name}", {})(np.random.default_rng(0), shape, (1, 1))
    shares = [0.5, 0.9, 0.97]
    np.testing.assert_allclose(np.quantile(abs(ours), shares), np.quantile(abs(expected.asnumpy()), shares), rtol=0.06)
