"""Samples of (x1, x2, ..., label). The example of this name covers resume, towers and ranks."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.support import make
from trainer import BadInput, InputError, load_run, mx

RANDOM = np.random.default_rng(0)
PICTURES, IDS, AGES = RANDOM.random((24, 4, 5, 3)), RANDOM.integers(0, 900, (24, 2)), RANDOM.normal(40, 9, 24)
INPUTS, LABELS = (PICTURES, IDS, AGES), np.arange(24) % 2


class Three(mx.gluon.HybridBlock):
    def __init__(self, outputs=1):
        super().__init__()
        self.words, self.out = mx.gluon.nn.Embedding(900, 2), mx.gluon.nn.Dense(outputs)

    def hybrid_forward(self, F, pictures, ids, ages):
        return self.out(F.concat(pictures.flatten(), self.words(ids).flatten(), ages.reshape((-1, 1)) / 40))


def test_each_input_arrives_as_the_data_set_gave_it():
    seen, network = [], Three()
    network.register_forward_pre_hook(lambda block, inputs: seen.append(inputs))
    make(net=network, dataset=mx.gluon.data.ArrayDataset(*INPUTS, LABELS), shuffle=False, val_fraction=0).train()
    for array, given, kind in zip(seen[-1], INPUTS, ("float32", "int64", "float32"), strict=True):
        np.testing.assert_array_equal(array.asnumpy(), given.astype(kind), strict=True)


@pytest.mark.parametrize("labels", [LABELS, AGES * 1.5], ids=["one logit", "amounts"])
def test_prediction_and_export_take_the_same_inputs(labels):
    make(net=Three(), dataset=((*INPUTS, labels), (*(part[:5] for part in INPUTS), labels[:5]))).train()
    run = load_run("run", network=Three())
    np.savez("new.npz", data2=AGES, data0=PICTURES, data1=IDS, y=labels)
    rows = run.predict("new.npz")
    samples = mx.gluon.data.ArrayDataset(*INPUTS, labels)
    assert rows == run.predict(INPUTS) == run.predict(samples) == run.predict(list(zip(*INPUTS, strict=True)))
    (alone,) = run.predict(samples[0][:-1])
    assert alone.popitem()[1] == pytest.approx(list(rows[0].values())[-1], rel=1e-5)

    run.export("onnx", "model.onnx")
    inputs = json.loads(Path("model.json").read_text())["inputs"]
    assert [each["shape"] for each in inputs] == [["batch", 4, 5, 3], ["batch", 2], ["batch"]]
    feed = {each["name"]: part.astype(each["type"]) for each, part in zip(inputs, INPUTS, strict=True)}
    (served,) = onnxruntime.InferenceSession("model.onnx").run(None, feed)
    expected = served[:, 0] if labels is not LABELS else 1 / (1 + np.exp(-np.abs(served[:, 1])))
    assert [list(row.values())[-1] for row in rows] == pytest.approx(expected, rel=1e-4)

    odd = run.predict([(PICTURES[0], IDS[0] + 0.5, 1), (PICTURES[0], IDS[0], np.nan), (PICTURES[0], IDS[0, :1], 1)])
    assert [type(row) for row in odd] == [BadInput] * 3
    np.savez("swapped.npz", IDS, PICTURES, AGES)
    Path("photo.png").touch()
    for source in "swapped.npz", "photo.png", PICTURES:
        with pytest.raises(InputError, match="arrays data0, data1, data2"):
            run.predict(source)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"net": None}, "built-in networks take one"),
        ({"net": mx.gluon.nn.HybridSequential()}, "Only the last part of a sample is its label"),
        ({"augment": "mixup"}, "--augment .* is for samples of one image"),
        ({"mean": 0.5}, "--mean"),
        ({"dataset": (PICTURES, IDS + 2**24, AGES, LABELS)}, "up to 16,777,216"),
        ({"dataset": [(np.ones(2), np.ones(1 + n), n % 2) for n in range(9)]}, r"data\[1\].*pad or resize"),
        ({"dataset": ((*INPUTS, LABELS), (IDS, PICTURES, AGES, LABELS))}, "test split have 3 inputs, int64"),
    ],
)
def test_what_cannot_work_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        make(**{"net": Three(), "dataset": (*INPUTS, LABELS)} | settings)
