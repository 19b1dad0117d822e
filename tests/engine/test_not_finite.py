import numpy as np
import pytest

from tests.support import Scripted, assert_close, blobs, last, make, sequence, squared_error, summary, weights
from trainer import TrainerError, mx

nn = mx.gluon.nn
GOOD = [{"x": x, "y": x[:, :1]} for x in np.split(blobs(32)[0], 4)]
BAD = {"x": np.full((8, 5), np.inf, "float32"), "y": GOOD[0]["y"]}


def trainer(folder, batches, **settings):
    network = sequence(nn.Dense(4), nn.BatchNorm(), nn.Activation("relu"), nn.Dense(1))
    return make(folder, Scripted(network, batches, squared_error), epochs=1, ema=0.9, **settings)


@pytest.mark.parametrize("update", ["host", "device"])
@pytest.mark.parametrize(("accumulated", "contexts"), [(1, "cpu"), (2, "cpu:0,1")])
def test_a_bad_step_is_counted_and_leaves_no_trace(accumulated, contexts, update):
    devices = {"contexts": contexts, "update": update}
    spoiled = [*GOOD[:2], *[GOOD[0], BAD][-accumulated:], *GOOD[2:]]
    result = trainer("run", spoiled, accum_steps=accumulated, devices=devices).train()
    clean = trainer("clean", GOOD, accum_steps=accumulated, devices=devices).train()
    assert (result.skipped_steps, result.global_step) == (1, clean.global_step)
    assert_close(weights("run"), weights("clean"), tolerance=0)
    assert last("run").files["state.safetensors"] == last("clean").files["state.safetensors"]


def test_a_streak_ends_the_run_and_names_the_parameter():
    with pytest.raises(TrainerError, match=r"10 updates in a row.*gradient of 0\.weight") as error:
        trainer("run", GOOD + [BAD] * 10, save_every_steps=2).train()
    assert (error.value.exit_status, summary()["status"], last().manifest["step"]) == (1, "failed", 4)
    assert all(np.isfinite(values).all() for values in weights().values())


def test_divergence_from_the_command_line(cli):
    result = cli("--network", "mlp", "--optimizer", "sgd", "--lr", 1e20, "--experiment-dir", "run", "--json")
    assert (result.status, result.json["status"]) == (1, "failed")
    assert "lower --lr" in result.err
