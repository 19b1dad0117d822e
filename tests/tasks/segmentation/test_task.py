import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from networks.models.segmenters import fit_to_size
from networks.models.zoo import model_zoo
from tests.data.masks.support import COLOURS, save, scene, scenes
from tests.support import ROOT, assert_close, board, make, weights
from tests.tasks.examples import segmentation as example
from tests.test_docs import blocks
from trainer import InputError, Trainer, load_config, load_run, mx
from trainer.tasks.networks import build_network

nn = mx.gluon.nn
STEP = {
    "train_steps": 1,
    "epochs": None,
    "optimizer": "sgd",
    "lr": 0.1,
    "augment": "none",
    "val_fraction": 0,
    "num_workers": 0,
}


class Heads(nn.HybridBlock):
    def __init__(self, *units):
        super().__init__()
        self.heads = nn.HybridSequential()
        self.heads.add(*(nn.Conv2D(count, 1) for count in units))

    def hybrid_forward(self, F, x):
        return [head(x) for head in self.heads]


def test_scores_predictions_the_report_and_the_served_export_agree(cli, monkeypatch):
    settings = example.settings(Path("data").absolute())
    for path in Path("data").glob("*/masks/*"):
        mask = np.array(Image.open(path))
        save(
            path,
            np.concatenate([COLOURS, [[224, 224, 192]]]).astype("uint8")[
                np.where(np.indices(mask.shape)[0] < 3, 3, mask)
            ],
        )
    Path("data/class_dict.csv").write_text("ground,20,20,20\n<b>red</b>,220,40,40\nblue,40,60,220")
    summary = Trainer(load_config(settings, experiment_dir="run", quiet=True, epochs=4)).train()
    assert cli("--experiment-dir", "run", "--predict", "data/test/images", "--output", "out").status == 0
    found = [Image.open(f"out/{seed}.png") for seed in range(4)]
    assert found[0].size == (50, 60) and found[0].getpalette()[:9] == COLOURS.ravel().tolist()
    truth = np.array([scene(seed, (60, 50))[1] for seed in range(4)])[:, 3:].ravel()
    predicted = np.array(found)[:, 3:].ravel()
    assert len(set(predicted)) == 3
    assert summary.metrics["test"]["miou"] == pytest.approx(jaccard_score(truth, predicted, average="macro"))
    assert summary.metrics["test"]["pixel_accuracy"] == pytest.approx((truth == predicted).mean())
    page = Path("run/report.html").read_text()
    assert "Worst masks" in page and "&lt;b&gt;red" in page and "<b>red" not in page
    assert "test/Worst_masks" in board().Tags()["images"]

    load_run("run").export("onnx", "model.onnx")
    Path("serve.py").write_text(blocks(ROOT / "docs/deploying.md", "python")[0])
    Path("masks.py").write_text(blocks(ROOT / "docs/tasks/segmentation.md", "python")[0])
    exif = Image.Exif()
    exif[0x0112] = 6
    save("new/large.jpg", scene(1, (300, 700))[0], exif=exif)
    save("new/tiny.png", scene(2, (9, 20))[0])
    assert cli("--experiment-dir", "run", "--predict", "new", "--output", "out").status == 0
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "argv", ["masks.py", "model.onnx", "new/large.jpg", "new/tiny.png"])
    runpy.run_path("masks.py")
    for stem, size in ("large", (300, 700)), ("tiny", (20, 9)):
        served, own = (Image.open(name) for name in (f"{stem}-mask.png", f"out/{stem}.png"))
        assert own.size == size and np.mean(np.array(served) != own) < 1e-4


def test_another_test_folder_is_read_by_the_runs_own_coding(cli):
    scenes(paint=lambda mask: COLOURS[mask])
    make(net=Heads(3), data="data", **STEP).train()
    scenes("other/images/{}.png", "other/masks/{}.png", paint=lambda mask: COLOURS[2 * (mask == 2)])
    rows = make(net=Heads(3), only_test=True, test_dir="other").test().details["per_class"]
    assert {row["class"]: row["pixels"] for row in rows} == {"#141414": 2816, "#283cdc": 256, "#dc2828": 0}


def test_a_run_keeps_its_reading_of_the_masks():
    scenes()
    Path("names.txt").write_text("nothing\nred\nblue")
    Path("swapped.txt").write_text("blue\nred")
    settings = {"data": "data", "classes": "names.txt", "void": [0], **STEP}
    make(net=Heads(2), **settings).train()
    make(net=Heads(2), **settings | {"resume": True, "train_steps": 2}).train()
    rows = make(net=Heads(2), only_test=True, test_dir="data").test().details["per_class"]
    assert {row["class"]: row["pixels"] for row in rows} == {"red": 256, "blue": 256}
    for change, message in ({"void": [1]}, "--void cannot change"), ({"classes": "swapped.txt"}, "another order"):
        with pytest.raises(InputError, match=message):
            make(net=Heads(2), only_test=True, test_dir="data", **change)


def test_auxiliary_heads_and_an_own_loss_get_the_same_gradients():
    scenes()
    Path("loss.py").write_text(
        "from mxnet import nd\n"
        "def loss(logits, masks):\n"
        "    return -nd.pick(nd.log_softmax(logits, axis=1), masks, axis=1).mean(axis=(1, 2))\n"
    )
    for folder, loss, weight in ("ours", "cross_entropy", None), ("own", "loss.py:loss", 0.5), ("none", None, 0):
        make(folder, net=Heads(3, 3), data="data", loss=loss, aux_weight=weight, image_size=(24, 32), **STEP).train()
    assert_close(weights("ours"), weights("own"))
    assert weights("ours")["heads.1.bias"].any()
    assert not weights("none")["heads.1.bias"].any()


def test_class_weights_count_pixels():
    scenes()
    pixels = np.array([640, 64, 64])
    for folder, given in ("balanced", "balanced"), ("given", (pixels.sum() / 3 / pixels).tolist()), ("plain", ()):
        make(folder, net=Heads(3), data="data", class_weights=given, **STEP).train()
    assert_close(weights("balanced"), weights("given"))
    assert not np.allclose(weights("balanced")["heads.0.bias"], weights("plain")["heads.0.bias"], atol=1e-3)


def test_one_logit_serves_two_classes_from_python():
    pictures, masks = map(np.array, zip(*map(scene, range(8)), strict=True))
    given = {"train": (pictures, masks == 1), "test": (pictures, masks == 1)}
    settings = load_config(STEP, task="segmentation", train_steps=30, lr=1, experiment_dir="run", quiet=True)
    assert Trainer(settings, network=Heads(1), data=given).train().metrics["test"]["miou"] > 0.95
    assert load_run("run", network=Heads(1)).export("onnx", "model").largest_difference < 1e-4


def test_the_default_network_takes_a_classifiers_weights_and_then_its_own():
    scenes(size=(40, 56))
    resnet = model_zoo().get_model("resnet18_v1b")
    resnet.initialize()
    resnet(mx.nd.zeros((1, 3, 32, 32)))
    resnet.save_parameters("resnet.params")
    settings = {
        "data": "data",
        "train_steps": 1,
        "crop_size": 33,
        "quiet": True,
        "use_tensorboard": False,
        "val_fraction": 0.25,
    }
    trainer = Trainer(load_config(settings, pretrained="resnet.params", experiment_dir="run", num_workers=0))
    scores = trainer.train().metrics["val"]
    assert trainer.config.network.name == "unet_resnet18" and trainer.config.data.image_size == (40, 56)
    np.testing.assert_array_equal(weights()["conv1.weight"], resnet.conv1.weight.data().asnumpy())
    assert 0 < np.abs(weights()["layer2.0.conv1.weight"] - resnet.layer2[0].conv1.weight.data().asnumpy()).max() < 1e-3
    assert load_run("run").export("onnx", "model").batch_sizes == [1, 2, 5]
    assert scores["loss"] > 0


def test_gluoncvs_own_weights_are_tested_with_no_run_and_fine_tuned(cli):
    scenes(size=(72, 104))
    theirs = model_zoo().FastSCNN(3, crop_size=64)
    theirs.save_parameters("theirs.params")
    flags = "--data", "data", "--network", "fastscnn", "--pretrained", "theirs.params", "--json", "--num-workers", 0
    assert cli(*flags, "--only-test").json["samples"]["test"] == 4
    result = cli(*flags, "--void", 2, "--train-steps", 1, "--experiment-dir", "run", "--no-use-tensorboard")
    assert result.status == 0 and "but for the new classifier.conv.weight" in result.err, result.err
    assert "Name all of its classes" in cli(*flags, "--void", 2, "--only-test").err


@pytest.mark.parametrize("name", ["fcn_resnet50", "psp_resnet50", "deeplab_resnet50"])
def test_gluoncvs_networks_fit_a_rectangle(name, capsys):
    network = build_network(name, 3)
    fit_to_size(network, (40, 56))
    outputs = mx.sym.Group(list(network(mx.sym.var("x"))))
    assert outputs.infer_shape(x=(2, 3, 40, 56))[1] == [(2, 3, 40, 56)] * 2
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("units", "settings", "message"),
    [
        (4, {}, r"must return logits .* It returned \(2, 4, 32, 32\)"),
        (3, {"augment": "mixup"}, "does not suit annotated pictures"),
        (3, {"loss": "hinge"}, "Unknown segmentation loss"),
        (3, {"resize": 64}, "sees the whole picture"),
        (3, {"pretrained": True}, "no published backbone"),
    ],
)
def test_refusals(units, settings, message):
    scenes()
    with pytest.raises(InputError, match=message):
        make(net=Heads(units), data="data", **STEP | settings)


def test_the_warm_up_and_the_validations_fit_a_short_run():
    source = example.settings(Path("data").absolute())["data"]
    config = Trainer(load_config(data=source, train_steps=8, quiet=True)).config
    assert (config.schedule.warmup_steps, config.run.epochs_per_val) == (2, 1)
