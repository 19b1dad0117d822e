"""The user's own parts together: a loader of (pixels, ids, label), a head that exists only in training, and metrics."""

PARTS = """
import numpy as np
from mxnet import autograd, gluon, metric
from mxnet.gluon import nn


def loader(count, seed):
    random = np.random.default_rng(seed)
    side, word = np.arange(count) % 2, np.arange(count) // 2 % 2
    pixels = random.normal(0, 0.2, (count, 2, 3)) + 2 * side[:, None, None] - 1
    ids = np.stack([word * 500, random.integers(1, 4, count)], axis=1).astype("int32")
    return gluon.data.DataLoader(gluon.data.ArrayDataset(pixels, ids, 2 * side + word), 10, shuffle=True)


def data():
    return loader(80, 0), loader(23, 1)


class Both(nn.HybridBlock):
    def __init__(self, outputs):
        super().__init__()
        self.words, self.hidden = nn.Embedding(501, 4), nn.Dense(8, activation="tanh")
        self.out, self.aux = nn.Dense(outputs), nn.Dense(outputs)

    def hybrid_forward(self, F, pixels, ids):
        features = self.hidden(F.concat(pixels.flatten(), self.words(ids).flatten()))
        return (self.out(features), self.aux(features)) if autograd.is_training() else self.out(features)


def correlation():
    return metric.PCC()
"""


def settings(folder):
    (parts := folder / "parts.py").write_text(PARTS)
    own = {"data": f"{parts}:data", "network": f"{parts}:Both", "metric": ["f1", "auc", f"{parts}:correlation"]}
    return own | {"loss.aux_weight": 0.4, "epochs": 6, "lr": 0.05}


def learned(summary):
    return all(summary.metrics["test"][name] == 1 for name in ("accuracy", "f1", "auc", "pcc"))
