import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from networks.models.zoo import gluoncv
from tests.support import assert_close, assert_same_end, make, photos, sequence, weights
from trainer import InputError, load_run, mx
from trainer.weights import published

CLASSES = ["cat", "dog", "eel"]
CNN = {"name": "cnn", "args": {"channels": [4], "hidden": [8], "dropout": 0.0}}
CODE = """from mxnet.gluon import nn

def build(outputs):
    network = nn.HybridSequential()
    network.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Dropout(0.2), nn.Dense(outputs))
    return network
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A teacher with code, normalisation and a class order of its own."""
    home = tmp_path_factory.mktemp("teacher")
    (home / "model.py").write_text(CODE)
    data = {"source": str(photos(home / "data", CLASSES, 8, (8, 8))), "classes": CLASSES[::-1]}
    network = f"{home}/model.py:build"
    make(home / "run", data=data, network=network, mean="0.1,0.2,0.3", std=0.7, batch_size=8, lr=0.02).train()
    return home


def student(home, folder="run", teacher=None, distillation=(), **settings):
    usual = {"data": str(home / "data"), "network": CNN, "batch_size": 6, "optimizer": "sgd"}
    distillation = {"teacher": str(teacher or home / "run"), "temperature": 2, **dict(distillation)}
    return make(folder, **usual | settings, distillation=distillation)


def taught(trainer):
    """The teacher's logits for the first training images, as the student gets them."""
    batch = trainer.task.batch_of("val", [0])
    return trainer.task.distillation.logits(mx.nd.array(batch["inputs"])).asnumpy()[0]


def test_the_teacher_sees_its_own_inputs_and_answers_in_the_students_order(home):
    photos("two", ["cat", "eel"], 8, (8, 8))
    trainer = student(home, data="two")
    rows = load_run(home / "run").predict(trainer.task.data.splits["val"].name(0), top_k=3)[0]
    by_class = {rows[f"label{rank}"]: rows[f"probability{rank}"] for rank in ("", "_2", "_3")}
    cat, eel = taught(trainer)
    assert cat - eel == pytest.approx(np.log(by_class["cat"] / by_class["eel"]), abs=2e-3)


def test_the_loss_is_gluoncvs(home):
    trainer = student(home, augment="mixup", label_smoothing=0.1, distillation={"hard_weight": 0.3})
    batch = {name: mx.nd.array(values) for name, values in next(trainer.loaders["train"].epoch()).items()}
    mix, logits = batch["mix"].reshape(-1, 1), trainer.network(batch["inputs"])
    own, other = (batch[name].one_hot(3, 0.9 + 0.1 / 3, 0.1 / 3) for name in ("labels", "mixed_labels"))
    soft = mx.nd.softmax(trainer.task.distillation.logits(batch["inputs"]) / 2)
    loss = gluoncv("loss").DistillationSoftmaxCrossEntropyLoss(2, 0.3, sparse_label=False)
    ours = trainer.task.forward(trainer.network, batch, {}, True).losses["loss"].values
    np.testing.assert_allclose(ours.asnumpy(), loss(logits, mix * own + (1 - mix) * other, soft).asnumpy(), rtol=1e-5)


def test_a_student_learns_from_the_teacher_alone_over_towers_and_accumulation(home):
    settings = {"distillation": {"hard_weight": 0}, "val_fraction": 0, "test_dir": str(home / "data"), "lr": 0.2}
    assert student(home, "one", **settings, epochs=4).train().metrics["test"]["accuracy"] == 1
    student(home, "towers", **settings, epochs=4, devices="cpu:0,1").train()
    student(home, "summed", **settings, epochs=4, batch_size=3, accum_steps=2).train()
    assert_close(weights("towers"), weights("one"))
    assert_close(weights("summed"), weights("one"))


def test_a_resume_does_not_need_the_teachers_folder(home):
    shutil.copytree(home / "run", "teacher")
    student(home, "whole", "teacher", augment="cutmix").train()
    student(home, "parts", "teacher", augment="cutmix").train(stop_at_step=3)
    shutil.rmtree("teacher")
    make("parts", resume=True).train(stop_at_step=4)
    make("parts", resume=True, teacher="teacher").train()  # as a job script would name it again
    assert_same_end("whole", "parts")
    continued = make("more", continue_from="parts", network=CNN, epochs=3, batch_size=4)
    np.testing.assert_array_equal(taught(continued), taught(student(home)))
    assert make("parts", only_test=True).test().metrics
    assert load_run("parts").predict(home / "data/cat/0.png")


def test_a_network_with_its_weights_or_an_export_teaches_as_the_run_does(home):
    expected = taught(student(home))
    stated = {"weights": str(home / "run"), "classes": CLASSES[::-1], "mean": "0.1,0.2,0.3", "std": 0.7}
    np.testing.assert_array_equal(
        taught(student(home, teacher=f"{home}/model.py:build", distillation=stated)), expected
    )
    load_run(home / "run").export("mxnet", "served")
    np.testing.assert_allclose(taught(student(home, teacher="served-symbol.json")), expected, atol=1e-4)


def test_a_graph_shows_the_pixels_and_the_size_that_it_takes(home):
    network = sequence(mx.gluon.nn.Conv2D(4, 3), mx.gluon.nn.Dense(3))
    network.initialize(mx.init.Xavier())
    gluoncv("utils").export_block("old", network, data_shape=(8, 8, 3))
    old = {"teacher": "old-symbol.json", "distillation": {"classes": "same"}}
    trainer = student(home, **old)
    raw = np.asarray(Image.open(trainer.task.data.splits["val"].name(0)), np.float32)
    inputs = (raw - (123.675, 116.28, 103.53)) / (58.395, 57.12, 57.375)
    expected = network(mx.nd.array(inputs.transpose(2, 0, 1)[None])).asnumpy()[0]
    np.testing.assert_allclose(taught(trainer), expected, atol=1e-4)
    with pytest.raises(InputError, match="--image-size 8,8"):
        student(home, **old, image_size=12)
    with pytest.raises(InputError, match="needs no --teacher-mean"):
        student(home, teacher="old-symbol.json", distillation=dict.fromkeys(("classes", "mean", "std"), "same"))


def test_what_a_data_set_has_normalised_is_not_normalised_again(home, capfd):
    steps = mx.gluon.data.vision.transforms
    pixels = np.random.default_rng(0).integers(0, 256, (12, 9, 9, 3), np.uint8)
    data = mx.gluon.data.ArrayDataset(mx.nd.array(pixels, dtype="uint8"), np.arange(12) % 3)
    data = data.transform_first(steps.Compose([steps.Resize(8), steps.ToTensor(), steps.Normalize(0.5, 0.2)]))
    given = {"data": None, "dataset": data, "teacher": f"{home}/model.py:build"}
    known = {"weights": str(home / "run"), "classes": "same"}
    with pytest.raises(InputError, match="look normalised already"):
        student(home, **given, distillation=known | {"mean": 0.5, "std": 0.2})
    assert taught(student(home, **given, distillation=known | {"mean": "same", "std": "same"})).shape == (3,)
    assert "Files are prepared" not in capfd.readouterr().err


def test_published_weights_bring_their_inputs_and_classes(home, monkeypatch):
    network = gluoncv("model_zoo").get_model("cifar_resnet20_v1")
    network.initialize(mx.init.Xavier())
    pixels = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    inputs = (pixels / 255 - (0.4914, 0.4822, 0.4465)) / (0.2023, 0.1994, 0.2010)
    expected = network(mx.nd.array(inputs.transpose(0, 3, 1, 2))).asnumpy()[0, [3, 5]]
    network.save_parameters("zoo.params")
    monkeypatch.setattr(published, "download", lambda *arguments, **options: Path("zoo.params"))
    data = {split: (pixels, ["cat", "dog"] * 2) for split in ("train", "val")}
    trainer = make(dataset=data, teacher="cifar_resnet20_v1")
    np.testing.assert_allclose(taught(trainer), expected, atol=1e-4)


def test_another_size_is_refused_unless_it_may_be_scaled(home):
    with pytest.raises(InputError, match="--image-size 8,8"):
        student(home, image_size=12)
    assert (
        taught(student(home, image_size=12, distillation={"resize": True})).argmax() == taught(student(home)).argmax()
    )


def test_a_teacher_that_may_be_wrong_is_refused(home):
    code, same = f"{home}/model.py:build", dict.fromkeys(("classes", "mean", "std"), "same")
    two = str(photos("two", ["cat", "fox"], 8, (8, 8)))
    floats = np.random.default_rng(0).normal(size=(12, 3, 8, 8)).astype(np.float32), CLASSES * 4
    for message, settings in {
        "does not know the classes fox": {"data": two},
        "prepared otherwise": {"data": None, "dataset": floats},
        "Leave out --teacher-mean": {"distillation": {"mean": 0.5}},
        "Give --teacher-classes, --teacher-mean, --teacher-std": {"teacher": code},
        "no weights of its own": {"teacher": code, "distillation": same},
        "does not fit the teacher": {"teacher": "cnn", "distillation": same | {"weights": str(home / "run")}},
        "neither a run with a checkpoint nor a network": {"teacher": "two"},
        "Did you mean 'resnet50_v1": {"teacher": "resnet50_v1x"},
    }.items():
        with pytest.raises(InputError, match=message):
            student(home, **settings)
