from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pycocotools.mask import iou

from networks.models.detectors.anchor_free import AnchorFree, OnResNet18
from networks.models.detectors.assignment import Cells
from networks.models.detectors.detector import Candidates, Objects, Selection
from tests.support import make
from tests.tasks.detection.support import layers, nn, rectangles
from trainer import InputError, load_run, mx
from trainer.tasks.detection.defaults import boxes_needed

FRAME = 192, 256


def small(count):
    stem = {"conv1": layers(2), "bn1": nn.BatchNorm(), "relu": nn.Activation("relu"), "maxpool": nn.MaxPool2D()}
    stages = {"layer1": layers(1), "layer2": layers(2), "layer3": layers(2), "layer4": layers(2)}
    return AnchorFree(SimpleNamespace(**stem, **stages), count, width=16)


def objects(*boxes, unclear=()):
    numbers = np.arange(len(boxes))
    return Objects(np.float32(boxes).reshape(-1, 4), numbers, np.isin(numbers, unclear))


def test_the_cells_lie_where_the_network_puts_its_boxes():
    network, cells = small(1), Cells(FRAME, 1)
    network.initialize()
    network(pictures := mx.nd.ones((1, 3, *FRAME)))
    network.shapes.weight.data()[:] = 0
    expected = np.hstack([cells.middles - 2 * cells.strides, cells.middles + 2 * cells.strides])
    np.testing.assert_array_equal(network(pictures)[1][0].asnumpy(), expected)


@pytest.mark.parametrize(("side", "strides"), [(3, {8}), (32, {8}), (45, {8, 16}), (64, {16}), (190, {32})])
def test_an_object_is_learned_on_the_levels_that_suit_its_size(side, strides):
    cells = Cells(FRAME, 1)
    targets = cells.targets(objects((1, 1, 1 + side, 1 + side)))
    assert set(cells.strides[targets["classes"] == 1]) == strides


def test_every_object_has_a_cell_whatever_its_shape_and_place():
    random, cells = np.random.default_rng(0), Cells(FRAME, 1)
    for _ in range(300):
        sides = np.exp(random.uniform(np.log(0.1), np.log(FRAME[::-1])))
        start = (FRAME[::-1] - sides) * random.choice([0, random.random(), 1], 2)
        targets = cells.targets(one := objects((*start, *(start + sides))))
        learned = targets["boxes"][targets["classes"][:, 0] == 1]
        assert 1 <= len(learned) == targets["weight"] <= 9 and (learned == one.boxes).all()


def test_objects_in_the_same_place_share_its_cells():
    classes = Cells(FRAME, 2).targets(objects((8, 8, 24, 24), (8, 8, 24, 24)))["classes"]
    assert classes.sum(axis=0).tolist() == [2, 2] and classes.sum(axis=1).max() == 1


def test_the_loss_is_the_quality_focal_loss_and_the_generalised_iou():
    cells, truth, guess = Cells(FRAME, 2), (8, 8, 24, 24), (12, 4, 28, 20)
    targets = cells.targets(objects(truth, (128, 64, 256, 192), unclear=[1]))
    in_crowd = (cells.middles >= (128, 64)).all(axis=1)
    logits = np.full((len(in_crowd), 2), -30, np.float32)
    logits[in_crowd, 1], logits[targets["classes"] == 1] = 5, 1  # a box in a crowd costs nothing
    outputs = [mx.nd.array(array[None]) for array in (logits, np.tile(guess, (len(logits), 1)))]
    loss = small(2).summed_loss(outputs, {name: mx.nd.array(array[None]) for name, array in targets.items()})

    overlap, score = iou([[8, 8, 16, 16]], [[12, 4, 16, 16]], [0]).item(), 1 / (1 + np.exp(-1))
    focal = -(overlap * np.log(score) + (1 - overlap) * np.log(1 - score)) * (score - overlap) ** 2
    uncovered = 2 * 4 * 4 / 20**2
    assert loss.asscalar() / targets["weight"] == pytest.approx(focal + 1 - overlap + uncovered, rel=1e-5)


@pytest.mark.parametrize("across", [2, 8])
def test_suppression_sees_every_object_though_each_fills_nine_candidates(across):
    starts = np.mgrid[:across, :across].reshape(2, -1).T * 32
    boxes = np.float32(np.hstack([starts, starts + 30]))
    targets = Cells((256, 256), len(boxes)).targets(objects(*boxes))
    scores = targets["classes"] * np.linspace(0.5, 0.9, len(boxes))
    candidates = Candidates(mx.nd.array(targets["boxes"][None]), mx.nd.array(scores[None]))
    max_boxes = len(boxes) if across == 2 else boxes_needed([boxes])
    labels = Selection(max_boxes, AnchorFree.max_overlap)(mx.nd, candidates, len(boxes))[2].asnumpy()
    assert sorted(labels[labels >= 0]) == list(range(len(boxes)))


def test_a_whole_detector_on_another_backbone_is_refused(data):
    network = small(2)
    network.initialize()
    network(mx.nd.ones((1, 1, 64, 64)))  # its first kernel is for grey pictures
    network.save_parameters("other.params")
    with pytest.raises(InputError, match=r"does not fit .*conv1"):
        make(data=data, network=f"{__file__}:small", pretrained="other.params", num_workers=0)


def test_it_learns_from_pictures_with_and_without_objects_and_is_exported():
    rectangles("data")
    recipe = {"epochs": 40, "epochs_per_val": 40, "lr": 0.02, "image_size": 64, "num_workers": 0}
    assert make("run", data="data", network=f"{__file__}:small", **recipe).train().metrics["test"]["map50"] > 0.8
    assert load_run("run").export("onnx", "model").largest_difference < 1e-3


def test_its_higher_min_score_holds_with_and_without_data_and_gives_way_to_the_flag(data, cli):
    flags = "--image-size", 32, "--num-workers", 0, "--no-tuned", "--set", "network.args.width=4"
    (network := OnResNet18(width=4)(2)).initialize()
    network(mx.nd.ones((1, 3, 32, 32)))
    network.logits.weight.data()[:], network.logits.bias.data()[:] = 0, np.log(0.4 / 0.6)
    network.save_parameters("mine.params")
    flags += "--network", "anchor_free_resnet18", "--pretrained", "mine.params", "--json"
    assert cli(*flags, "--data", data, "--only-test").json["details"]["min_score"] == 0.45

    Path("classes.txt").write_text("blue\nred\n")
    flags += "--classes", "classes.txt", "--predict", f"{data}/JPEGImages/test0.png"
    assert "score" not in cli(*flags).json["predictions"][0]
    assert cli(*flags, "--min-score", 0.3).json["predictions"][0]["score"] == pytest.approx(0.4)
