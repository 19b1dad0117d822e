import os
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.zoo_check import check
from networks.models.zoo import model_zoo
from networks.zoo_names import ZOO
from tests.support import ROOT
from trainer import Trainer, load_config


@pytest.mark.parametrize("name", ["cifar_resnet20_v2", "resnet18_v1b", "mobilenet0.25", "mobilenetv2_0.25"])
def test_a_network_of_the_zoo_takes_a_step(name):
    check(name)


def test_gluoncv_knows_every_name():
    assert ZOO.keys() <= set(model_zoo().get_model_list())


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
