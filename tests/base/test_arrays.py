import numpy as np
import pytest

from trainer.base.arrays import to_device
from trainer.base.mx import mx


@pytest.mark.parametrize("kind", ["<f4", ">f4", ">i8", "u1", "f8", "?"])
def test_values_reach_the_device_whatever_their_layout(kind):
    values = np.arange(12).reshape(3, 4).astype(kind).T[::-1]
    assert to_device(values, mx.cpu()).asnumpy().tolist() == values.tolist()
