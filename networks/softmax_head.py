"""A dense layer, its softmax cross-entropy and its likeliest class as one step on the CPU.

With a large vocabulary these are most of a language model's work. Together they need one array of logits where
MXNet makes four, and NumPy's matrix products use AVX-512, which those of MXNet's backward pass do not.
"""

import numpy as np

from trainer.base.arrays import Block, NDArray, host_view, to_device
from trainer.base.mx import mx


def score_through(dense: Block, features: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """The cross-entropy and the `argmax` of `dense(features)`, each in the shape of `labels`."""
    context = features.context
    head = _SoftmaxHead(labels.asnumpy())
    losses = head(features, dense.weight.data(context), dense.bias.data(context))
    return losses, to_device(head.likeliest.astype(np.int32).reshape(labels.shape), context)


class _SoftmaxHead(mx.autograd.Function):
    def __init__(self, labels: np.ndarray) -> None:
        super().__init__()
        self._shape, self._rows, self._labels = labels.shape, np.arange(labels.size), labels.ravel()

    @np.errstate(all="ignore")  # the engine reports a loss that is not finite
    def forward(self, features: NDArray, weight: NDArray, bias: NDArray) -> NDArray:
        self._features, self._weight = features.asnumpy().reshape(len(self._rows), -1), host_view(weight)
        logits = self._features @ self._weight.T
        logits += host_view(bias)
        self.likeliest = logits.argmax(axis=1)
        logits -= logits[self._rows, self.likeliest, None]
        own = logits[self._rows, self._labels]
        self._odds = np.exp(logits, out=logits)
        self._totals = self._odds.sum(axis=1)
        return to_device((np.log(self._totals) - own).reshape(self._shape), features.context)

    @np.errstate(all="ignore")
    def backward(self, upstream: NDArray) -> tuple[NDArray, ...]:
        # The logits' gradient is `scale * errors`. Scaling the narrow factors instead spares a pass over the wide one.
        errors, scale = self._odds, upstream.asnumpy().ravel() / self._totals
        del self._odds
        errors[self._rows, self._labels] -= self._totals
        features = (errors @ self._weight * scale[:, None]).reshape(*self._shape, -1)
        weight = errors.T @ (self._features * scale[:, None])
        return tuple(to_device(gradient, upstream.context) for gradient in (features, weight, scale @ errors))
