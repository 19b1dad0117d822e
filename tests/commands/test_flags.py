import subprocess
import sys

import pytest

from tests.support import ROOT
from trainer import InputError, load_config
from trainer.commands.flags import LISTS, parse_flags
from trainer.config.schema import SETTINGS


def parsed(line):
    return load_config(*parse_flags(line.split())[1])


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("--batch_size 7", "data.batch_size", 7),
        ("--batch-size=7", "data.batch_size", 7),
        ("--no-shuffle", "data.shuffle", False),
        ("--no_shuffle", "data.shuffle", False),
        ("--use_tensorboard False", "output.use_tensorboard", False),
        ("--drop-last", "data.drop_last", True),
        ("--drop_last True", "data.drop_last", True),
        ("--use_gpu False", "devices.contexts", "cpu"),
        ("--use-gpu", "devices.contexts", "gpu"),
        ("--use-gpu --devices gpu:1", "devices.contexts", "gpu:1"),
        ("--lr 1e-3", "optimizer.lr", 0.001),
        ("--mean -1e-3 0.5,0.25", "data.mean", (-0.001, 0.5, 0.25)),
        ("--image-size 32", "data.image_size", (32, 32)),
        ("--augment none", "data.augment", ()),
        ("--lr-decay-epochs 3,6", "schedule.name", "step"),
        ("--pretrained", "network.pretrained", "true"),
        (
            "--set optimizer.args.beta1=0.5 --set optimizer.args.epsilon=1e-4",
            "optimizer.args",
            {"beta1": 0.5, "epsilon": 1e-4},
        ),
        ("--set update.trainable=[0-9]: --set lr=2", "update.trainable", "[0-9]:"),
        ("--network my_file.py:my_net", "network.name", "my_file.py:my_net"),
    ],
)
def test_flag(line, key, value):
    assert parsed(line)[key] == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--epoch 3", "Did you mean '--epochs'"),
        ("--set optimiser.lr=1", "Did you mean 'optimizer.lr'"),
        ("--set data.bach_size=1", "Did you mean 'data.batch_size'"),
        ("--batch-size -4", "at least 1, not -4"),
        ("--batch-size 1.5", "a whole number"),
        ("--lr nan", "a finite number"),
        ("--resume maybe", "true or false"),
        ("--momentum 1", "at least 0 and below 1"),
        ("--optimizer adm", "Valid: sgd, momentum, nesterov, adam"),
        ("--set optimizer.args.beta=1", "Valid: beta1, beta2, epsilon"),
        ("--set optimizer.args.beta1=1", "below 1"),
        ("--optimizer adagrad --momentum 0.5", "These have: sgd, momentum"),
        ("--optimizer adamw", "--decoupled-decay"),
        ("--lr-schedule cosin", "Valid: constant, step, cosine"),
        ("--lr-schedule exponential_decay", "It takes: decay_steps, decay_rate, staircase"),
        ("--lr-schedule cosine --lr-decay-epochs 3", "belongs to the step schedule"),
        ("--accum-mode median", "Valid: mean, sum"),
        ("--warmup-steps 3weeks", "'5 epochs'"),
        ("--initializer he", "Valid: glorot_uniform"),
        ("--network resnet18_v1c", "Did you mean 'resnet18_v1"),
        ("--trainable (", "not a regular expression"),
        ("--devices cpu:0,0", "names a device twice"),
        ("--epochs 1 --train-steps 5", "not both"),
        ("--ema 0.9 --average-checkpoints 3", "give one of them"),
        ("--summary --find-lr", "different modes"),
        ("--resume", "needs --experiment-dir"),
        ("--only-test --experiment-dir nowhere", "There is no run in nowhere"),
        ("--output here", "--output goes with"),
        ("stray", "follows no flag"),
    ],
)
def test_wrong_flags_name_the_cause(line, message):
    with pytest.raises(InputError) as error:
        parsed(line)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("--help", 0), ("--help all", 0), ("--version", 0), ("--epoch 3", 2), ("--optimizer adm", 2)],
)
def test_help_and_flag_errors_do_not_wait_for_mxnet(arguments, status):
    command = [sys.executable, "-X", "importtime", ROOT / "train.py", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == status
    assert "yaml" in imported
    assert not imported & {"mxnet", "gluoncv", "sklearn", "mpi4py"}


def test_help_shows_every_setting(cli):
    text = cli("--help", "all").out.replace("[no-]", "")
    for key, entry in SETTINGS.items():
        assert (f"--{entry.spec.flag}" if entry.spec.flag else f"--set {key}") in text


@pytest.mark.parametrize("what", LISTS)
def test_list(cli, what):
    result = cli("--list", what)
    assert result.status == 0
    assert len(result.out.splitlines()) >= 3
