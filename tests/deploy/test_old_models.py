"""Using models that were trained elsewhere. MXNet's own results are the truth."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from networks.models.segmenters import fit_to_size
from networks.models.zoo import gluoncv
from tests.support import assert_same_end, make, photos, sequence, weights
from trainer import InputError, build_network, load_run, mx
from trainer.deploy.comparison import onnx_runner
from trainer.metrics.classification import softmax

nn, sym = mx.gluon.nn, mx.sym
PLAIN = "--mean", 0, "--std", 1, "--image-size", 8, "--resize", 8
pytestmark = pytest.mark.filterwarnings("ignore:Cannot decide type")
OLD = "--network", "old-symbol.json"


@pytest.fixture
def pixels():
    """Those of the pictures in data/, as NCHW from 0 to 1, in the order in which they are predicted."""
    files = sorted(photos("data", count=3, size=(8, 8)).rglob("*.png"))
    return np.stack([np.asarray(Image.open(file)) for file in files]).transpose(0, 3, 1, 2).astype("f") / 255


def scores(data=None, width=2, pooled=True, name="fc"):
    layer = sym.Convolution(sym.var("data") if data is None else data, kernel=(3, 3), num_filter=4, name="conv")
    layer = sym.Pooling(layer, global_pool=True, pool_type="avg") if pooled else layer
    return sym.FullyConnected(layer, num_hidden=width, name=name)


def save(graph, bare=None, shape=(6, 3, 8, 8), epoch=0, dtype="float32", input="data", **fixed):
    """As Module does, with random weights for `bare`. Returns what `bare` gives for some inputs."""
    bare, random = graph if bare is None else bare, np.random.default_rng(epoch)
    shapes, _, states = bare.infer_shape(**{input: shape})
    names = [*bare.list_arguments(), *bare.list_auxiliary_states()]
    values = {
        name: fixed.get(name, random.normal(0, 0.5, own)) for name, own in zip(names, shapes + states, strict=True)
    }
    arrays = {name: mx.nd.array(value, dtype=dtype) for name, value in values.items() if name != input}
    mx.model.save_checkpoint("old", epoch, graph, arrays, {}, remove_amp_cast=False)
    block = nn.SymbolBlock(bare, sym.var(input))
    for name, parameter in block.collect_params().items():
        parameter.shape = arrays[name].shape
        parameter.initialize()
        parameter.set_data(arrays[name].astype("float32"))
    return lambda inputs: block(mx.nd.array(inputs)).asnumpy()


def predicted(cli, *flags):
    result = cli("--predict", "data", "--json", *flags)
    assert result.status == 0, result.err
    return result


def assert_predicts(cli, logits, *flags, names=("0", "1")):
    result = predicted(cli, *flags)
    rows = result.json["predictions"]
    assert [row["label"] for row in rows] == [names[label] for label in logits.argmax(axis=1)]
    np.testing.assert_allclose([row["probability"] for row in rows], [softmax(row).max() for row in logits], atol=1e-4)
    return result


def served(inputs, file="old.onnx", name="data"):
    return onnx_runner(file)({name: np.ascontiguousarray(inputs, "f")})[0]


def test_a_pair_predicts_and_exports_with_no_run_and_shows_its_guesses(cli, pixels):
    truth = save(sym.SoftmaxOutput(scores(), name="softmax"), scores())
    mean, std = np.reshape([0.485, 0.456, 0.406], (3, 1, 1)), np.reshape([0.229, 0.224, 0.225], (3, 1, 1))
    guessed = assert_predicts(cli, truth((pixels - mean) / std), *OLD, "--quiet")
    guesses = ["--mean 0.485,0.456,0.406", "--std 0.229,0.224,0.225", "--resize 8", "--image-size 8,8"]
    assert guessed.json["assumed"] == [*guesses, "--classes in the order 0, 1"] and "; ".join(guesses) in guessed.err

    Path("names.txt").write_text("dog\ncat\n")
    told = assert_predicts(cli, truth(pixels), *OLD, *PLAIN, "--classes", "names.txt", names=("dog", "cat"))
    assert "Assumed" not in told.err and "assumed" not in told.json

    exported = cli(*OLD, "--export", "onnx")
    about = json.loads(Path("old.json").read_text())
    assert "softmax is cut off" in exported.err and "--image-size 224,224" in about["assumed"]
    assert cli(*OLD, "--export", "onnx", *PLAIN).status == 0
    np.testing.assert_allclose(served(pixels), truth(pixels), atol=1e-5)
    assert not Path("experiments").exists()


LABEL = sym.var("target")


@pytest.mark.parametrize(
    "loss",
    [
        lambda x: sym.SVMOutput(x, LABEL),
        lambda x: sym.SoftmaxActivation(x),
        lambda x: sym.softmax_cross_entropy(x, LABEL),
        lambda x: sym.cast(sym.log(sym.softmax(x)), "float32"),
        lambda x: sym.MakeLoss(-sym.sum(sym.log(sym.softmax(x) + 1e-8) * sym.one_hot(LABEL, 2))),
        lambda x: sym.make_loss(sym.relu(1 + LABEL * -x)),
        lambda x: sym.Group([sym.BlockGrad(sym.softmax(x)), sym.MakeLoss(-sym.pick(sym.log_softmax(x), LABEL))]),
        lambda x: sym.LinearRegressionOutput(x, LABEL),
        lambda x: sym.MAERegressionOutput(x, LABEL),
        lambda x: sym.LogisticRegressionOutput(x, LABEL),
    ],
)
def test_every_loss_head_is_cut_off(loss, cli, pixels):
    truth = save(loss(scores()), scores())
    assert_predicts(cli, truth(pixels), *OLD, *PLAIN, "--task", "classification")


def test_a_loss_that_was_written_in_python_is_cut_off(cli, pixels):
    truth = save(sym.SoftmaxOutput(scores(), name="focal"), scores())
    Path("old-symbol.json").write_text(Path("old-symbol.json").read_text().replace("SoftmaxOutput", "Custom"))
    assert_predicts(cli, truth(pixels), *OLD, *PLAIN)


def test_the_ending_shows_the_task(cli, pixels):
    truth = save(sym.LogisticRegressionOutput(scores(width=1)), scores(width=1))
    assert_predicts(cli, np.hstack([np.zeros((6, 1)), truth(pixels)]), *OLD, *PLAIN)
    chances = [row["value_0"] for row in predicted(cli, *OLD, *PLAIN, "--task", "regression").json["predictions"]]
    np.testing.assert_allclose(chances, 1 / (1 + np.exp(-truth(pixels)[:, 0])), atol=1e-5)

    for graph, column, final in (
        (sym.sigmoid, "1", lambda x: 1 / (1 + np.exp(-x))),
        (sym.LinearRegressionOutput, "value_1", lambda x: x),
    ):
        truth = save(graph(scores()), scores())
        found = [row[column] for row in predicted(cli, *OLD, *PLAIN).json["predictions"]]
        np.testing.assert_allclose(found, final(truth(pixels)[:, 1]), atol=1e-5)

    save(scores())
    assert "--task classification, as no softmax" in predicted(cli, *OLD, *PLAIN).err


def test_one_of_several_heads_is_asked_for(cli, pixels):
    main = scores()
    extra = sym.FullyConnected(main.get_children()[0], num_hidden=2, name="aux")
    truth = save(sym.Group([sym.SoftmaxOutput(extra), sym.SoftmaxOutput(main)]), main + 0 * extra)
    assert "from the layers aux, fc" in cli(*OLD, "--predict", "data").err
    assert_predicts(cli, truth(pixels), *OLD, *PLAIN, "--set", "network.args.output=fc")


def test_a_fixed_batch_another_input_name_float16_and_bgr(cli, pixels):
    def graph(dtype):
        image = sym.cast(sym.var("image", shape=(6, 3, 8, 8)), dtype)
        layer = sym.Convolution(image, kernel=(3, 3), num_filter=4, name="conv")
        rows = sym.reshape(sym.tanh(sym.reshape(layer, (24, 36))), (6, -1))
        return sym.FullyConnected(rows, num_hidden=2, name="fc")

    truth = save(sym.softmax(graph("float16")), graph("float32"), dtype="float16", input="image")
    flags = *OLD, "--mean", 0, "--std", 1
    assert "float16" in assert_predicts(cli, truth(pixels), *flags, "--batch-size", 4).err
    assert_predicts(cli, truth(pixels[:, ::-1]), *flags, "--set", "network.args.colour=bgr")
    assert cli(*flags, "--export", "onnx").status == 0
    np.testing.assert_allclose(served(pixels[:5]), truth(pixels)[:5], atol=1e-4)


def test_a_size_that_the_weights_fix_is_found(cli, pixels):
    save(scores(pooled=False), shape=(1, 1, 28, 28))
    assert "--image-size 28,28" in predicted(cli, *OLD).json["assumed"]
    wrong = cli(*OLD, "--predict", "data", "--image-size", 20)
    assert wrong.status == 2 and "--image-size that it was trained with" in wrong.err


def test_a_graph_for_vectors(cli):
    truth = save(sym.FullyConnected(sym.var("data"), num_hidden=2), shape=(1, 5))
    np.save("rows.npy", rows := np.random.default_rng(0).normal(0, 9, (4, 5)).astype("f"))
    found = cli(*OLD, "--predict", "rows.npy", "--json").json["predictions"]
    np.testing.assert_allclose([row["probability"] for row in found], [max(softmax(x)) for x in truth(rows)], atol=1e-5)
    assert cli(*OLD, "--export", "onnx").status == 0
    np.testing.assert_allclose(served(rows), truth(rows), atol=1e-4)


def test_the_epoch_is_named_and_can_be_chosen(cli, pixels):
    first, last = save(scores()), save(scores(), epoch=10)
    assert "old-0010.params, the last of the epochs 0, 10" in assert_predicts(cli, last(pixels), *OLD, *PLAIN).err
    assert_predicts(cli, first(pixels), *OLD, *PLAIN, "--checkpoint-epoch", 0)
    assert_predicts(cli, first(pixels), *PLAIN, "--pretrained", "old-0000.params")
    assert "only: 0, 10" in cli(*OLD, "--predict", "data", "--checkpoint-epoch", 3).err


def test_a_synset_file_gives_the_order_as_a_guess(cli, pixels):
    kernel = np.zeros((4, 3, 3, 3))
    kernel[range(3), range(3)] = 1
    truth = save(scores(), conv_weight=kernel, conv_bias=np.zeros(4), fc_weight=np.eye(4)[[1, 0]], fc_bias=np.zeros(2))
    names = "n02084071 dog, domestic dog", "n02121620 cat, true cat"
    Path("synset.txt").write_bytes("\r\n".join(names).encode("utf-8-sig"))
    assert "synset.txt" in assert_predicts(cli, truth(pixels), *OLD, *PLAIN, names=names).json["assumed"][0]
    Path("data/cat").rename("data/n02121620")
    tested = cli(*OLD, *PLAIN, "--only-test", "--data", "data", "--json")
    assert tested.json["metrics"]["test"]["accuracy"] == 1 and "Assumed for these weights: --classes /" in tested.err
    Path("data/n02121620").rename("data/cat")
    Path("synset.txt").write_text("a\nb\nc\n")
    assert "names 3 classes, and the weights score 2" in assert_predicts(cli, truth(pixels), *OLD, *PLAIN).err


def test_a_first_batch_norm_shows_that_pixels_came_raw(cli, pixels):
    seen = {"bn_moving_mean": np.full(3, 120), "bn_moving_var": np.full(3, 3600)}
    truth = save(scores(sym.BatchNorm(sym.var("data"), name="bn")), **seen)
    assert "has seen inputs of 120 ± 60" in assert_predicts(cli, truth(pixels * 255), *OLD).err
    assert "may not suit" in predicted(cli, *OLD, *PLAIN).err


def test_gluons_transforms_in_a_graph_get_raw_pixels(cli, pixels):
    truth = save(scores(sym.image.normalize(sym.image.to_tensor(sym.var("data")), 0.5, 0.2)), shape=(6, 8, 8, 3))
    raw = pixels.transpose(0, 2, 3, 1) * 255
    assert_predicts(cli, truth(raw), *OLD)
    assert cli(*OLD, "--export", "onnx", "--image-size", 8).status == 0
    np.testing.assert_allclose(served(raw), truth(raw), atol=1e-4)


def test_our_own_export_of_tags_is_not_taken_for_one_of_classes(cli, pixels):
    truth = save(sym.sigmoid(scores()))
    assert "padded to fit" in cli(*OLD, "--export", "mxnet", *PLAIN[:6]).err
    rows = predicted(cli, "--network", "old-exported-symbol.json").json["predictions"]
    np.testing.assert_allclose([row["1"] for row in rows], truth(pixels)[:, 1], atol=1e-5)


@pytest.mark.parametrize(("name", "column"), [("yolo3_mobilenet0.25_voc", "score"), ("fastscnn", "mask")])
def test_a_detector_or_segmenter_predicts_by_its_name(name, column, cli, pixels):
    fit_to_size(network := build_network(name, 2), (64, 64))
    for parameter in network.collect_params().values():
        parameter.initialize(force_reinit=True)
    network(mx.nd.ones((1, 3, 64, 64)))
    network.save_parameters("mine.params")
    Path("names.txt").write_text("dog\ncat\n")
    flags = (
        "--network",
        name,
        "--pretrained",
        "mine.params",
        *(["--output", "masks"] if column == "mask" else ["--min-score", 0]),
    )
    assert "Give --classes FILE" in cli(*flags, "--predict", "data").err
    result = predicted(cli, *flags, "--classes", "names.txt", "--image-size", 64).json
    assert result["predicted"] == 6 and column in result["predictions"][0] and "--mean" in result["assumed"][0]


def test_gluoncvs_export_keeps_its_built_in_preprocessing(cli, pixels):
    network = sequence(nn.Conv2D(4, 3), nn.BatchNorm(), nn.GlobalAvgPool2D(), nn.Dense(2))
    network.initialize(mx.init.Xavier())
    gluoncv("utils").export_block("old", network, data_shape=(8, 8, 3))
    raw = np.rint(pixels * 255).transpose(0, 2, 3, 1)
    truth = nn.SymbolBlock.imports("old-symbol.json", ["data"], "old-0000.params")(mx.nd.array(raw)).asnumpy()
    assert "--mean" not in assert_predicts(cli, truth, *OLD).err
    assert "needs no --mean" in cli(*OLD, "--predict", "data", "--mean", 0.5).err
    assert "give --mean 0 --std 0.00392157" in cli("train_cifar10.py", *OLD, "--data", "data").err
    with pytest.raises(InputError, match="expects raw pixels"):
        make(network="old-symbol.json", dataset=(pixels, [0, 1] * 3))
    assert cli(*OLD, "--export", "onnx", "--image-size", 8).status == 0
    np.testing.assert_allclose(served(raw), truth, atol=1e-5)
    assert json.loads(Path("old.json").read_text())["preprocessing"]["layout"] == "NHWC"

    settings = {"network": "old-symbol.json", "data": "data", "val_fraction": 0, "lr": 0.1, "batch_size": 3}
    make("unbroken", **settings).train()
    make(**settings).train(stop_at_step=1)
    Path("old-symbol.json").unlink()
    make(resume=True).train()
    assert_same_end("run", "unbroken")
    (scale,) = (array for name, array in weights().items() if name.endswith("init_scale"))
    np.testing.assert_array_equal(scale.ravel(), np.float32([58.395, 57.12, 57.375]))
    assert "needs --experiment-dir" in cli("--config", "run/config.yaml", "--predict", "data").err
    load_run("run").export("mxnet", "tuned")
    logits = nn.SymbolBlock.imports("tuned-symbol.json", ["data"], "tuned-0000.params")(mx.nd.array(raw)).asnumpy()
    for flags in ("--experiment-dir", "run"), ("--network", "tuned-symbol.json"):
        assert "Assumed" not in assert_predicts(cli, logits, *flags, names=("cat", "dog")).err


def test_a_name_from_the_zoo_with_its_weights(cli, pixels, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a download"))
    network = build_network("cifar_resnet20_v1", 4)
    network.initialize(mx.init.Xavier())
    truth = network(mx.nd.array(pixels)).asnumpy()
    network.collect_params().save("mine.params")
    assert_predicts(cli, truth, "--network", "CIFAR_ResNet20_v1", "--init-from", "mine.params", *PLAIN, names="0123")
    # As GluonCV's script names them, which brings a recipe whose data is CIFAR-10.
    exported = cli("--model", "cifar_resnet20_v1", "--resume-params", "mine.params", "--export", "onnx", *PLAIN)
    assert exported.status == 0, exported.err
    np.testing.assert_allclose(served(pixels, "cifar_resnet20_v1.onnx"), truth, atol=1e-4)
    other = cli("--network", "cifar_resnet20_v2", "--init-from", "mine.params", "--predict", "data", *PLAIN)
    assert other.status == 2 and "does not fit" in other.err


def test_the_users_own_network_must_be_told_its_inputs(cli, pixels):
    Path("model.py").write_text(
        "from mxnet.gluon import nn\n"
        "def logits(n): return nn.Dense(n)\n"
        "def chances(n):\n"
        "    network = nn.HybridSequential()\n"
        "    network.add(nn.Dense(n), nn.HybridLambda('softmax'))\n"
        "    return network\n"
    )
    network = nn.Dense(2)
    network.initialize()
    truth = network(mx.nd.array(pixels)).asnumpy()
    network.collect_params().save("mine.params")
    flags = "--pretrained", "mine.params", "--network"
    assert "Give --image-size" in cli(*flags, "model.py:logits", "--predict", "data").err
    assert_predicts(cli, truth, *flags, "model.py:logits", *PLAIN)
    assert "ends in a softmax" in cli(*flags, "model.py:chances", "--predict", "data", *PLAIN).err


def test_a_segmenter_or_a_detector_is_converted_as_it_is(cli, pixels):
    maps = sym.Convolution(sym.var("image"), kernel=(1, 1), num_filter=6, name="conv")
    truth = save(sym.SoftmaxOutput(maps, multi_output=True), sym.softmax(maps, axis=1), input="image")
    assert "If it is a segmenter" in cli(*OLD, "--predict", "data").err
    assert "Give that --image-size" in cli(*OLD, "--export", "onnx").err
    assert cli(*OLD, "--export", "onnx", "--image-size", 8).status == 0
    np.testing.assert_allclose(served(pixels, name="image"), truth(pixels), atol=1e-5)

    boxes = sym.contrib.box_nms(sym.sigmoid(maps).reshape((0, 6, -1)).transpose((0, 2, 1)))
    truth = save(sym.Group([boxes, boxes.slice_axis(axis=2, begin=1, end=2)]), boxes, input="image")
    assert "as a detector does" in cli(*OLD, "--only-test", "--data", "data").err
    assert cli(*OLD, "--export", "onnx", "--image-size", 8).status == 0
    np.testing.assert_allclose(served(pixels[:1], name="image"), truth(pixels[:1]), atol=1e-5)


def test_what_cannot_be_meant_is_refused(cli, pixels):
    save(scores())
    before = Path("old-symbol.json").read_bytes(), Path("old-0000.params").read_bytes()
    for flags, message in [
        ((*OLD, "--export", "mxnet", "--output", "old"), "would overwrite"),
        ((*OLD, "--export", "onnx", "--checkpoint", "last"), "no checkpoints"),
        ((*OLD, "--export", "onnx", "--experiment-dir", "new"), "leave out --experiment-dir"),
        ((*OLD, "--export", "onnx", "--task", "translation"), "only networks for images"),
        (("--network", "old-0000.params", "--export", "onnx"), "give old-symbol.json"),
        (("--network", "resnet18_v1b", "--export", "onnx"), "or --pretrained FILE"),
    ]:
        result = cli(*flags)
        assert result.status == 2 and message in result.err, result.err
    assert before == (Path("old-symbol.json").read_bytes(), Path("old-0000.params").read_bytes())
    save(scores(sym.broadcast_mul(sym.var("data"), sym.var("mask"))), scores())
    assert "reads mask besides data" in cli(*OLD, "--export", "onnx").err
