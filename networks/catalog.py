"""The names that --network and --loss take. No MXNet here, so that a typo is answered at once."""

from trainer.base.errors import InputError, unknown_name
from trainer.base.user_code import FROM_PYTHON, is_reference

BUILT_IN = {
    "mlp": ("small:MLP", "fully connected layers"),
    "cnn": ("small:CNN", "two convolutions, then fully connected layers"),
    "forest": ("forest:ExtraTrees", "extremely randomised trees, for tables"),
    "char_rnn": ("char_rnn:CharRNN", "reads a table's text column by character"),
    "lstm": ("language_model:StackedLSTM", "a stacked LSTM language model"),
    "transformer": ("transformer:Transformer", "an encoder and decoder, for translation"),
    "bidaf": ("bidaf:BiDAF", "bidirectional attention flow, for question answering"),
    "autoencoder": ("autoencoder:Autoencoder", "an encoder and its mirror image"),
    "multi_task": ("multi_task:MultiTask", "several heads on a shared trunk"),
}
"""Each is a dataclass of its `network.args` in this package, to be called with the number of outputs."""

ZOO: dict[str, int] = {
    **{f"cifar_resnet{depth}_v{version}": 32 for depth in (20, 56, 110) for version in (1, 2)},
    "cifar_wideresnet16_10": 32,
    "cifar_wideresnet28_10": 32,
    **{f"resnet{depth}_{version}": 224 for depth in (18, 34, 50, 101) for version in ("v1", "v1b", "v2")},
    **dict.fromkeys(["resnet50_v1c", "resnet50_v1d", "resnet50_v1s", "se_resnet18_v1", "se_resnet50_v1"], 224),
    **dict.fromkeys(["resnext50_32x4d", "se_resnext50_32x4d", "resnest14", "resnest26"], 224),
    **{f"mobilenet{version}{width}": 224 for version in ("", "v2_") for width in ("1.0", "0.75", "0.5", "0.25")},
    **dict.fromkeys(["mobilenetv3_small", "mobilenetv3_large", "squeezenet1.0", "squeezenet1.1"], 224),
    **dict.fromkeys(["alexnet", "vgg11", "vgg11_bn", "vgg16", "vgg16_bn", "densenet121", "darknet53"], 224),
    "inceptionv3": 299,
}
"""GluonCV's classifiers that are tested here, each with the image side that it was designed for."""

CLASS_LOSSES, VALUE_LOSSES = ("cross_entropy", "hinge", "squared_hinge"), ("mse", "mae", "huber")
LOSSES = CLASS_LOSSES + VALUE_LOSSES


def is_symbol_file(name: str) -> bool:
    return name.endswith(".json")


def check_network_name(name: str) -> None:
    if name not in (*BUILT_IN, *ZOO, FROM_PYTHON) and not is_reference(name) and not is_symbol_file(name):
        error = unknown_name("network", name, [*BUILT_IN, *ZOO], list_valid=False)
        raise InputError(f"{error} '--list networks' names them all; FILE.py:FUNC gives your own.")


def check_loss_name(name: str, label_smoothing: float) -> None:
    if name not in LOSSES and not is_reference(name):
        raise unknown_name("loss", name, [*LOSSES, "FILE.py:FUNC"])
    if label_smoothing and name != "cross_entropy":
        raise InputError(f"--label-smoothing applies to cross_entropy, not to {name}.")
