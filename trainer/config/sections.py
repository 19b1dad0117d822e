"""The settings outside the update, by section. A section's docstring is its title in --help and docs/settings.md."""

import functools
import re
from dataclasses import dataclass
from typing import Any, Literal, get_args

from trainer.base.settings import Duration, duration, setting, two_sides
from trainer.metrics.directions import Direction, direction_in_first_release

AugmentationKind = Literal[
    "crop", "resized-crop", "imagenet-crop", "flip", "randaugment", "colour", "lighting", "erase", "mixup", "cutmix"
]

_for_images = functools.partial(setting, feature="images")
_preprocessing = functools.partial(_for_images, shapes_inputs=True)
_for_annotations = functools.partial(setting, feature="annotations")
_for_boxes = functools.partial(setting, feature="boxes", may_change=True)  # a resume compares the boxes themselves
_for_fine_tuning = functools.partial(setting, feature="fine-tuning")
_for_class_balance = functools.partial(setting, feature="class-balance")


def _devices(text: str) -> str:
    if not (match := re.fullmatch(r"(?:cpu|gpu)(?::(\d+(?:,\d+)*))?", text := text.replace(" ", "").lower())):
        raise ValueError(f"'{text}' is not valid. Valid: cpu, cpu:0,1, gpu, gpu:0,1.")
    numbers = [int(number) for number in match[1].split(",")] if match[1] else []
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"'{text}' names a device twice.")
    return text


def _range(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError("give LEAST,MOST.")
    return ends


@dataclass(frozen=True)
class ModeSettings:
    """Mode (default: train)"""

    resume: bool = setting(False, "continue the run from its newest undamaged checkpoint", flag="resume")
    only_test: bool = setting(False, "score the best checkpoint, and change nothing", flag="only-test")
    predict: str | None = setting(
        None, "predict for the inputs in a file, a folder or - (stdin)", flag="predict", metavar="INPUT"
    )
    top_k: int = setting(1, "how many of the likeliest classes --predict gives", flag="top-k", least=1)
    submission: str | None = setting(
        None,
        "write the predictions in the layout of this Kaggle sample_submission.csv",
        flag="submission",
        metavar="FILE",
    )
    export: Literal["onnx", "mxnet"] | None = setting(
        None, "export the best checkpoint", flag="export", metavar="onnx|mxnet"
    )
    output: str | None = setting(
        None, "where --predict, --export, --compare or --find-lr writes its result", flag="output", metavar="PATH"
    )
    compare: tuple[str, ...] = setting((), "show these runs side by side", flag="compare", metavar="RUN ...")
    find_lr: bool = setting(False, "try a range of learning rates, and suggest one", flag="find-lr")
    sweep: str | None = setting(
        None,
        "search for the best settings; each line of this YAML file gives a setting's choices, as in "
        "optimizer: [adam, sgd], or its range, as in lr: {low: 1e-4, high: 0.1, log: true}",
        flag="sweep",
        metavar="FILE",
    )
    trials: int | None = setting(None, "the total number of runs in a sweep (default: 20)", flag="trials", least=1)
    benchmark: bool = setting(False, "time training steps, and write nothing", flag="benchmark")
    benchmark_steps: int = setting(100, "timed steps of --benchmark", flag="benchmark-steps", least=1)
    benchmark_warmup: int = setting(10, "untimed steps at the start of --benchmark", flag="benchmark-warmup", least=0)
    synthetic: bool = setting(False, "for --benchmark: repeat one batch from memory", flag="synthetic")
    self_test: bool = setting(False, "check that --devices compute, resume and export correctly", flag="self-test")
    summary: bool = setting(False, "print the network's layers and parameters", flag="summary")
    write_solver: str | None = setting(
        None, "write the settings as a Caffe solver.prototxt", flag="write-solver", metavar="FILE"
    )
    experiment_dir: str | None = setting(
        None, "the run's folder (default: a fresh one in experiments/runs)", flag="experiment-dir", metavar="DIR"
    )
    checkpoint: str | None = setting(
        None, "the checkpoint to score, predict with or export", flag="checkpoint", metavar="best|last|PATH"
    )
    checkpoint_epoch: int | None = setting(
        None,
        "resume from, or score, the checkpoint at the end of this epoch (the first is 0)",
        flag="checkpoint-epoch",
        least=0,
    )
    epoch_test: bool = setting(False, "score the checkpoint of --checkpoint-epoch", flag="epoch-test")
    stop_at_step: int | None = setting(None, "save and pause at this step", flag="stop-at-step", least=0)
    ranks: int | None = setting(
        None, "train with this many MPI processes on this machine", flag="ranks", least=1, most=1024
    )
    json: bool = setting(False, "print the summary as one JSON object", flag="json")
    quiet: bool = setting(False, "show only warnings and errors", flag="quiet")
    debug: bool = setting(False, "show tracebacks", flag="debug")

    @property
    def tests(self) -> bool:
        return self.only_test or self.epoch_test

    @property
    def chosen(self) -> list[str]:
        """The flags of the modes that were asked for."""
        modes = {
            # Older scripts test with `--resume True --only_test True`: there, --resume only says to load weights.
            "--resume": self.resume and not (self.tests or self.sweep),
            "--only-test": self.tests,
            "--predict": self.predict,
            "--export": self.export,
            "--compare": self.compare,
            "--find-lr": self.find_lr,
            "--sweep": self.sweep,
            "--benchmark": self.benchmark,
            "--self-test": self.self_test,
            "--summary": self.summary,
            "--write-solver": self.write_solver,
        }
        return [flag for flag, value in modes.items() if value]

    @property
    def trains(self) -> bool:
        return self.chosen in ([], ["--resume"])

    @property
    def uses_checkpoint(self) -> bool:
        return bool(self.tests or self.predict or self.export)


@dataclass(frozen=True)
class DataSettings:
    """Data"""

    # Data may move: a resume compares its content.
    source: str | None = setting(
        None,
        "a folder, an archive, a file, a data set's name or a function (default: digits)",
        flag="data",
        metavar="PATH|NAME|FILE.py:FUNC",
        is_path=True,
        may_change=True,
    )
    kind: str | None = setting(None, "the kind of data: images, table, text, ... (default: recognised from the data)")
    train_dir: str | None = setting(
        None, "the training split", flag="train-dir", metavar="PATH", is_path=True, may_change=True
    )
    val_dir: str | None = setting(
        None, "the validation split", flag="val-dir", metavar="PATH", is_path=True, may_change=True
    )
    test_dir: str | None = setting(
        None, "the test split", flag="test-dir", metavar="PATH", is_path=True, may_change=True
    )
    classes: str | tuple[str, ...] | None = setting(
        None,
        "a file with the class names in order, one on each line (in YAML, also a list)",
        flag="classes",
        metavar="FILE",
        is_path=True,
        feature="classes",
        shapes_inputs=True,
    )
    tag_separator: str | None = setting(
        None,
        "what separates the tags in a cell; whole: each cell is one tag (default: recognised)",
        flag="tag-separator",
        metavar="TEXT|space|whole",
        feature="tags",
        may_change=True,
    )
    tag_threshold: float = setting(
        0.5,
        "the probability above which a tag is predicted",
        flag="tag-threshold",
        above=0,
        below=1,
        feature="tags",
    )
    val_fraction: float = setting(
        0.1,
        "the share of the training data to set aside, if there is no validation data",
        flag="val-fraction",
        least=0,
        below=1,
    )
    max_skipped_share: float = _for_images(
        0.05, "stop if more than this share of the files cannot be read", least=0, most=1, may_change=True
    )
    image_size: tuple[int, ...] = _preprocessing(
        (),
        "the size of the network's input: one number for a square, or H,W (default: by the data)",
        flag="image-size",
        metavar="N",
        least=1,
        most=8192,
        check=two_sides,
    )
    channels: int | None = _preprocessing(None, "convert images to 1 or 3 channels", least=1)
    divisor: float | None = _preprocessing(
        None,
        "divide pixel values by this to bring them to 0-1 (default: by their type, such as 255)",
        flag="divisor",
        metavar="X",
        above=0,
    )
    mean: tuple[float, ...] = _preprocessing(
        (), "the mean to subtract from each channel, on a 0-1 scale (default: measured)", flag="mean", metavar="X"
    )
    std: tuple[float, ...] = _preprocessing(
        (),
        "the standard deviation to divide each channel by, on a 0-1 scale (default: measured)",
        flag="std",
        metavar="X",
        above=0,
    )
    resize: int | None = _preprocessing(
        None,
        "scale the short side to this before the centre crop (default: the size of the crop)",
        flag="resize",
        least=1,
        most=8192,
    )
    crop_ratio: float | None = _preprocessing(
        None, "without --resize: the centre crop's share of the short side", flag="crop-ratio", above=0, most=1
    )
    interpolation: Literal["bilinear", "bicubic"] = _preprocessing(
        "bilinear",
        "the filter for resizing images",
        flag="interpolation",
        metavar="bilinear|bicubic",
        earlier="bilinear",
    )
    preprocessing_version: int = _preprocessing(
        2,
        "1 reads images of over 8 bits, integer arrays and Gluon data sets as the first release did",
        least=1,
        most=2,
        earlier=1,
    )
    augment: tuple[AugmentationKind, ...] = _for_images(
        (), f"none, or any of {', '.join(get_args(AugmentationKind))}", flag="augment", metavar="A,B"
    )
    crop_padding: int | None = _for_images(
        None, "the most pixels by which --augment crop shifts an image (default: an eighth of the side)", least=0
    )
    zoom: tuple[float, ...] = _for_annotations(
        (0.7, 1.4),
        "the smallest and largest zoom of --augment resized-crop, for boxes and masks",
        above=0,
        most=16,
        check=_range,
    )
    annotated_as: Literal["upright", "stored"] | None = _for_annotations(
        None, "whether a photo was annotated after or before its EXIF rotation (default: judged by the sizes)"
    )
    box_format: str | None = _for_boxes(
        None, "the format of the boxes: voc, coco, yolo, csv, mxnet, ... (default: recognised from the data)"
    )
    box_layout: Literal["xyxy", "xywh", "cxcywh"] | None = _for_boxes(
        None, "a box is two corners, its top left corner and size, or its centre and size (default: by the format)"
    )
    box_units: Literal["pixels", "fractions"] | None = _for_boxes(
        None, "whether boxes are in pixels or in fractions of the image (default: by the format)"
    )
    box_sizes: Literal["stated", "actual"] | None = _for_boxes(
        None, "if an annotation states a size that is not the image's: which of the two its boxes refer to"
    )
    colour_strength: float = _for_images(
        0.4, "--augment colour scales brightness, contrast and saturation by 1 ± up to this", least=0, most=1
    )
    erase_probability: float = _for_images(
        0.25, "the share of images in which --augment erase erases a patch", least=0, most=1
    )
    mixup_alpha: float = _for_images(0.2, "mixup draws its weights from Beta(X, X); a larger X mixes more", above=0)
    mixup_per: Literal["sample", "batch"] = _for_images(
        "sample", "mix each sample with its own weight and partner, or the batch with its reverse as GluonCV does"
    )
    mixup_off_epochs: int = _for_images(0, "turn off mixup and cutmix for this many epochs at the end", least=0)
    cutmix_alpha: float = _for_images(1.0, "cutmix draws the share of an image that it keeps from Beta(X, X)", above=0)
    lighting_strength: float = _for_images(0.1, "the standard deviation of the noise of --augment lighting", least=0)
    randaugment_count: int = _for_images(
        2, "how many operations --augment randaugment applies to each image", least=1, most=16
    )
    randaugment_magnitude: float = _for_images(
        9.0, "the strength of randaugment's operations, out of 30", least=0, most=30
    )
    batch_size: int = setting(64, "samples in a batch, in total over all devices and ranks", flag="batch-size", least=1)
    shuffle: bool = setting(True, "shuffle the training data in each epoch", flag="shuffle")
    balanced_sampling: bool = _for_class_balance(False, "draw each class equally often", flag="balanced-sampling")
    drop_last: bool = setting(False, "leave out an epoch's last, smaller batch", flag="drop-last")
    num_workers: int | None = setting(
        None,
        "the number of processes that load data (default: by the data)",
        flag="num-workers",
        least=0,
        most=256,
        may_change=True,
    )


@dataclass(frozen=True)
class NetworkSettings:
    """Network"""

    name: str | None = setting(
        None,
        "one of --list networks, or your own function (default: by the data)",
        flag="network",
        metavar="NAME|FILE.py:FUNC",
    )
    args: dict[str, Any] = setting(dict, "keyword arguments of the network")
    initializer: str = setting(
        "glorot_uniform",
        "one of --list initializers, for weights that have no initialiser of their own",
        flag="initializer",
        metavar="NAME",
    )
    initializer_args: dict[str, Any] = setting(dict, "the initialiser's arguments, by TensorFlow's names")
    pretrained: str | None = _for_fine_tuning(
        None,
        "start from the network's ImageNet weights, or from a model on the Hugging Face Hub or in a file",
        flag="pretrained",
        metavar="NAME|FILE",
        is_path=True,
        may_change=True,
        bare="true",
    )
    freeze_backbone: bool = _for_fine_tuning(
        False, "keep the pretrained layers fixed, and train only the new head", flag="freeze-backbone"
    )
    backbone_lr_scale: float = _for_fine_tuning(
        1.0, "multiply the learning rate of the pretrained layers by this", flag="backbone-lr-scale", above=0
    )
    init_from: str | None = setting(
        None,
        "take initial weights from a run, a checkpoint (also TensorFlow's), or .params, .safetensors or .npz",
        flag="init-from",
        metavar="RUN|FILE",
        is_path=True,
        may_change=True,
    )
    init_epoch: int = setting(
        0, "with --init-from: start the schedule and the data at this epoch, as the weights have got that far", least=0
    )
    continue_from: str | None = setting(
        None,
        "start a new run with the weights, optimizer state and step of a run or a TensorFlow checkpoint",
        flag="continue-from",
        metavar="RUN|CHECKPOINT",
        is_path=True,
        may_change=True,
    )
    continue_step: int | None = setting(None, "the step of a TensorFlow checkpoint that has no global_step", least=0)
    name_map: dict[str, str] = setting(
        dict, "maps names or scopes in a file of weights to the network's names; - leaves one out"
    )


@dataclass(frozen=True)
class LossSettings:
    """Loss"""

    name: str | None = setting(
        None,
        "cross_entropy, hinge, squared_hinge; mse, mae, huber; or a function (default: the task's)",
        flag="loss",
        metavar="NAME|FILE.py:FUNC",
        feature="loss",
    )
    label_smoothing: float = setting(
        0.0,
        "the share of a label's probability to spread over the classes; without a value, 0.1",
        flag="label-smoothing",
        least=0,
        below=1,
        bare="0.1",
        feature="label-smoothing",
    )
    smoothing: Literal["tensorflow", "opennmt"] = setting(
        "tensorflow",
        "label smoothing spreads over all classes (tensorflow) or only the wrong ones (opennmt)",
        feature="label-smoothing",
    )
    aux_weight: float | None = setting(
        None,
        "the weight in the loss of each output after the first (default: 0.5 in segmentation, else none)",
        flag="aux-weight",
        least=0,
        feature="several-outputs",
    )
    class_weights: Literal["balanced"] | tuple[float, ...] = _for_class_balance(
        (),
        "each class's weight in the loss; balanced gives rarer classes more",
        flag="class-weights",
        metavar="balanced|A,B",
        least=0,
    )


@dataclass(frozen=True)
class DeviceSettings:
    """Devices"""

    contexts: str = setting(
        "cpu",
        "the devices to use; each computes a part of every batch",
        flag="devices",
        metavar="cpu|cpu:0,1|gpu|gpu:0,1",
        check=_devices,
        may_change=True,
    )
    threads: int | None = setting(
        None,
        "the number of CPU threads that compute (default: the available cores)",
        flag="threads",
        least=1,
        most=1024,
        may_change=True,
    )
    rank_timeout: float = setting(
        30.0, "end the job if an MPI rank does not answer for this many seconds", least=2, may_change=True
    )
    tuned: bool = setting(
        True,
        "use the speed-ups: hybridize, replace slow operators, and compile the loss and the update",
        flag="tuned",
        may_change=True,
    )
    convolutions: Literal["winograd", "direct", "mxnet"] = setting(
        "winograd",
        "on a CPU, use fused kernels with Winograd's algorithm, fused kernels without it, or MXNet's own",
        flag="convolutions",
        metavar="winograd|direct|mxnet",
        may_change=True,
        earlier="mxnet",
    )
    fast_dropout: bool = setting(
        True, "on a CPU, make dropout's masks with a quicker generator than MXNet's", may_change=True, earlier=False
    )
    update: Literal["host", "device"] | None = setting(
        None,
        "update the weights in the host's memory or on the device (default: device on a GPU, else host)",
        may_change=True,
    )
    deterministic: bool = setting(
        True,
        "on a GPU, compute repeatably and in full float32; turning this off is faster",
        flag="deterministic",
        may_change=True,
    )

    @property
    def is_gpu(self) -> bool:
        return self.contexts.startswith("gpu")

    @property
    def updates_on_device(self) -> bool:
        return self.update == "device" if self.update else self.is_gpu

    @property
    def is_as_on_gpu(self) -> bool:
        """A CPU whose update is on the device runs the code that a GPU would, so that tests can cover it."""
        return self.is_gpu or self.updates_on_device

    @property
    def takes_cpu_shortcuts(self) -> bool:
        """Whether NumPy and numba may work on views of MXNet's memory."""
        return self.tuned and not self.is_as_on_gpu

    @property
    def fused_convolutions(self) -> str:
        return self.convolutions if self.takes_cpu_shortcuts else "mxnet"

    @property
    def makes_masks(self) -> bool:
        """It holds for all runs on a CPU, so that tuned and untuned ones draw from the same generator."""
        return self.fast_dropout and not self.is_gpu

    @property
    def avoids_cudnn(self) -> bool:
        """Whether dropout and batch norm are told to use MXNet's own kernels."""
        return self.deterministic and self.is_as_on_gpu


@dataclass(frozen=True)
class RunSettings:
    """Run"""

    epochs: int | None = setting(
        None, "how many epochs to train (default: by the data)", flag="epochs", least=1, may_change=True
    )
    train_steps: int | None = setting(
        None, "how many steps to train, in place of --epochs", flag="train-steps", least=1, may_change=True
    )
    epochs_per_val: int = setting(
        1, "epochs between validations; 0: none", flag="epochs-per-val", least=0, may_change=True
    )
    steps_per_val: Duration = setting(
        0, "steps between validations", flag="steps-per-val", metavar="N", least=0, check=duration, may_change=True
    )
    metrics: tuple[str, ...] = setting(
        (),
        "also report f1, auc, or your own metric; repeatable",
        flag="metric",
        metavar="NAME|FILE.py:NAME",
        repeatable=True,
        may_change=True,
    )
    best_metric: str | None = setting(
        None,
        "the validation metric that chooses the best checkpoint (default: the task's)",
        flag="best-metric",
        metavar="NAME",
    )
    best_mode: Direction | None = setting(
        None,
        "whether --best-metric is best at its min or max (default: the task's)",
        flag="best-mode",
        metavar="min|max",
        earlier=direction_in_first_release,
    )
    early_stop: int = setting(
        0,
        "stop after this many validations without improvement; 0: never",
        flag="early-stop",
        metavar="PATIENCE",
        least=0,
        may_change=True,
    )
    save_every_epochs: int = setting(
        1, "epochs between checkpoints; 0: never", flag="save-every-epochs", least=0, may_change=True
    )
    save_every_steps: int = setting(
        0, "steps between checkpoints; 0: never", flag="save-every-steps", least=0, may_change=True
    )
    save_every_minutes: float = setting(
        10.0, "minutes between checkpoints; 0: never", flag="save-every-minutes", least=0, may_change=True
    )
    keep_checkpoints: int = setting(
        5,
        "how many of the newest checkpoints to keep, besides the best; 0: all",
        flag="keep-checkpoints",
        least=0,
        may_change=True,
    )


@dataclass(frozen=True)
class OutputSettings:
    """Output"""

    steps_per_log: int = setting(
        50, "steps between records in train.log and metrics.jsonl", flag="steps-per-log", least=1, may_change=True
    )
    use_tensorboard: bool = setting(True, "write TensorBoard events", flag="use-tensorboard", may_change=True)
    steps_per_histogram: int = setting(
        1000, "steps between histograms in TensorBoard; 0: none", least=0, may_change=True
    )
