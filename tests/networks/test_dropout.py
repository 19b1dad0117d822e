import numpy as np
import pytest

from networks.dropout import seed_masks
from networks.runner import Shortcuts
from networks.tuning import tune
from tests.support import sequence
from trainer import mx

nn = mx.gluon.nn


def tuned(*layers):
    tune(network := sequence(*layers), shortcuts=Shortcuts(fast_dropout=True))
    return network


def mask(network, seed, shape=(400, 500)):
    seed_masks(seed)
    with mx.autograd.train_mode():
        return network(mx.nd.ones(shape)).asnumpy()


@pytest.mark.parametrize("rate", [0.01, 0.15, 0.5, 0.9])
def test_a_mask_drops_its_share_and_keeps_the_mean(rate):
    values = mask(tuned(nn.Dropout(rate)), 1)
    assert set(np.unique(values)) == {0, np.float32(1 / (1 - rate))}
    assert abs((values == 0).mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / values.size)


def test_masks_follow_from_the_seed_and_are_independent():
    network = tuned(nn.Dropout(0.5))
    first = mask(network, 7)
    mx.random.seed(123)
    np.testing.assert_array_equal(mask(network, 7), first)
    with mx.autograd.train_mode():
        second = network(mx.nd.ones(first.shape)).asnumpy()
    others = [second, mask(network, 6), mask(network, 8), *(np.roll(first, shift) for shift in (1, 2, 256, 500))]
    for other in others:
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 4 / np.sqrt(first.size)


def test_the_gradient_takes_the_same_mask_and_inference_none():
    network, x = tuned(nn.Dropout(0.3), nn.Dropout(0.2)), mx.nd.ones((30, 20))
    x.attach_grad()
    with mx.autograd.record():
        y = network(x)
    y.backward()
    assert 0.3 < (y.asnumpy() == 0).mean() < 0.6
    np.testing.assert_allclose(x.grad.asnumpy(), y.asnumpy(), rtol=1e-6)
    np.testing.assert_array_equal(network(x).asnumpy(), 1)


def test_a_mask_along_axes_stays_shared():
    values = mask(tuned(nn.Dropout(0.5, axes=(0,))), 1)
    assert (values == values[0]).all()
    assert len(np.unique(values)) == 2
