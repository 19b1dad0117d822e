"""--pretrained and --init-from read the same formats."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tests.data.tables.support import fruit, write
from tests.support import last, make, weights
from trainer import InputError
from trainer.checkpoints.formats import encode_params

NETWORK = {"name": "cnn", "args": {"channels": [3], "hidden": [5]}}


def in_tensorflows_layout(arrays):
    conv, dense = arrays["0.weight"], arrays["3.weight"]
    flattened_last = dense.reshape(5, 3, 4, 4).transpose(2, 3, 1, 0).reshape(-1, 5)
    kernels = {
        "0/kernel:0": conv.transpose(2, 3, 1, 0),
        "3/kernel:0": flattened_last,
        "4/kernel:0": arrays["4.weight"].T,
    }
    return kernels | {f"{layer}/bias:0": arrays[f"{layer}.bias"] for layer in (0, 3, 4)}


@pytest.mark.parametrize("setting", ["pretrained", "init_from"])
def test_every_format_gives_the_same_backbone(setting):
    make("source", network=NETWORK, epochs=1).train()
    arrays = weights("source")
    Path("a.params").write_bytes(encode_params(arrays))
    safetensors.numpy.save_file(arrays, "a.safetensors")
    np.savez("a.npz", **in_tensorflows_layout(arrays))
    for source in "source", last("source").path, "a.params", "a.safetensors", "a.npz":
        inspector = make(network=NETWORK, seed=1, **{setting: str(source)}).inspector
        for name in "0.weight", "0.bias", "3.weight", "3.bias":
            np.testing.assert_array_equal(inspector.parameter(name), arrays[name], err_msg=f"{name} from {source}")


def test_a_forest_has_no_weights_to_pass_on():
    table = {"data": str(write(fruit(), Path("fruit.csv"))), "label": "price", "network": "forest"}
    make("source", **table).train()
    with pytest.raises(InputError, match="source holds a forest"):
        make(**table, init_from="source")
