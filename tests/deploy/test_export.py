import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.deploy.support import Function, Points, exported, nn, normal
from tests.support import digest
from trainer import InputError, TrainerError, load_run, mx
from trainer.deploy.onnx.operators import TRANSLATIONS

X = {"x": normal(2, 6)}


def test_both_exports_agree_with_the_run_and_leave_it_alone(points):
    command, x = points(), normal(11, 5)
    before = digest("run")
    assert command("--export", "onnx", "--output", "out/net.onnx", "--json").json["files"] == [
        "out/net.onnx",
        "out/net.json",
    ]
    assert command("--export", "mxnet").status == 0
    assert digest("run") == before

    expected = load_run("run", task=Points()).network(mx.nd.array(x)).asnumpy()
    session = onnxruntime.InferenceSession("out/net.onnx")
    assert [(entry.name, entry.shape) for entry in session.get_inputs()] == [("x", ["batch", 5])]
    np.testing.assert_allclose(session.run(["logits"], {"x": x})[0], expected, atol=1e-4)
    block = nn.SymbolBlock.imports("run-symbol.json", ["x"], "run-0000.params")
    np.testing.assert_allclose(block(mx.nd.array(x)).asnumpy(), expected, atol=1e-4)

    for side_file in "out/net.json", "run-about.json":
        about = json.loads(Path(side_file).read_text())
        assert about["classes"] == ["ant", "bee", "cat"]
        assert about["outputs"] == [{"name": "logits", "type": "float32", "shape": ["batch", 3]}]


@pytest.mark.parametrize(
    ("format", "output", "first"),
    [
        ("onnx", "v1.2", "v1.2.onnx"),
        ("onnx", "new/", "new/model.onnx"),
        ("mxnet", ".", "model-symbol.json"),
        ("mxnet", "net-symbol.json", "net-symbol.json"),
    ],
)
def test_names_and_exporting_again(format, output, first):
    for _ in range(2):
        files = exported(nn.Dense(2), X, format, output=output).files
    assert files[0] == Path(first) and set(files) == set(digest("."))


def test_another_file_is_not_taken_for_the_side_file():
    Path("model.json").write_text('{"data": []}')
    with pytest.raises(InputError, match=r"would overwrite model\.json"):
        exported(nn.Dense(2), X)


class Imperative(nn.Block):
    def forward(self, x):
        return x / x.shape[1]


@pytest.mark.parametrize(
    ("block", "format", "message"),
    [
        (Imperative, "mxnet", "not one graph"),
        (lambda: Function(lambda F, x: F.gammaln(x * x)), "onnx", "gammaln .* use --export mxnet"),
        (lambda: Function(lambda F, x: x.reshape((2, 6))), "onnx", "free batch axis"),
        (lambda: Function(lambda F, x: x.reshape((2, 6))), "mxnet", "free batch axis"),
        (lambda: Function(lambda F, x: x + (F is mx.nd) * 1e-3), "mxnet", "differs from the network's by 0.001"),
        (lambda: Function(lambda F, x: F.sqrt(x)), "onnx", "not a number"),
        (lambda: Function(lambda F, x: (x, x)), "onnx", "returns 2 arrays"),
    ],
)
def test_a_failed_export_leaves_nothing(block, format, message):
    with pytest.raises(TrainerError, match=message):
        exported(block(), X, format, output="new/model")
    assert not list(Path().iterdir())


def test_a_wrong_translation_is_caught_even_on_an_example_of_zeros(monkeypatch):
    exported(nn.Dense(2), X)
    before = digest(".")
    monkeypatch.setitem(TRANSLATIONS, "erf", lambda graph, operator: graph.add("Tanh", *operator.inputs))
    with pytest.raises(TrainerError, match="differs"):
        exported(Function(lambda F, x: F.erf(x)), {"x": np.zeros((2, 6), "float32")})
    assert digest(".") == before


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"pip install .*\[onnx\]"):
        exported(nn.Dense(2), X)


def test_a_run_from_a_gpu_exports_where_there_is_none(points):
    run = points()
    (saved := Path("run/config.yaml")).write_text(saved.read_text().replace("contexts: cpu", "contexts: gpu"))
    assert run("--export", "onnx").status == 0
