import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from networks.initializers import build_initializer
from networks.models.detectors.detector import Finder, Objects, Selection
from networks.models.detectors.zoo import as_detector, backbone_names
from networks.models.zoo import gluoncv, model_zoo
from networks.preparation import initialize
from networks.structure import parameters
from tests.support import assert_close, make, sequence, weights
from tests.tasks.detection import support
from trainer import InputError, load_run, mx
from trainer.base.internals import is_hybridized
from trainer.tasks.detection.spec import DESIGNS
from trainer.tasks.networks import build_network

FAMILIES = pytest.mark.parametrize("family", ["center_net", "ssd", "yolo"])
SMALL = {"image_size": 64, "batch_size": 4, "num_workers": 0}
OBJECTS = Objects(np.float32([[4, 6, 24, 22], [30, 20, 62, 60]]), np.array([1, 0]), np.zeros(2, bool))


def ready(network):
    mx.random.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GluonCV has initialised some parameters
        network.initialize(mx.init.Xavier(magnitude=6))
    network(pictures := mx.nd.random.normal(shape=(1, 3, 64, 64)))
    return network, pictures


def own(family):
    return f"{support.__file__}:{family}"


@FAMILIES
def test_the_boxes_and_the_parameters_names_are_gluoncvs(family):
    theirs, pictures = ready(getattr(support, family)(2))
    ours = as_detector(theirs, 2)
    assert parameters(ours) == parameters(theirs)
    boxes, scores, labels = Finder(ours, Selection(100, ours.max_overlap))(pictures)
    for actual, expected in zip((labels, scores, boxes), theirs(pictures), strict=True):
        np.testing.assert_allclose(actual[0, :8].asnumpy(), expected[0, :8].asnumpy().squeeze(), rtol=1e-4, atol=1e-4)


def test_yolos_loss_is_that_of_gluoncvs_own_training_pass():
    theirs, pictures = ready(support.yolo(2))
    boxes, labels = OBJECTS.padded(2)
    with mx.autograd.train_mode():
        _, anchors, offsets, grids, *_ = theirs(pictures)
    generate = gluoncv("model_zoo.yolo.yolo_target").YOLOV3PrefetchTargetGenerator(2)
    with mx.autograd.record():
        expected = sum(theirs(pictures, boxes, *generate(pictures, grids, anchors, offsets, boxes, labels)))
    ours = as_detector(theirs, 2)
    targets = {name: mx.nd.array(array[None]) for name, array in ours.target_maker((64, 64), 5)(OBJECTS).items()}
    assert ours.summed_loss(ours(pictures), targets).asscalar() == pytest.approx(expected.asscalar(), rel=1e-5)


def test_ssds_targets_decode_to_the_objects():
    ours, pictures = ready(as_detector(support.ssd(2), 2))
    targets, (logits, _, anchors) = ours.target_maker((64, 64), 2)(OBJECTS), ours(pictures)
    boxes = ours.candidates(mx.nd, [logits, mx.nd.array(targets["offsets"][None]), anchors]).boxes[0].asnumpy()
    for box, label in zip(OBJECTS.boxes, OBJECTS.labels, strict=True):
        assert np.abs(boxes[targets["anchor_classes"] == label + 1] - box).max() < 1e-3


def test_a_crowd_is_neither_an_example_nor_background():
    targets = as_detector(support.center_net(2), 2).target_maker((64, 64), 2)(
        OBJECTS._replace(unclear=np.array([False, True]))
    )
    assert targets["weight"] == 1 == targets["size_mask"][0].sum()
    assert (targets["heat"][0, 5:15, 8:15] > 0.98).all() and targets["heat"][0, :5].max() == 0


@FAMILIES
def test_towers_and_accumulation_give_one_devices_update_from_compiled_graphs(family, data):
    plain = {"data": data, "network": own(family), "optimizer": "sgd", "lr": 0.01, "train_steps": 1, **SMALL}
    (one := make("one", **plain)).train()
    make("parts", **plain | {"batch_size": 2, "accum_steps": 2, "devices": "cpu:0,1", "num_workers": 1}).train()
    assert_close(weights("one"), weights("parts"))
    assert is_hybridized(one.network.features.fine if family == "ssd" else one.network)  # its features are user code
    assert load_run("one").export("onnx", "model").largest_difference < 1e-3


@pytest.mark.parametrize("name", ["ssd_300_mobilenet0.25_voc", "yolo3_mobilenet0.25_coco"])
def test_a_classifiers_weights_reach_the_whole_backbone(name):
    network, classifier = as_detector(build_network(name, 2), 2), DESIGNS[name].classifier
    names, named = backbone_names(network, classifier), parameters(network)
    assert sorted(names.values()) == sorted(network.backbone())
    theirs = parameters(model_zoo().get_model(classifier))
    assert all(
        theirs[old].shape == named[new].shape
        for old, new in names.items()
        if old.endswith("weight") and all(theirs[old].shape)
    )
    assert [old for old in theirs if old not in names] == ["output.weight", "output.bias"]


def test_ssds_added_batch_norms_start_as_the_identity():
    network = as_detector(build_network("ssd_300_mobilenet0.25_voc", 2), 2)
    initialize(network, build_initializer("glorot_uniform", {}), seed=0)
    network(mx.nd.ones((1, 3, 32, 32)))
    variances = [each.data().asnumpy() for name, each in parameters(network).items() if name.endswith("moving_var")]
    assert len(variances) == 8 and all((each == 1).all() for each in variances)


def test_a_zoo_file_is_tested_whole_and_fine_tuned_for_other_classes(data, cli):
    name = "yolo3_mobilenet0.25_voc"
    theirs, _ = ready(model_zoo().get_model(name, pretrained_base=False))
    theirs.save_parameters(file := f"{name}-1234.params")
    flags = "--data", data, "--pretrained", file, "--image-size", 64, "--num-workers", 0, "--only-test", "--json"
    assert "--classes FILE" in (refusal := cli(*flags).err)
    assert "Assumed for these weights: --mean 0.485,0.456,0.406; --std 0.229,0.224,0.225;" in refusal
    Path("classes.txt").write_text("\n".join(["red", "blue", *map(str, range(18))]))
    assert len(cli(*flags, "--classes", "classes.txt").json["details"]["per_class"]) == 20

    tuned = parameters(make(data=data, network=name, pretrained=file, **SMALL).network)
    changed = [
        key
        for key, old in parameters(theirs).items()
        if not np.array_equal(old.data().asnumpy(), tuned[key].data().asnumpy())
    ]
    assert len(changed) == 6 and all(".prediction." in key for key in changed)


def test_the_default_takes_a_resnet_in_timms_names_and_trains_only_its_later_kernels(data):
    resnet, _ = ready(model_zoo().get_model("resnet18_v1b"))
    arrays = {name: parameter.data().asnumpy() for name, parameter in parameters(resnet).items()}
    timms = {name.replace("gamma", "weight").replace("beta", "bias"): array for name, array in arrays.items()}
    safetensors.numpy.save_file(timms, "model.safetensors")
    trainer = make(data=data, network=None, pretrained="model.safetensors", num_workers=0, tuned=False)
    named, backbone = parameters(trainer.network), trainer.network.backbone()
    assert sorted(backbone) == sorted(name for name in arrays if not name.startswith("fc."))
    assert all(np.array_equal(named[name].data().asnumpy(), arrays[name]) for name in backbone)
    kernels = [
        name for name in backbone if len(named[name].shape) == 4 and name.startswith(("layer2", "layer3", "layer4"))
    ]
    assert [name for name in backbone if named[name].grad_req == "write"] == kernels


def test_weights_with_other_anchors_are_not_trained_on_the_wrong_targets(data):
    ready(support.ssd(2, smallest=8))[0].save_parameters("other.params")
    with pytest.raises(InputError, match="other anchors"):
        make(data=data, network=own("ssd"), pretrained="other.params", **SMALL).train()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": own("yolo"), "image_size": 50}, "multiples of 32"),
        ({"network": {"name": "yolo3_darknet53_voc", "args": {"pretrained_base": True}}}, "use --pretrained"),
        ({"net": lambda: support.ssd(3)}, "has 3 classes, and the data has 2"),
        ({"net": sequence}, "must be GluonCV's CenterNet, SSD or YOLOV3"),
    ],
)
def test_a_network_that_does_not_suit_is_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        make(data=data, **SMALL | {key: value() if callable(value) else value for key, value in settings.items()})
