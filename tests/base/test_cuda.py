"""What is said and set before a GPU is used. The driver's answers are made up, as there may be none."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from trainer import InputError, load_config, mx
from trainer.base import cuda
from trainer.distributed import devices


@pytest.mark.parametrize(
    ("library", "cure"),
    [
        ("libcuda.so.1", "driver"),
        ("libcudart.so.11.0", "make venv GPU=cu117"),
        ("libcudnn.so.8", "make venv GPU=cu117"),
        ("libnvToolsExt.so.1", "make venv GPU=cu117"),
        ("libquadmath.so.0", "apt-get install"),
    ],
)
def test_a_load_error_names_the_library_and_its_cure(library, cure):
    message = cuda.explain_load_error(OSError(f"{library}: cannot open shared object file: No such file or directory"))
    assert f"{library} is missing" in message and cure in message
    assert ("apt-get" in message) == (cure == "apt-get install")


def test_without_a_driver_the_cpu_build_serves_and_a_gpu_is_refused():
    Path(cuda.OWN_FOLDER, "mxnet_cu117-1.9.1.dist-info").mkdir(parents=True)
    Path(cuda.OWN_FOLDER, "mxnet").mkdir()
    Path(cuda.OWN_FOLDER, "mxnet/__init__.py").write_text(
        "raise OSError('libcuda.so.1: cannot open shared object file')"
    )
    code = (
        "import trainer; print(trainer.mx.nd.ones(1).asscalar()); trainer.Trainer(trainer.load_config(devices='gpu'))"
    )
    path = {"PYTHONPATH": f"{Path(cuda.OWN_FOLDER).absolute()}:{ROOT}"}
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | path, capture_output=True, text=True)
    assert result.stdout == "1.0\n"
    assert "InputError" in result.stderr and "libcuda.so.1 is missing" in result.stderr


@pytest.fixture
def select(monkeypatch):
    """Selects among made-up cards, and returns the contexts and whether the engine was asked to suit a GPU."""

    def with_cards(capabilities, **settings):
        engines = []
        monkeypatch.setattr(os, "environ", dict(os.environ))
        monkeypatch.setattr(devices, "HAS_CUDA", True)
        monkeypatch.setattr(devices, "CUDA_PROBLEM", None)
        monkeypatch.setattr(devices, "start_engine", lambda for_gpu: engines.append(for_gpu))
        monkeypatch.setattr(mx.context, "num_gpus", lambda: len(capabilities))
        monkeypatch.setattr(cuda, "cuda_wheel_folder", Path)
        monkeypatch.setattr(cuda, "find_card", lambda number: cuda.Card("Card", capabilities[number]))
        return devices.select_contexts(load_config(settings).devices), engines

    return with_cards


@pytest.mark.parametrize("capability", [(3, 7), (9, 0), (12, 0)])
def test_a_card_that_the_wheel_has_no_code_for_is_refused(select, capability):
    with pytest.raises(InputError, match=r"gpu:1 is a Card \(compute capability {}\.{}\)".format(*capability)):
        select([(8, 0), capability], devices="gpu")
    assert select([(8, 0), capability], devices="gpu:0")[0] == [mx.gpu(0)]


def test_the_link_that_cudnn_would_abort_without_is_asked_for(monkeypatch):
    monkeypatch.setattr(cuda, "cuda_wheel_folder", lambda: Path(cuda.OWN_FOLDER))
    monkeypatch.setattr(cuda, "_DRIVER_LINK", "libabsent.so")
    link = "mxnet-cuda/mxnet/libabsent.so"
    assert cuda.missing_driver_link().endswith(link)
    Path(link).parent.mkdir(parents=True)
    Path(link).touch()
    assert cuda.missing_driver_link() is None


def test_the_engine_follows_the_device_and_not_the_build(select):
    cards = [(5, 0), (7, 5), (8, 9)]
    assert select(cards, devices="gpu") == ([mx.gpu(0), mx.gpu(1), mx.gpu(2)], [True])
    assert select(cards, devices="cpu") == ([mx.cpu(0)], [False])


def test_one_setting_trades_determinism_and_precision_for_speed(select):
    exact = {"NVIDIA_TF32_OVERRIDE": "0", "MXNET_ENFORCE_DETERMINISM": "1", "MXNET_CUDNN_AUTOTUNE_DEFAULT": "0"}
    select([(8, 6)], devices="gpu")
    assert exact.items() <= os.environ.items()
    select([(8, 6)], devices="gpu", deterministic=False)
    assert not exact.keys() & os.environ.keys()


@pytest.mark.parametrize(
    ("contexts", "update", "on_device", "shortcuts"),
    [
        ("cpu", None, False, True),
        ("cpu", "device", True, False),
        ("gpu", None, True, False),
        ("gpu", "host", False, False),
    ],
)
def test_where_the_update_runs(contexts, update, on_device, shortcuts):
    settings = load_config(devices={"contexts": contexts, "update": update}).devices
    assert (settings.updates_on_device, settings.takes_cpu_shortcuts) == (on_device, shortcuts)
