import hashlib
import json
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

from networks.models.zoo import model_zoo
from networks.structure import parameters
from tests.data.samples import serving, write
from tests.support import assert_same_end, photos, sequence, weights
from trainer import InputError, Trainer, build_network, load_config, load_run, mx
from trainer.tasks.selection import open_task
from trainer.weights.matching import by_structural_name
from trainer.weights.published import network_for, short_name, weights_file

NETWORK = "cifar_resnet20_v1"
nn = mx.gluon.nn


def trainer(folder="run", **settings):
    short = {"train_steps": 2, "batch_size": 4, "use_tensorboard": False, "quiet": True}
    return Trainer(load_config(short, {"data": str(photos("data", count=5)), "experiment_dir": folder}, settings))


def values(network):
    return {name: parameter.data().asnumpy() for name, parameter in parameters(network).items()}


def trained_elsewhere(network):
    """With statistics that no fresh network has."""
    network.initialize(mx.init.Xavier())
    network.hybridize()
    with mx.autograd.record():
        logits = network(mx.nd.random.normal(shape=(2, 3, 32, 32)))
    logits.backward()
    return network


@pytest.fixture(scope="module")
def source():
    return trained_elsewhere(build_network(NETWORK, 7))


def as_pytorch(network):
    arrays = {name.replace("gamma", "weight").replace("beta", "bias"): array for name, array in values(network).items()}
    return arrays | {"features.1.num_batches_tracked": np.array(3)}


def assert_backbone_is(source, arrays):
    for name, array in values(source).items():
        if not name.startswith("output."):
            np.testing.assert_array_equal(arrays[name], array, name)


def test_every_spelling_of_a_file_loads(source):
    source.save_parameters("plain.params")
    source.export("exported")
    source.collect_params().save("legacy.params", strip_prefix=source.prefix)
    safetensors.numpy.save_file(as_pytorch(source), "torch.safetensors")
    for file in "plain.params", "exported-0000.params", "legacy.params", "torch.safetensors":
        loaded = values(trainer(network=NETWORK, pretrained=file, image_size=8).network)
        assert_backbone_is(source, loaded)
        assert loaded["output.weight"].shape == (2, 64)


def test_timms_names_cover_the_resnet():
    network = build_network("resnet18_v1b", 2)
    timm = ["conv1.weight", "bn1.weight", "bn1.running_mean", "layer2.0.downsample.1.bias", "fc.weight"]
    timm += ["layer2.0.downsample.1.running_mean", "layer4.1.conv2.weight", "bn1.num_batches_tracked"]
    named, _ = by_structural_name(dict.fromkeys(timm, np.zeros(1)), network)
    assert len(named) == 7 and {"bn1.gamma", "layer2.0.downsample.1.beta"} < named.keys() < parameters(network).keys()
    assert network_for("timm/resnet50.tv_in1k") == "resnet50_v1b" and network_for("true") == "resnet18_v1b"


def test_a_frozen_backbone_keeps_its_weights_and_statistics(source):
    source.save_parameters("source.params")
    run = trainer(network=NETWORK, pretrained="source.params", freeze_backbone=True)
    before = values(run.network)["output.weight"]
    run.train()
    assert_backbone_is(source, weights())
    assert not np.allclose(weights()["output.weight"], before)


def small(classes):
    return sequence(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Dense(classes))


def test_the_backbone_moves_by_its_share_of_the_rate():
    trained_elsewhere(small(7)).save_parameters("source.params")
    settings, moves = {"pretrained": "source.params", "optimizer": "sgd", "lr": 1, "train_steps": 1}, {}
    for scale in 1, 0.25:
        config = load_config(settings, data=str(photos("data")), backbone_lr_scale=scale, experiment_dir=str(scale))
        run = Trainer(config, network=small(2))
        before = values(run.network)
        run.train()
        moves[scale] = {name: after - before[name] for name, after in weights(str(scale)).items()}
    assert np.abs(moves[1]["0.weight"]).max() > 1e-4
    np.testing.assert_allclose(moves[0.25]["0.weight"], moves[1]["0.weight"] / 4, atol=1e-6)
    np.testing.assert_array_equal(moves[0.25]["4.weight"], moves[1]["4.weight"])


def test_weights_that_do_not_fit_are_refused_before_anything_is_written(source):
    good = values(source)
    first = next(iter(good))
    for arrays, message in [
        ({name: good[name] for name in list(good)[1:]}, f"{first} is missing"),
        (good | {first: good[first][:1]}, "there, but"),
        (good | {first: good[first] * np.nan}, "not finite"),
        (good | {"features.9.weight": good[first]}, "features.9.weight is not in the network"),
    ]:
        safetensors.numpy.save_file(arrays, "bad.safetensors")
        with pytest.raises(InputError, match=message):
            trainer(network=NETWORK, pretrained="bad.safetensors", image_size=8)
    Path("half.safetensors").write_bytes(Path("bad.safetensors").read_bytes()[:9000])
    Path("page.params").write_text("<html>Not found</html>")
    for file, message in ("half.safetensors", "not a whole"), ("page.params", "not a whole"), ("a/b.params", "no file"):
        with pytest.raises(InputError, match=message):
            trainer(network="mlp", pretrained=file)
    with pytest.raises(InputError, match="no published weights"):
        trainer(network="mlp", pretrained=True)
    assert not Path("run").exists()


def test_gluoncvs_weights_are_downloaded_checked_and_then_not_needed(source, monkeypatch):
    source.save_parameters("source.params")
    checksum = hashlib.sha1(Path("source.params").read_bytes()).hexdigest()
    monkeypatch.setitem(model_zoo().model_store._model_sha1, NETWORK, checksum)
    monkeypatch.setenv("MXNET_HOME", "home")
    name = f"{NETWORK}-{checksum[:8]}"
    Path("server/gluon/models").mkdir(parents=True)

    def publish(content):
        with zipfile.ZipFile(f"server/gluon/models/{name}.zip", "w") as bundle:
            bundle.writestr(f"{name}.params", content)

    with serving(Path("server")) as url:
        monkeypatch.setenv("MXNET_GLUON_REPO", url)
        with pytest.raises(InputError, match=rf"{url}/gluon/models/{name}\.zip.*at home/models/{name}\.params"):
            weights_file(NETWORK, "true")
        publish(b"other")
        with pytest.raises(InputError, match="checksum"):
            weights_file(NETWORK, "true")
        publish(Path("source.params").read_bytes())
        run = trainer(network=NETWORK, pretrained=True, image_size=8)
        assert_backbone_is(source, values(run.network))
        assert run.config.data.mean == (0.4914, 0.4822, 0.4465)
        run.train(stop_at_step=1)
        Path(f"home/models/{name}.params").unlink()
        publish(b"gone")
        assert Trainer(load_config(experiment_dir="run", resume=True)).train().status == "finished"
        assert Trainer(load_config(experiment_dir="run", only_test=True)).test().metrics["val"]


def test_without_a_connection_the_error_says_which_file_goes_where(monkeypatch, tmp_path):
    def offline(*_, **__):
        raise ConnectionError

    hub = SimpleNamespace(hf_hub_download=offline, hf_hub_url=lambda name, file: f"hub/{name}/{file}")
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setenv("GLUON_TRAIN_CACHE", str(tmp_path))
    place = tmp_path / "pretrained/timm/resnet50.a1_in1k/model.safetensors"
    with pytest.raises(InputError, match=f"hub/timm/resnet50.a1_in1k/model.safetensors.*{place}"):
        weights_file("resnet50_v1b", "true")
    place.parent.mkdir(parents=True)
    place.touch()
    assert weights_file("resnet50_v1b", "true") == weights_file("resnet50_v1b", "timm/resnet50.a1_in1k") == place


def picked(**settings):
    """The settings for fine-tuning on photos, before any weights are read."""
    config = load_config(settings, data=str(photos("photos", count=2, size=(300, 240))))
    return open_task(config, None, None, None, Path("run"))[1]


@pytest.mark.parametrize(
    ("network", "pretrained", "expected"),
    [
        ("resnet18_v1b", True, (235, "bicubic")),
        ("resnet50_v1b", "timm/resnet50.a1_in1k", (235, "bicubic")),
        ("resnet34_v1b", True, (256, "bilinear")),
        ("resnet18_v1b", "own.params", (256, "bilinear")),
    ],
)
def test_weights_get_their_publishers_crop_and_filter(network, pretrained, expected):
    settings = picked(network=network, pretrained=pretrained).data
    assert (settings.resize, settings.interpolation) == expected


def test_another_hub_model_is_prepared_by_its_own_config(monkeypatch, tmp_path):
    monkeypatch.setenv("GLUON_TRAIN_CACHE", str(tmp_path))
    inputs = {"crop_pct": 0.9, "interpolation": "bicubic", "mean": [0.5] * 3, "std": [0.25] * 3}
    write(tmp_path / "pretrained/timm/resnet34.other/config.json", json.dumps({"pretrained_cfg": inputs}))
    settings = picked(pretrained="timm/resnet34.other").data
    assert (settings.resize, settings.interpolation, settings.std) == (248, "bicubic", (0.25,) * 3)


def test_the_log_says_that_a_rate_drops_the_backbones_share(caplog):
    caplog.set_level("INFO")
    assert picked(pretrained=True, lr=0.01).network.backbone_lr_scale == 1
    assert "You set --lr, so" in caplog.text and "network.backbone_lr_scale stays 1, instead of 0.005" in caplog.text
    assert picked(pretrained=True, backbone_lr_scale=0.1).optimizer.lr == 0.02


def module_checkpoint(colours=(0, 1)):
    """As the Module API saves one. Class i is the one whose channel colours[i] is brightest."""
    pooled = mx.sym.Pooling(mx.sym.var("data"), global_pool=True, pool_type="avg")
    normalised = mx.sym.BatchNorm(mx.sym.Convolution(pooled, kernel=(1, 1), num_filter=3, name="conv"), name="bn")
    graph = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(normalised, num_hidden=len(colours), name="fc"), name="softmax")
    eye, zeros, ones = mx.nd.eye(3), mx.nd.zeros(3), mx.nd.ones(3)
    arguments = {"conv_weight": eye.reshape(3, 3, 1, 1), "conv_bias": zeros, "bn_gamma": ones, "bn_beta": zeros}
    arguments |= {"fc_weight": eye[list(colours)], "fc_bias": mx.nd.zeros(len(colours))}
    mx.model.save_checkpoint("old", 12, graph, arguments, {"bn_moving_mean": zeros, "bn_moving_var": ones})
    Path("old-0003.params").write_text("an earlier epoch")
    return "old-symbol.json"


def test_a_pair_is_tested_without_a_run(cli):
    command = "--only-test", "--network", module_checkpoint(colours=(1, 0)), "--data", photos("data"), "--json"
    guessed = cli(*command)
    assert guessed.json["metrics"]["test"]["accuracy"] == 0 and guessed.json["samples"]["test"] == 24
    assert (
        "--mean 0.485,0.456,0.406; --std 0.229,0.224,0.225; --resize 16; --image-size 16,16; --classes" in guessed.err
    )

    Path("classes.txt").write_text("dog\ncat\n")
    told = cli(*command, "--classes", "classes.txt", "--mean", 0, "--std", 0.5, "--resize", 10, "--image-size", 8)
    assert told.json["metrics"]["test"]["accuracy"] == 1 and "Assumed" not in told.err
    assert told.json["metrics"]["test"]["loss"] == pytest.approx(np.log1p(np.exp(-150 / 255 / 0.5)), abs=0.02)
    assert not Path("experiments").exists()

    Path("classes.txt").write_text("dog\ncat\neel\n")
    assert "scores 2 classes, and the class list has 3" in cli(*command, "--classes", "classes.txt").err
    assert "divide both by 255" in cli(*command, "--mean", 123.68).err


def test_a_pair_keeps_a_head_that_fits():
    network = trainer(network=module_checkpoint()).network
    np.testing.assert_array_equal(values(network)["fc_weight"], np.eye(2, 3))


@pytest.mark.parametrize("kind", ["module", "gluon"])
def test_a_pair_is_fine_tuned_and_then_not_needed(kind):
    if kind == "module":
        module_checkpoint(colours=(2, 2, 2))
    else:
        trained_elsewhere(small(7)).export("old")
    settings = {"network": "old-symbol.json", "train_steps": 12, "lr": 0.1, "devices": "cpu:0,1", "val_fraction": 0.4}
    assert trainer("unbroken", **settings).train().metrics["val"]["accuracy"] == 1
    trainer(**settings).train(stop_at_step=5)
    build_network("old-symbol.json", 2).load_parameters("run/checkpoints/step-00000005/model.params")
    for file in Path().glob("old-*"):
        file.unlink()
    Trainer(load_config(experiment_dir="run", resume=True)).train()
    assert_same_end("run", "unbroken")


def test_a_graph_that_cannot_be_used_is_refused():
    graph = json.loads(Path(module_checkpoint()).read_text())
    Path("cut.json").write_text(json.dumps(graph)[:200])
    Path("loose.json").write_text(json.dumps(graph | {"heads": [[99, 0, 0]]}))
    Path("lonely-symbol.json").write_text(json.dumps(graph))
    mx.sym.relu(mx.sym.var("data")).save("headless.json")
    mx.nd.save("headless.params", {"unused": mx.nd.ones(1)})
    for name, message in [
        ("cut.json", "not a whole MXNet graph"),
        ("loose.json", "not connected"),
        ("lonely-symbol.json", "Put lonely-0000.params beside it"),
        ("headless.json", "does not end in"),
        ("gone.json", "Cannot read"),
    ]:
        with pytest.raises(InputError, match=message):
            trainer(network=name)


def test_an_export_of_ours_is_scored_as_its_run_was(cli):
    photos("held_out", seed=1)
    settings = {
        "classes": ["dog", "cat"],
        "image_size": 8,
        "resize": 12,
        "interpolation": "bicubic",
        "test_dir": "held_out",
    }
    scores = trainer(network="cnn", **settings).train().metrics["test"]
    load_run("run").export("mxnet", "ours")
    result = cli("--only-test", "--network", "ours-symbol.json", "--test-dir", "held_out", "--json")
    assert result.json["metrics"]["test"] == pytest.approx(scores, abs=1e-5) and "Assumed" not in result.err


def test_a_file_in_the_hub_s_cache_is_logged_by_its_model():
    path = Path("/home/me/.cache/hub/models--timm--resnet18.a1_in1k/snapshots/491b427b45c9/model.safetensors")
    assert short_name(path) == "timm/resnet18.a1_in1k (revision 491b427)"
    assert short_name(Path("mine.params")) == "mine.params"
