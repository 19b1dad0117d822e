"""GluonCV's command lines, and its recipes against plain Gluon loops."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from experiments.gluoncv_parity import largest_differences
from networks.models.zoo import gluoncv
from tests.support import assert_same_end, photos, records, sequence, weights
from trainer import InputError, Trainer, load_config, mx
from trainer.commands.flags import parse_flags
from trainer.commands.gluoncv.aliases import ALIASES

IMAGENET, CIFAR = "train_imagenet.py --model resnet50_v1b", "train_cifar10.py"
SMALL = "--set network.args.channels=[4] --set network.args.hidden=[8] --no-use-tensorboard --model cnn"


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # the scripts look there for ImageNet


def parsed(line):
    flags, sources = parse_flags(line.split())
    return load_config(*sources), " ".join(text for _, text in flags.notes)


MEANINGS = [
    ("--model mlp", {"network.name": "mlp", "optimizer.name": "adam"}),
    ("--wd 0.01", {"optimizer.weight_decay": 0.01, "optimizer.decay_all": True}),
    ("--wd 0.01 --no-wd", {"optimizer.weight_decay": 0.01, "optimizer.decay_all": False, "devices.tuned": True}),
    ("--warmup-epochs 5", {"schedule.warmup_steps": "5 epochs"}),
    ("--data photos --rec-val v.rec", {"data.source": "photos", "data.val_dir": "v.rec"}),
    ("--lr-decay 0.5", {"schedule.name": "gluoncv.step", "schedule.decay_epochs": (40, 60)}),
    ("--model resnet18_v1", {"optimizer.name": "nag", "network.initializer": "mxnet.msra_prelu", "run.epochs": 3}),
    ("--model cifar_resnet56_v1", {"data.source": "cifar10", "network.initializer": "mxnet.xavier"}),
    ("train_mixup_cifar10.py", {"data.mixup_alpha": 1, "data.mixup_off_epochs": 20}),
    ("--network resnet18_v1 --batch-size 8 --devices cpu:0,1", {"optimizer.name": "adam", "data.batch_size": 8}),
    ("--temperature 0.5", {"text.temperature": 0.5, "distillation.temperature": 20}),
    ("--teacher cnn --temperature 4 --hard-weight 0", {"distillation.temperature": 4, "distillation.hard_weight": 0}),
    (f"{IMAGENET} --num-gpus 2 --batch-size 128", {"devices.contexts": "gpu:0,1", "data.batch_size": 256}),
    (f"{IMAGENET} --num-gpus 4 --devices cpu", {"devices.contexts": "cpu", "data.batch_size": 128}),
    (f"{IMAGENET} --data-dir d -j 6 --num-epochs 9", {"data.source": "d", "data.num_workers": 6, "run.epochs": 9}),
    (f"{IMAGENET} --num-data-workers 0 --num-epochs 9 --train-steps 2", {"run.epochs": None, "data.num_workers": 0}),
    (f"{IMAGENET} --use-rec --rec-train t.rec", {"data.source": None, "data.train_dir": "t.rec", "data.val_dir": None}),
    (f"{IMAGENET} --use-rec", {"data.mean": (123.68 / 255, 116.779 / 255, 103.939 / 255)}),
    (IMAGENET, {"data.source": "~/.mxnet/datasets/imagenet"}),
    (f"{IMAGENET} --use-rec --rec-val v.rec", {"data.train_dir": "~/.mxnet/datasets/imagenet/rec/train.rec"}),
    (f"{IMAGENET} --rgb-mean 51,51,255 --rgb-std 51,51,51", {"data.mean": (0.2, 0.2, 1), "data.std": (0.2,) * 3}),
    (f"{IMAGENET} --input-size 299 --crop-ratio 0.9", {"data.image_size": (299, 299), "data.crop_ratio": 0.9}),
    (f"{IMAGENET} --lr-mode poly --warmup-lr 0.01", {"schedule.name": "gluoncv.poly", "schedule.decay_epochs": ()}),
    (f"{IMAGENET} --lr-decay-epochs 3,4", {"schedule.name": "gluoncv.step", "schedule.decay_epochs": (3, 4)}),
    (f"{IMAGENET} --lr-decay-period 30", {"schedule.args": {"period": "30 epochs"}, "schedule.decay_epochs": ()}),
    (f"{IMAGENET} --label-smoothing --last-gamma", {"loss.label_smoothing": 0.1, "network.args": {"last_gamma": True}}),
    (f"{IMAGENET} --mode imperative --use-pretrained", {"devices.tuned": False, "network.pretrained": "true"}),
    (f"{IMAGENET} --save-frequency 2 --log-interval 7", {"run.save_every_epochs": 2, "output.steps_per_log": 7}),
    (f"{IMAGENET} --resume-params w --resume-epoch 2", {"network.init_from": "w", "network.init_epoch": 2}),
    (
        f"{IMAGENET} --mixup --mixup-alpha 0.4 --mixup-off-epoch 2",
        {
            "data.augment": ("imagenet-crop", "flip", "colour", "lighting", "mixup"),
            "data.mixup_alpha": 0.4,
            "data.mixup_off_epochs": 2,
        },
    ),
    ("--model vgg16 --batch-norm", {"network.name": "vgg16_bn"}),
    ("--model vgg16_bn --batch-norm", {"network.name": "vgg16_bn"}),
    ("--model resnext50_32x4d --use_se", {"network.name": "se_resnext50_32x4d"}),
    ("--model cifar_wideresnet16_10 --drop-rate 0.3", {"network.args": {"drop_rate": 0.3}}),
    (
        f"{CIFAR} --lr-decay 0.2 --lr-decay-epoch 6,9",
        {"schedule.args": {"gamma": 0.2}, "schedule.decay_epochs": (6, 9)},
    ),
    (f"{CIFAR} --save-period 3 --save-dir out", {"run.save_every_epochs": 3, "mode.experiment_dir": "out"}),
    (f"{CIFAR} --lr-schedule step --lr-decay-epoch 6", {"schedule.name": "step", "schedule.decay_epochs": (6,)}),
    (f"{CIFAR} --resume-from w", {"network.init_from": "w"}),
]
WITHOUT_EFFECT = [
    "--dtype float16",
    "--data-backend dali-cpu",
    "--batch-norm",
    "--drop-rate 0.5",
    "--mixup-alpha 1",
    "--lr-decay-epoch 3 --lr-mode cosine",
    "--lr-decay-epoch 3 --lr-decay-period 2",
    "--rec-train t.rec --data-dir d",
    "--data-dir d --use-rec",
    *(f"{flag} 1" for flag, alias in ALIASES.items() if not alias.has_effect),
]
REFUSED = [
    ("--model resnet18_v1 --use-gn", "--use-gn has no counterpart"),
    ("--wd -1", "--wd must be at least 0"),
    ("--num-gpus -1", "--num-gpus must be at least 0"),
    ("--lr-mode cos", "Valid: step, poly, cosine"),
    ("--rgb-mean 1,2", "--rgb-mean must hold 3 values"),
    ("--save-period 1 --save-frequency 2", "the same setting"),
    ("--resume-epoch 3", "goes with --resume-params"),
    ("--warmup-epoch 5", "Did you mean '--warmup-epochs'"),
    ("--eval-frequency 5", "give --epochs-per-val"),
    ("train_horovod.py --model resnest50", "no counterpart"),
    (f"{CIFAR} --config gluoncv_imagenet", "different recipes"),
]


@pytest.mark.parametrize(("line", "settings"), MEANINGS)
def test_a_flag_has_gluoncvs_meaning(line, settings):
    config, notes = parsed(line)
    assert {key: config[key] for key in settings} == settings
    assert "no effect" not in notes or "--train-steps" in line


@pytest.mark.parametrize("flags", WITHOUT_EFFECT)
def test_a_flag_without_effect_is_named(flags):
    notes = parsed(f"{IMAGENET} {flags}")[1]
    assert flags.split()[0] in notes.partition(" has no effect: ")[0]
    assert " has no effect: " in notes


@pytest.mark.parametrize(("line", "message"), REFUSED)
def test_a_wrong_flag_names_the_cause(line, message):
    with pytest.raises(InputError, match=message):
        parsed(line)


def test_every_alias_is_tested_and_listed_but_not_in_the_help(cli):
    lines = [*(line for line, _ in MEANINGS + REFUSED), *WITHOUT_EFFECT]
    assert ALIASES.keys() <= set(" ".join(lines).replace("use_se", "use-se").split())
    assert ALIASES.keys() <= set(cli("--list", "gluoncv-flags").out.split())
    assert not ALIASES.keys() & set(cli("--help").out.split())


def test_what_differs_is_said():
    assert "2 x 16 makes batches of 32" in parsed(f"{CIFAR} --num-gpus 2 --batch-size 16")[1]
    assert "In GluonCV it is per device" in parsed("--config gluoncv_cifar10 --devices cpu:0,1")[1]
    assert "--config gluoncv_imagenet" in parsed("--model mlp --lr-mode cosine")[1]
    assert parsed("--network mlp --devices cpu:0,1 --batch-size 8")[1] == ""


def write_records(path, count, seed):
    random = np.random.default_rng(seed)
    with Path(path).open("wb") as file:
        for number in range(count):
            Image.fromarray(random.integers(0, 255, (20, 24, 3), np.uint8)).save(image := io.BytesIO(), "JPEG")
            record = struct.pack("<If16x", 0, number % 2) + image.getvalue()
            file.write(struct.pack("<II", 0xCED7230A, len(record)) + record + bytes(-len(record) % 4))


def test_a_pasted_command_line_trains_and_resumes_to_the_same_bits(cli):
    write_records("train.rec", 18, seed=0)
    write_records("val.rec", 6, seed=1)
    line = (
        f"train_imagenet.py {SMALL} --rec-train train.rec --rec-train-idx train.idx --rec-val val.rec --use-rec "
        "--mode hybrid --lr 0.04 --lr-mode cosine --num-epochs 3 --batch-size 4 --num-gpus 2 --devices cpu -j 0 "
        "--dtype float16 --warmup-epochs 1 --no-wd --label-smoothing --mixup --mixup-off-epoch 1 --input-size 14 --json"
    ).split()
    whole = cli(*line, "--save-dir", "whole").json
    assert (whole["global_step"], whole["samples"]["train"], whole["samples"]["val"]) == (6, 18, 6)
    assert "per device" in Path("whole/train.log").read_text()
    assert cli(*line, "--save-dir", "parts", "--stop-at-step", 1).status == 0
    assert cli(*line, "--save-dir", "parts", "--resume", "--stop-at-step", 3).status == 0
    assert cli("train_imagenet.py", "--save-dir", "parts", "--resume").status == 0  # the recipe's defaults stay out
    assert_same_end("whole", "parts")
    continued, _ = parsed("train_imagenet.py --continue-from whole --save-dir more")
    assert (continued.network.name, continued.data.source) == ("cnn", None)


def test_resume_epoch_goes_on_in_the_schedule(cli):
    photos("data", count=4, size=(8, 8))
    line = f"{CIFAR} {SMALL} --data data --batch-size 4 --lr-mode poly --log-interval 1".split()
    assert cli(*line, "--save-dir", "old").status == 0
    mx.nd.save("old.params", {name: mx.nd.array(values) for name, values in weights("old").items()})
    assert cli(*line, "--save-dir", "new", "--resume-params", "old.params", "--resume-epoch", 1).status == 0
    old, new = ([(row["step"], row["lr"]) for row in records(run, "train")] for run in ("old", "new"))
    assert new == old[2:]
    assert "none of this run is left" in cli(*line, "--resume-params", "old.params", "--resume-epoch", 3).err


def small_trainer(recipe, **settings):
    nn, random = mx.gluon.nn, np.random.default_rng(0)
    network = sequence(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("tanh"), nn.GlobalAvgPool2D(), nn.Dense(3))
    data = random.integers(0, 256, (42, 8, 8, 3), np.uint8), np.arange(42) % 3
    quiet = {"experiment_dir": "run", "quiet": True, "use_tensorboard": False, "val_fraction": 0}
    config = load_config(recipe, quiet, batch_size=8, epochs=10, image_size=8, **settings)
    return network, lambda: Trainer(config, network=network, data=data)


@pytest.mark.parametrize(("tuned", "decay"), [(True, 1e-4), (False, 0.02)])
def test_the_cifar_recipe_follows_a_plain_gluon_loop(tuned, decay):
    """Caffe's Nesterov rule, which differs only in the decay that its history holds, fails both cases."""
    schedule = {"name": "gluoncv.step", "decay_epochs": [6]}
    _, build = small_trainer("gluoncv_cifar10", schedule=schedule, tuned=tuned, weight_decay=decay)
    scheduler = gluoncv("utils").LRScheduler("step", 0.1, nepochs=10, iters_per_epoch=5, step_epoch=[6])
    plain, _ = small_trainer("gluoncv_cifar10")
    differences = largest_differences(build(), plain, {"wd": decay, "momentum": 0.9, "lr_scheduler": scheduler})
    assert len(differences) == 50
    assert max(each.weights for each in differences) < 1e-5
    assert max(each.statistics for each in differences) < 1e-4
    assert tuned or max(map(max, differences)) == 0


def test_a_recipe_says_that_it_normalises_a_second_time(capfd):
    data = np.random.default_rng(0).normal(size=(8, 3, 8, 8)).astype(np.float32), np.arange(8) % 2
    for settings, count in ({}, 1), ({"mean": 0, "std": 1}, 0):
        Trainer(load_config("gluoncv_cifar10", settings, network="mlp", batch_size=4, experiment_dir="run"), data=data)
        assert capfd.readouterr().err.count("the recipe's --mean and --std are applied on top") == count
