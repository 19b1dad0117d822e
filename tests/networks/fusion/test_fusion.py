import os
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

from networks.fusion import layers, plan
from networks.fusion.kernels import pointwise, pooling
from networks.fusion.piece import Piece
from networks.models.small import CNN
from networks.runner import Shortcuts, can_fuse
from networks.tuning import tune
from tests.networks.fusion.family import Joined, compare
from tests.support import ROOT, assert_same_end, make, sequence, weights
from trainer import mx
from trainer.base.callbacks import raising_kept_errors
from trainer.base.spying import noticing

nn = mx.gluon.nn
pytestmark = pytest.mark.skipif(not can_fuse(), reason="the kernels need AVX2")


@pytest.fixture
def built(monkeypatch):
    """The layers of every piece that is made."""
    found, original = [], Piece.__init__
    monkeypatch.setattr(
        Piece, "__init__", lambda piece, own, outputs: found.extend(own) or original(piece, own, outputs)
    )
    return found


def tuned(network, x, convolutions="winograd"):
    network.initialize(mx.init.Xavier())
    network(x)
    tune(network, shortcuts=Shortcuts(convolutions))
    return network


def residual():
    body = sequence(nn.Conv2D(32, 3, padding=1, use_bias=False), nn.BatchNorm())
    stem = nn.Conv2D(32, 3, padding=1), nn.BatchNorm(), nn.Activation("relu")
    return sequence(*stem, Joined("add", body, sequence()), nn.Activation("relu"), nn.MaxPool2D(4))


def noise(*shape):
    return mx.nd.array(np.random.default_rng(0).normal(size=shape))


def test_generated_blocks_agree_with_their_eager_code_in_float64():
    assert [seed for seed in range(30) if not compare(seed) < 1e-4] == []


def test_the_work_divides_among_threads():
    script = "from tests.networks.fusion.family import compare; print(sum(map(compare, range(5))))"
    environment = os.environ | {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)) < 1e-4


def test_wide_layers_and_many_chunks_agree_with_mxnet():
    def results(convolutions):
        mx.random.seed(0)
        network = sequence(nn.Conv2D(144, 3, padding=1), nn.Conv2D(272, 3, padding=1), nn.Conv2D(32, 3, strides=2))
        tuned(network, x := noise(5, 16, 29, 27), convolutions)
        with mx.autograd.record():
            y = network(x)
        y.backward(noise(*y.shape))
        return [y.asnumpy(), *(parameter.grad().asnumpy() for parameter in network.collect_params().values())]

    for ours, theirs in zip(results("winograd"), results("mxnet"), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * np.abs(theirs).max())


def test_a_residual_block_is_one_piece_of_five_layers(built):
    tuned(residual(), x := noise(2, 3, 24, 24))(x)
    kinds = [type(layer).__name__ for layer in built]
    assert kinds == ["Convolution", "Pointwise", "Convolution", "Pointwise", "MaxPool"]
    assert [built[0].by_winograd, built[2].by_winograd, len(built[3].inputs), built[3].slope] == [False, True, 2, 0]


@pytest.mark.parametrize(("convolutions", "algorithms"), [("direct", {False}), ("mxnet", set())])
def test_the_setting_decides(built, convolutions, algorithms):
    tuned(residual(), x := noise(2, 3, 24, 24), convolutions)(x)
    assert {layer.by_winograd for layer in built if isinstance(layer, layers.Convolution)} == algorithms


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (lambda: CNN()(10), (2, 1, 8, 8)),
        (lambda: sequence(nn.Conv2D(64, 3, groups=64), nn.Conv2D(64, 1), nn.Conv2D(64, 3, groups=64)), (2, 64, 40, 40)),
    ],
)
def test_what_would_not_gain_stays_with_mxnet(built, network, shape):
    tuned(network(), x := noise(*shape))(x)
    assert not built


def test_an_image_gives_the_same_bits_in_any_batch():
    network = tuned(residual(), x := noise(7, 3, 24, 24))
    np.testing.assert_array_equal(network(x).asnumpy()[4:5], network(x[4:5]).asnumpy())


def test_a_blank_background_keeps_its_relu_shut(built):
    def bias_gradient(convolutions):
        mx.random.seed(0)
        network = sequence(nn.Conv2D(32, 3, activation="relu"), nn.Conv2D(64, 3, activation="relu"), nn.MaxPool2D(4))
        x = mx.nd.zeros((2, 1, 28, 28))
        x[:, :, 9:14, 10:13] = 1
        tuned(network, x, convolutions)
        with mx.autograd.record():
            network(x).backward()
        return network[1].bias.grad().asnumpy()

    np.testing.assert_array_equal(bias_gradient("winograd"), bias_gradient("mxnet"))
    assert built[2].by_winograd


def test_a_small_variance_survives_a_large_mean():
    x = (1000 + np.random.default_rng(0).normal(size=(9, 31, 17, 32)) / 10).astype("float32")
    mean, variance = pointwise.moments(x)
    np.testing.assert_allclose(mean, x.mean(axis=(0, 1, 2), dtype=np.float64), rtol=1e-6)
    np.testing.assert_allclose(variance, x.var(axis=(0, 1, 2), dtype=np.float64), rtol=1e-3)


def test_a_nan_reaches_the_gradients():
    network = tuned(residual(), x := noise(2, 3, 24, 24))
    x[0, 0, 3, 3] = np.nan
    with mx.autograd.record():
        network(x).backward()
    assert np.isnan(network[0].weight.grad().asnumpy()).any()


def test_a_piece_that_fails_its_check_gives_way_to_mxnet(monkeypatch, caplog):
    activate = pointwise.activate
    monkeypatch.setattr(pointwise, "activate", lambda *arguments, **options: activate(*arguments, **options) * 2)
    network = residual()
    network.initialize()
    expected = network(x := noise(2, 3, 24, 24)).asnumpy()
    tune(network, shortcuts=Shortcuts("winograd"))
    np.testing.assert_allclose(network(x).asnumpy(), expected, atol=1e-6)
    assert "failed their check: their output differs" in caplog.text


def test_an_error_in_the_backward_pass_comes_out_as_itself(monkeypatch):
    network = tuned(residual(), x := noise(2, 3, 24, 24))
    with mx.autograd.record():
        y = network(x)

    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr(layers.MaxPool, "backward", fail)
    with pytest.raises(MemoryError), raising_kept_errors():
        y.backward()
    assert not mx.autograd.is_training()
    assert mx.nd.ones(2).sum().asscalar() == 2


def test_activations_go_with_the_backward_pass_or_the_output(monkeypatch):
    network, kept, pool = tuned(residual(), x := noise(2, 3, 24, 24)), [], pooling.max_pool
    network(x)
    monkeypatch.setattr(pooling, "max_pool", lambda maps, *rest: kept.append(weakref.ref(maps)) or pool(maps, *rest))
    with mx.autograd.record():
        used, unused = network(x), network(x)
    assert [each() is None for each in kept] == [False, False]
    used.backward()
    assert [each() is None for each in kept] == [True, False]
    del unused
    assert [each() is None for each in kept] == [True, True]


def test_a_retained_graph_gives_the_same_gradients_again(built):
    network, gradients = tuned(residual(), x := noise(2, 3, 24, 24)), []
    with mx.autograd.record():
        y = network(x)
    for factor in 1, 2:
        y.backward(factor * noise(*y.shape), retain_graph=True)
        gradients.append(network[0].weight.grad().asnumpy() / factor)
    assert built
    np.testing.assert_array_equal(*gradients)


def test_the_backward_pass_runs_in_the_calling_thread_after_a_fork(monkeypatch):
    network, threads = tuned(residual(), x := noise(2, 3, 24, 24)), []
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    monkeypatch.setattr(layers.MaxPool, "backward", lambda *arguments: threads.append(threading.current_thread()))
    with mx.autograd.record():
        network(x).backward()
    assert threads == [threading.current_thread()]


def test_the_backward_pass_runs_in_the_calling_thread_if_mxnet_was_imported_first():
    script = """
import numpy, threading
numpy.bool = bool
import mxnet
from trainer import mx
from networks.fusion.autograd import record
x, y = mx.nd.ones(1), mx.nd.ones(1)
x.attach_grad()
with mx.autograd.record():
    record([x], [y], lambda *_: print(threading.current_thread().name))
y.backward()
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == ["MainThread"]


def pooled_by_mxnet_too(F, x):
    maps = convolved(F, x, "first", 24)  # no whole vectors
    pooled = F.Pooling(maps, kernel=(3, 3), pad=(1, 1), pool_type="max")
    return F.concat(pooled, convolved(F, maps, "second"))


def recurrent(F, x):
    state = F.FullyConnected(F.zeros((0, 4)), num_hidden=16, no_bias=True, name="state")
    return F.tanh(state + convolved(F, x, "first").mean(axis=(2, 3)))


def with_constant(F, x):
    return convolved(F, x, "first") + F.ones((2, 16, 8, 8))


def with_open_batch_size(F, x):
    return convolved(F, F.tanh(x), "first") + F.zeros((0, 16, 8, 8))


def convolved(F, x, name, channels=16):
    return F.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=channels, no_bias=True, name=name)


@pytest.mark.filterwarnings("ignore:Cannot decide type")
@pytest.mark.parametrize(
    ("graph", "is_fused"),
    [(pooled_by_mxnet_too, True), (recurrent, True), (with_constant, False), (with_open_batch_size, False)],
)
def test_a_symbol_that_mxnet_runs_in_part_keeps_its_gradients(monkeypatch, graph, is_fused):
    monkeypatch.setattr(plan, "_gains", lambda *_: True)

    def results(convolutions):
        mx.random.seed(0)
        network = mx.gluon.SymbolBlock(graph(mx.sym, data := mx.sym.var("data")), data)
        tuned(network, x := noise(2, 3, 8, 8), convolutions)
        with mx.autograd.record():
            y = network(x)
        y.backward(noise(*y.shape))
        return [y.asnumpy(), *(parameter.grad().asnumpy() for parameter in network.collect_params().values())]

    passes = []
    with noticing(Piece, "_backward", lambda *_: passes.append(1)):
        for ours, theirs in zip(results("direct"), results("mxnet"), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())
    assert bool(passes) == is_fused


@pytest.mark.parametrize("spoil", [lambda x: x.astype("float64"), lambda x: np.broadcast_to(x[:1], x.shape)])
def test_a_kernel_refuses_what_it_would_misread(spoil):
    with pytest.raises(TypeError, match="contiguous float32"):
        pointwise.moments(spoil(np.ones((2, 3, 3, 16), "float32")))


def test_the_block_still_exports_mxnets_own_operators(built):
    network = tuned(residual(), x := noise(2, 3, 24, 24))
    expected = network(x).asnumpy()
    network.export("model")
    again = mx.gluon.SymbolBlock.imports("model-symbol.json", "data", "model-0000.params")
    np.testing.assert_allclose(again(x).asnumpy(), expected, atol=1e-4)
    built.clear()
    tune(again, shortcuts=Shortcuts("winograd"))
    np.testing.assert_array_equal(again(x).asnumpy(), expected)
    assert built


def test_a_run_resumes_exactly_and_follows_mxnets(built):
    random = np.random.default_rng(0)
    np.savez("pictures.npz", x_train=random.integers(0, 255, (24, 24, 24, 3), np.uint8), y_train=np.arange(24) % 2)

    def run(folder, **settings):
        network = sequence(residual(), nn.Dense(2))
        usual = {
            "data.source": "pictures.npz",
            "batch_size": 6,
            "optimizer": "momentum",
            "lr": 0.001,
            "devices": "cpu:0,1",
        }
        make(folder, net=network, **usual, **settings).train()

    run("plain", convolutions="mxnet")
    assert not built
    run("whole")
    run("paused", stop_at_step=3)
    run("paused", resume=True)
    assert built
    assert_same_end("paused", "whole")
    for name, values in weights("plain").items():
        np.testing.assert_allclose(weights("whole")[name], values, atol=1e-4, err_msg=name)


def test_stages_alternate():
    def node(op, *sources):
        return {"op": op, "inputs": [[source, 0, 0] for source in sources]}

    nodes = [node("null"), node("a", 0), node("b", 1), node("c", 1, 2), node("d", 0)]
    assert plan.stages(nodes, fused={1, 3}) == {1: 1, 2: 2, 3: 3, 4: 0}
    nodes = [node("null"), node("zeros"), node("a", 1), node("b", 0), node("c", 2, 3)]
    assert plan.stages(nodes, fused={3}) == {1: 2, 2: 2, 3: 1, 4: 2}
