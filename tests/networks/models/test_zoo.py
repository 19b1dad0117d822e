import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments.zoo_check import check
from networks.models.zoo import GroupNorm, gluoncv, model_zoo
from networks.zoo_names import ZOO, why_not_offered
from tests.support import ROOT, photos, sequence
from trainer import InputError, Trainer, build_network, load_config, mx
from trainer.tasks import NETWORKS
from trainer.tasks.selection import open_task
from trainer.weights.published import weights_file


@pytest.mark.parametrize("name", ["cifar_resnet20_v2", "resnet18_v1b_0.89", "mobilenet0.25"])
def test_a_network_of_the_zoo_takes_a_step_and_is_exported(name):
    check(name)


@pytest.fixture
def no_download(monkeypatch):
    for function in "download", "get_model_file":
        monkeypatch.setattr(model_zoo().model_store, function, lambda *_, **__: pytest.fail("a download"))


def test_each_of_gluoncvs_names_is_offered_or_has_its_reason(no_download):
    names = set(model_zoo().get_model_list())
    assert ZOO.keys() <= names and not any(map(why_not_offered, ZOO))
    for name in names - NETWORKS.keys():
        with pytest.raises(InputError, match=f"'{name}' (names one of GluonCV's|is a quantised graph)"):
            build_network(name, 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet18_v1b_custom", "classifiers of video"),
        ("Simple_Pose_ResNet18_v1b", "pose estimators"),
        ("resnet50_v1_int8", "Leave out _int8"),
        ("faster_rcnn_resnet50_v1b_voc", "detectors"),
        ("hrnet_w48_s", "segmenters"),
        ("ResNet50_v1f", "Did you mean 'resnet50_v1"),
    ],
)
def test_the_reason_is_the_names_own(name, message):
    with pytest.raises(InputError, match=message):
        load_config(network=name)


@pytest.mark.parametrize("name", ["HRNet_W18_small_v1_c", "nasnet_4_1056", "resnext101e_64x4d", "GoogLeNet"])
def test_a_mended_network_has_one_output_for_the_classes(name, no_download):
    side = ZOO[name.lower()].designed
    assert build_network(name, 3)(mx.sym.var("data")).infer_shape(data=(2, 3, side, side))[1] == [(2, 3)]


def test_nasnet_joins_branches_of_twenty_channels():
    network = sequence(build_network("nasnet_7_1920", 2).cell_stem_0, mx.gluon.nn.Conv2D(32, 1))
    network.initialize()
    network.hybridize(static_alloc=True)
    (inputs := mx.nd.random.normal(shape=(2, 96, 8, 8))).attach_grad()
    with mx.autograd.record():
        outputs = network(inputs)
    outputs.backward()
    assert inputs.grad.asnumpy().any()


def test_another_letter_case_keeps_a_networks_arguments():
    config = load_config({"network": {"name": "resnet50_v1d", "args": {"final_drop": 0.1}}}, network="ResNet50_v1d")
    assert (config.network.name, config.network.args) == ("resnet50_v1d", {"final_drop": 0.1})


def test_our_group_norm_is_gluoncvs():
    inputs, results = mx.nd.array(np.random.default_rng(0).normal(1, 3, (2, 64, 3, 3))), []
    for norm in GroupNorm(in_channels=64), gluoncv("nn").GroupNorm(in_channels=64):
        norm.initialize()
        norm.gamma.set_data(mx.nd.arange(64) / 64)
        norm.beta.set_data(-mx.nd.arange(64))
        results.append(norm(inputs).asnumpy())
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_network_gets_pictures_of_a_size_that_it_takes():
    def opened(**settings):
        return open_task(load_config(settings, data=str(photos("data", count=2))), None, None, None, None)[0]

    assert opened(network="googlenet").preprocessing.shape == (3, 224, 224)
    assert opened(network="resnet18_v1b").preprocessing.shape == (3, 16, 16)
    with pytest.raises(InputError, match="100x100 do not suit dla34: each side must be a multiple of 32"):
        opened(network="dla34", image_size=100).build_network()
    mask = opened(network="resnest26", image_size=[96, 128]).build_network().layer4[1].dropblock1
    assert (mask.h, mask.w) == (3, 4)


def test_published_weights_are_asked_for_by_their_name_in_the_store(monkeypatch):
    monkeypatch.setattr("trainer.weights.published.download", lambda urls, path, *_, **__: path)
    for name, stored in ("hrnet_w30_c", "hrnet_w30_cls-"), ("resnet50_v1d_0.37", "resnet50_v1d_5.9x-"):
        assert weights_file(name, "true").name.startswith(stored)


def test_gluoncv_imports_beside_pytorch_and_without_opencv():
    Path("torch.py").write_text("__version__ = '2.5.0'\nclass Tensor: ...")
    Path("cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    script = (
        "import sys, torch, trainer; trainer.build_network('resnet18_v1b', 2); "
        "assert sys.modules['torch'] is torch and 'cv2' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": f"{Path.cwd()}{os.pathsep}{ROOT}"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


def test_the_digits_recipe_is_what_no_flags_pick():
    assert Trainer(load_config("digits")).config == Trainer(load_config()).config
