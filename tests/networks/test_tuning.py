import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments.speed.job import Job
from experiments.support import TRAIN, write_images
from networks.tuning import tune
from tests.support import assert_close, make, sequence, weights
from trainer import build_network, mx

nn = mx.gluon.nn
PLAIN = {"optimizer": "momentum", "epochs": 1}


def pooled():
    return sequence(nn.Conv2D(8, 3), nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Dense(10))


def test_the_tuned_path_gives_the_plain_paths_weights():
    make("tuned", net=pooled(), **PLAIN).train()
    make("plain", net=pooled(), tuned=False, **PLAIN).train()
    assert_close(weights("tuned"), weights("plain"))


def test_a_checkpoint_loads_into_the_plain_network():
    trainer = make(network={"name": "cnn", "args": {"batch_norm": True}}, epochs=1)
    best = trainer.train().best["checkpoint"]
    plain = build_network("cnn", 10, trainer.config.network.args)
    plain.load_parameters(f"run/{best}/model.params")
    images = mx.nd.random.normal(shape=(3, 1, 8, 8))
    np.testing.assert_allclose(plain(images).asnumpy(), trainer.network(images).asnumpy(), atol=1e-5)


def test_a_resnet_step_runs_no_reference_kernel():
    def reference_kernels(*command):
        out = subprocess.check_output(list(map(str, command)), text=True, env=os.environ | {"MKLDNN_VERBOSE": "1"})
        kernels = [line.split(",")[3:6] for line in out.splitlines() if ",exec," in line]
        assert any(direction.startswith("backward") for _, _, direction in kernels)
        return {name for name, how, direction in kernels if "ref" in how and direction.startswith("backward")}

    images, network = write_images(Path("images.npz"), 20, (32, 32, 3)), "cifar_resnet20_v1"
    job = Job(network, str(images), "adam", outputs=10, batch_size=16, steps=1, warm_up=0)
    assert reference_kernels(sys.executable, "-m", "experiments.speed.stock_gluon", json.dumps(vars(job)))
    assert not reference_kernels(*TRAIN, "--data", images, "--network", network, "--train-steps", 1)


class Shaped(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(10)

    def hybrid_forward(self, F, x):
        return self.dense(x.reshape(x.shape[0], -1))


class Moody(Shaped):
    def hybrid_forward(self, F, x):
        return self.dense(x) * (1 if mx.autograd.is_training() else 2)


def test_a_block_that_cannot_be_traced_stays_eager_and_right():
    for block in Shaped, Moody:
        runs = [make(f"{block.__name__}{tuned}", net=block(), tuned=tuned, **PLAIN).train() for tuned in (True, False)]
        assert runs[0].metrics["test"] == pytest.approx(runs[1].metrics["test"], rel=1e-5)


def test_a_proof_does_not_swallow_an_earlier_failure(monkeypatch):
    class Own(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x * 2

    def fail():
        raise mx.MXNetError("out of memory")

    tune(block := Own())
    monkeypatch.setattr(mx.nd, "waitall", fail)
    with pytest.raises(mx.MXNetError, match="out of memory"):
        block(mx.nd.ones(2))
