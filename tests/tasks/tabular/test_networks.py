"""The forest against scikit-learn's, and the character network against padding."""

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.tree import ExtraTreeClassifier

from networks.models.forest import ExtraTrees
from tests.data.tables.support import trainer
from trainer import load_run, mx
from trainer.checkpoints.formats import encode_params
from trainer.tasks.networks import build_network

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(200, 5)).astype(np.float32) * (RANDOM.random((200, 5)) < 0.7)
CLASSES = 2 * (INPUTS[:, 0] > 0) + (INPUTS[:, 1] + RANDOM.normal(size=200) > 0)


def loaded(arrays, num_outputs):
    """Through a file and plain Gluon, as a user would."""
    with open("model.params", "wb") as file:  # noqa: PTH123
        file.write(encode_params(arrays))
    forest = build_network("forest", num_outputs)
    forest.load_parameters("model.params")
    return lambda inputs: forest(mx.nd.array(inputs)).asnumpy()


def on_thresholds(reference):
    """Rows whose values lie as near to a first tree's thresholds as float32 can, where rounding would show."""
    thresholds = reference.estimators_[0].tree_.threshold
    return np.concatenate([np.repeat(thresholds[:, None], 5, axis=1).astype(np.float32), INPUTS + 0.1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_probabilities_are_scikit_learns(form):
    weights = 1.0 + CLASSES
    # The class 0 has no rows.
    arrays = ExtraTrees(20, min_samples_leaf=2).fit(form(INPUTS), CLASSES + 1, 5, weights, seed=3, threads=2)
    reference = ExtraTreesClassifier(20, min_samples_leaf=2, random_state=3).fit(form(INPUTS), CLASSES, weights)
    found = loaded(arrays, 5)(rows := on_thresholds(reference))
    np.testing.assert_allclose(found[:, 1:], reference.predict_proba(rows), rtol=0, atol=1e-7)
    assert not found[:, 0].any()


@pytest.mark.parametrize("labels", [1, 3])
def test_values_are_scikit_learns(labels):
    targets = np.sin(INPUTS[:, :labels] * 3)
    arrays = ExtraTrees(5, max_depth=9, max_features=0.5).fit(INPUTS, targets, labels, None, seed=3, threads=1)
    reference = ExtraTreesRegressor(5, max_depth=9, max_features=0.5, random_state=3).fit(INPUTS, targets.squeeze())
    found = loaded(arrays, labels)(rows := on_thresholds(reference))
    np.testing.assert_allclose(found.squeeze(), reference.predict(rows), rtol=0, atol=1e-7)


def clusters(classes, rows_each):
    random = np.random.default_rng(0)
    labels = np.arange(classes * rows_each) % classes
    inputs = random.normal(size=(classes, 8))[labels] + 0.3 * random.normal(size=(len(labels), 8))
    return inputs.astype(np.float32), labels


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_sparse_leaves_give_scikit_learns_probabilities(form):
    inputs, labels = clusters(40, 10)
    weights = labels % 3.0  # some classes count for nothing
    arrays = ExtraTrees(8, min_samples_leaf=4).fit(form(inputs), labels, 40, weights, seed=3, threads=1)
    reference = ExtraTreesClassifier(8, min_samples_leaf=4, random_state=3).fit(form(inputs), labels, weights)
    assert arrays["leaves"].shape[1] == 3
    np.testing.assert_allclose(loaded(arrays, 40)(inputs + 0.1), reference.predict_proba(inputs + 0.1), atol=1e-7)


@pytest.mark.parametrize("min_samples_leaf", [1, 3])
def test_the_size_of_a_forest_follows_its_rows_and_not_its_classes(min_samples_leaf, monkeypatch):
    widths, fit = [], ExtraTreeClassifier.fit

    def measured_fit(model, *arguments, **options):
        widths.append(fit(model, *arguments, **options).tree_.value[0].size)
        return model

    monkeypatch.setattr(ExtraTreeClassifier, "fit", measured_fit)
    inputs, labels = clusters(1000, 2)
    arrays = ExtraTrees(3, min_samples_leaf=min_samples_leaf).fit(inputs, labels, 1000, None, seed=0, threads=1)
    assert list(arrays) == ["roots", "features", "thresholds", "children", "leaves"]
    assert sum(array.nbytes for array in arrays.values()) <= 30 * 3 * len(labels)
    assert max(widths) <= 100
    np.testing.assert_allclose(loaded(arrays, 1000)(inputs[:50]).sum(axis=1), 1, atol=1e-6)


def test_many_classes_are_learned_as_well_as_by_scikit_learn():
    inputs, labels = clusters(150, 10)
    (train, test), (known, wanted) = np.split(inputs, [750]), np.split(labels, [750])
    arrays = ExtraTrees(30).fit(train, known, 150, None, seed=0, threads=2)
    reference = ExtraTreesClassifier(30, random_state=0).fit(train, known).score(test, wanted)
    assert np.mean(loaded(arrays, 150)(test).argmax(axis=1) == wanted) > reference - 0.02
    alone = ExtraTrees(30).fit(train, known, 150, None, seed=0, threads=1)
    assert all(np.array_equal(arrays[name], alone[name]) for name in arrays)


def test_a_stored_forest_with_a_column_for_each_of_many_classes_loads():
    arrays = {
        "roots": np.int32([0]),
        "features": np.int32([1]),
        "thresholds": np.float32([0.5]),
        "children": np.int32([[~0, ~1]]),
        "leaves": np.eye(40, dtype=np.float32)[[7, 39]],
    }
    np.testing.assert_array_equal(loaded(arrays, 40)([[9, 0], [0, 9]]), arrays["leaves"])


def test_trees_without_a_fork():
    arrays = ExtraTrees(2).fit(INPUTS, np.full((200, 1), 7.0), 1, None, seed=0, threads=1)
    assert loaded(arrays, 1)(INPUTS[:2]).tolist() == [[7], [7]]


@pytest.mark.parametrize("format", ["onnx", "mxnet"])
@pytest.mark.parametrize(("classes", "min_samples_leaf"), [(4, 1), (40, 1), (40, 4), (4, 400)])
def test_an_export_gives_the_forests_probabilities(format, classes, min_samples_leaf):
    """With dense leaves, sparse ones of one class and of several, and trees without a fork."""
    inputs, labels = clusters(classes, 10)
    arguments = {"network.args": {"min_samples_leaf": min_samples_leaf}}
    trainer(own_data=(inputs, labels), network="forest", **arguments, **{"data.kind": "table"}).train()
    (run := load_run("run")).export(format, "model")
    if format == "onnx":
        logits = onnxruntime.InferenceSession("model.onnx").run(None, {"features": inputs})[0]
    else:
        graph = mx.gluon.SymbolBlock.imports("model-symbol.json", ["features"], "model-0000.params")
        logits = graph(mx.nd.array(inputs)).asnumpy()
    np.testing.assert_allclose(np.exp(logits), run.network(mx.nd.array(inputs)).asnumpy(), rtol=0, atol=1e-6)


@pytest.mark.parametrize("hybrid", [False, True])
def test_padding_changes_no_result_and_no_gradient(hybrid):
    network = build_network("char_rnn", 3, {"characters": 9, "embedding": 4, "hidden": [5, 6], "dropout": 0})
    network.initialize(mx.init.Uniform(1))
    network.hybridize(hybrid)

    def run(ids):
        with mx.autograd.record():
            first = network(mx.nd.array(ids, dtype="int32"))[0]
        first.backward()
        return np.concatenate([first.asnumpy(), network.embedding.weight.grad().asnumpy().ravel()])

    alone = run([[3, 1, 8]])
    np.testing.assert_allclose(run([[3, 1, 8, 0, 0, 0, 0], [2, 3, 4, 5, 6, 7, 8]]), alone, rtol=0, atol=1e-6)
    assert np.abs(run([[3, 1, 7]]) - alone)[:3].max() > 1e-3
    np.testing.assert_allclose(run([[0]]), run([[0, 0, 0]]), rtol=0, atol=1e-6)
