"""Each workaround, beside the fault that it works around."""

import subprocess
import sys

import numpy as np

from tests.support import ROOT
from trainer import mx
from trainer.base.arrays import host_view, to_device


def test_large_integers_reach_the_device_whole():
    ids = np.array([2**24 + 1])
    assert mx.nd.array(ids).asnumpy().astype(np.int64) != ids
    assert to_device(ids, mx.cpu()).asnumpy() == ids


def test_a_view_of_a_kernel_is_in_order_after_inference():
    layer = mx.gluon.nn.Conv2D(32, 3, in_channels=32)
    layer.initialize()
    kernel = layer.weight.data().asnumpy()
    layer(mx.nd.ones((2, 32, 8, 8))).wait_to_read()
    view = host_view(layer.weight.data())
    np.testing.assert_array_equal(view, kernel)
    view[...] = 1
    assert layer(mx.nd.ones((2, 32, 8, 8))).asnumpy().min() == 32 * 9


def test_a_users_module_that_hides_ours_is_named(tmp_path):
    (tmp_path / "data.py").touch()
    code = f"import sys; sys.path.append({str(ROOT)!r}); from trainer import Trainer"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "data.py hides gluon-train's own package" in result.stderr
