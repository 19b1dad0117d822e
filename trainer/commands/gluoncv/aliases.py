"""Every flag of GluonCV's scripts, with what it means here."""

from typing import NamedTuple

IMAGENET, CIFAR10, CIFAR10_MIXUP = "gluoncv_imagenet", "gluoncv_cifar10", "gluoncv_cifar10_mixup"
RECIPES = {"train_imagenet.py": IMAGENET, "train_cifar10.py": CIFAR10, "train_mixup_cifar10.py": CIFAR10_MIXUP}

OTHER_SCRIPTS = {
    "train_horovod.py": "it multiplies the rate and the batch by the ranks, and has an augmentation of its own",
    "train_imagenet_nasnet.py": "it trains an auxiliary head",
}

OTHER_FLAGS = {
    "--auto-aug": "AutoAugment's policies are not here, and --augment randaugment is the nearest",
    "--eval-frequency": "give --epochs-per-val",
    "--data-nthreads": "give --num-workers",
}
"""Those of train_horovod.py that the zoo's published lines use. A near spelling would mean something else."""


class Alias(NamedTuple):
    meaning: str
    key: str | None = None
    """The setting that takes its value as it is. The others need `translation`."""
    is_switch: bool = False
    has_effect: bool = True
    """If not, `meaning` is the reason, and the run says it."""


def _unneeded(reason: str) -> Alias:
    return Alias(reason, has_effect=False)


_INDEX = _unneeded("the whole .rec file is read, and indexed here")
_LOG = _unneeded("the log is train.log in the run's folder")
_DALI = _unneeded("DALI is not used; loader processes read the images")
_DALI_FLAGS = ("threads", "validation-threads", "prefetch-queue", "nvjpeg-memory-padding", "fuse-decoder")

ALIASES = {
    "--model": Alias("--network; a name from the zoo also brings its script's recipe", "network.name"),
    "--last-gamma": Alias("network.args.last_gamma", is_switch=True),
    "--drop-rate": Alias("network.args.drop_rate, for the wide ResNets"),
    "--batch-norm": Alias("the VGG whose name ends in _bn", is_switch=True),
    "--use-se": Alias("the ResNeXt whose name starts with se_", is_switch=True),
    "--use-gn": Alias("the ResNet whose name ends in _gn", is_switch=True),
    "--use-pretrained": Alias("--pretrained", is_switch=True),
    "--mode": Alias("hybrid and symbolic are --tuned, and imperative is --no-tuned"),
    "--dtype": Alias("only float32; float16 gets a warning, and trains in float32"),
    "--num-gpus": Alias("--devices gpu:0,1,..., and --batch-size counts for each of them"),
    "--data-dir": Alias("--data"),
    "--use-rec": Alias("read the .rec files, and not --data-dir", is_switch=True),
    "--rec-train": Alias("--train-dir"),
    "--rec-val": Alias("--val-dir"),
    "--rec-train-idx": _INDEX,
    "--rec-val-idx": _INDEX,
    "--num-training-samples": _unneeded("the schedule's epoch is counted from the data"),
    "--num-data-workers": Alias("--num-workers; also -j", "data.num_workers"),
    "--data-backend": Alias("only mxnet; DALI's backends get a warning, and the usual loader"),
    **{f"--dali-{name}": _DALI for name in _DALI_FLAGS},
    "--dali-separ-val": _DALI._replace(is_switch=True),
    "--input-size": Alias("--image-size", "data.image_size"),
    "--rgb-mean": Alias("--mean, on a scale of 0 to 255"),
    "--rgb-std": Alias("--std, on a scale of 0 to 255"),
    "--mixup": Alias("adds mixup to --augment", is_switch=True),
    "--mixup-alpha": Alias("data.mixup_alpha", "data.mixup_alpha"),
    "--mixup-off-epoch": Alias("data.mixup_off_epochs", "data.mixup_off_epochs"),
    "--num-epochs": Alias("--epochs", "run.epochs"),
    "--wd": Alias("--weight-decay, on biases and norm parameters too", "optimizer.weight_decay"),
    "--no-wd": Alias("spares biases and norm parameters from decay", is_switch=True),
    "--lr-mode": Alias("--lr-schedule gluoncv.step, .poly, .cosine, .linear or .constant"),
    "--lr-decay": Alias("schedule.args.gamma"),
    "--lr-decay-epoch": Alias("--lr-decay-epochs"),
    "--lr-decay-period": Alias("schedule.args.period, in epochs; it replaces --lr-decay-epoch"),
    "--warmup-epochs": Alias("--warmup-steps 'N epochs'"),
    "--warmup-lr": Alias("schedule.args.warmup_lr"),
    "--save-dir": Alias("--experiment-dir", "mode.experiment_dir"),
    "--save-frequency": Alias("--save-every-epochs", "run.save_every_epochs"),
    "--save-period": Alias("--save-every-epochs", "run.save_every_epochs"),
    "--resume-from": Alias("--init-from", "network.init_from"),
    "--resume-params": Alias("--init-from", "network.init_from"),
    "--resume-epoch": Alias("network.init_epoch: the schedule goes on from there", "network.init_epoch"),
    "--resume-states": _unneeded("the file is a pickle, which could run code, so the momentum starts from zero"),
    "--log-interval": Alias("--steps-per-log"),
    "--logging-file": _LOG,
    "--logging-dir": _LOG,
    "--save-plot-dir": _unneeded("the curves are in report.html in the run's folder"),
}
SHORT_FORMS = {"--num-data-workers": ("-j",)}

SHARED = {
    "--batch-size": "for each GPU with --num-gpus, and else over all devices",
    "--label-smoothing": "the bare flag is 0.1",
    "--temperature": "--teacher-temperature, where there is a --teacher",
    **dict.fromkeys(("--lr", "--momentum", "--crop-ratio", "--teacher", "--hard-weight"), "the same"),
}
"""The flags that are ours too."""


def meanings() -> dict[str, str]:
    own = {flag: each.meaning if each.has_effect else f"no effect: {each.meaning}" for flag, each in ALIASES.items()}
    return SHARED | own
