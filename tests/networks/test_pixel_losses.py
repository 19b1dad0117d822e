import numpy as np
import pytest

from networks.pixel_losses import pixel_loss, pixel_losses_on_device
from trainer import mx


def by_operators(logits, mask, weights, dice):
    nd, classes = mx.nd, len(logits)
    truth = nd.one_hot(nd.array(mask, dtype="int32"), classes).transpose((2, 0, 1))
    scaled = nd.contrib.BilinearResize2D(
        logits.expand_dims(0), height=mask.shape[0], width=mask.shape[1], align_corners=False
    )[0]
    cross_entropy = -(nd.log_softmax(scaled, axis=0) * truth * nd.array(weights).reshape(-1, 1, 1)).sum()
    probabilities, sizes = nd.softmax(scaled, axis=0) * truth.sum(axis=0), truth.sum(axis=(1, 2))
    scores = (2 * (probabilities * truth).sum(axis=(1, 2)) + 16) / (probabilities.sum(axis=(1, 2)) + sizes + 16)
    return cross_entropy + dice * sizes.sum() * ((1 - scores) * (sizes > 0)).sum() / (sizes > 0).sum()


@pytest.mark.parametrize("size", [(9, 14), (5, 7), (1, 1), (11, 20)])
@pytest.mark.parametrize(("weights", "dice"), [([1, 1, 1, 1], 0), ([0, 0, 0, 0], 1), ([0.5, 3, 0, 1], 0.4)])
def test_value_and_gradient_are_those_of_mxnets_operators(size, weights, dice):
    random = np.random.default_rng(0)
    logits, mask = (
        mx.nd.array(3 * random.normal(size=(4, *size))),
        random.choice([0, 1, 2, 255], (9, 14)).astype("uint8"),
    )
    logits.attach_grad()
    with mx.autograd.record():
        expected = by_operators(logits, mask, weights, dice)
    expected.backward()
    before = logits.asnumpy()
    found = pixel_loss(before, mask, np.array(weights), dice)
    assert found.total == pytest.approx(expected.asscalar(), rel=1e-5)
    np.testing.assert_allclose(found.gradient, logits.grad.asnumpy(), atol=1e-4)
    np.testing.assert_array_equal(before, logits.asnumpy())

    with mx.autograd.record():
        total, correct = pixel_losses_on_device(logits.expand_dims(0), mask[None], np.array(weights), dice)
    total.backward()
    assert (total.asscalar(), correct.asscalar()) == (pytest.approx(found.total, rel=1e-5), found.correct)
    np.testing.assert_allclose(logits.grad.asnumpy(), found.gradient, rtol=1e-4, atol=1e-4)


def test_void_gives_nothing_and_nan_comes_through():
    logits = np.ones((3, 4, 4), "float32")
    found = pixel_loss(logits, np.full((8, 8), 255, "uint8"), np.ones(3), 1)
    assert found.total == 0 and not found.gradient.any()
    logits[1, 0, 0] = np.nan
    assert np.isnan(pixel_loss(logits, np.zeros((8, 8), "uint8"), np.ones(3), 1).total)
