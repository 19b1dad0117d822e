"""From GluonCV's flags to settings, with a note of everything that is guessed, differs or has no effect."""

import functools
import logging
import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from networks.catalog import IMAGE_CLASSIFIERS, is_symbol_file
from trainer.base.errors import InputError
from trainer.base.run_folder import CONFIG, has_checkpoint, holds_run
from trainer.base.settings import convert_field, convert_value
from trainer.base.user_code import is_reference
from trainer.commands.gluoncv.aliases import ALIASES, CIFAR10, CIFAR10_MIXUP, IMAGENET, RECIPES
from trainer.config import Config
from trainer.config.saved import run_of
from trainer.config.schema import SETTINGS
from trainer.config.yaml_files import find_config, read_settings
from trainer.optim.schedules import STEP_SCHEDULES
from trainer.tasks import NETWORKS

Note = tuple[int, str]
"""A level of `logging`, and a message."""

_BATCH_SIZE, _DECAY_EPOCHS = 32, (40, 60)
_FOLDER = "~/.mxnet/datasets/imagenet"
_RECORDS = {"data.train_dir": f"{_FOLDER}/rec/train.rec", "data.val_dir": f"{_FOLDER}/rec/val.rec"}
_RECORDS_MEAN, _RECORDS_STD = (123.68, 116.779, 103.939), (58.393, 57.12, 57.375)
_STEP_FLAGS = ("--lr-decay", "--lr-decay-epoch", "--lr-decay-period")
_NEVER = 10**9  # steps
_MOST_GPUS = 1024
_VARIANTS = {
    "--batch-norm": ("vgg", "{}_bn"),
    "--use-se": ("resnext", "se_{}"),
    "--use-gn": ("", "{}_gn"),
}
"""For each switch: how the names start on which it acts, and the name that it makes."""


class Translation:
    """`given` holds the text of GluonCV's flags, and `own` the settings from ours, which win."""

    def __init__(
        self, script: str | None, configs: Sequence[str], given: Mapping[str, Any], own: Mapping[str, Any]
    ) -> None:
        self.configs, self.notes, self._values = list(configs), list[Note](), dict[str, Any]()
        self._own, self._flag_of = dict(own), dict[str, str]()
        self._given = {
            flag: value
            for flag, text in given.items()
            if (value := convert_value(bool, text, flag) if ALIASES[flag].is_switch else text) not in (False, "")
        }
        self._recipe = next((name for name in map(_stem, configs) if name in RECIPES.values()), None)
        if script or given or self._recipe:
            self._translate(script)
        if "text.temperature" in own:
            self._temperature()

    @property
    def settings(self) -> dict[str, Any]:
        return self._values | self._own

    def _translate(self, script: str | None) -> None:
        for flag, alias in ALIASES.items():
            if flag in self._given and alias.key:
                self._set(alias.key, self._given[flag], flag)
            elif flag in self._given and not alias.has_effect:
                self._no_effect(flag, alias.meaning)
        self._choose_recipe(script)
        for part in self._network, self._devices, self._data, self._pixels, self._update, self._schedule, self._output:
            part()

    def _choose_recipe(self, script: str | None) -> None:
        """A run that exists has its settings already, and a recipe's defaults must not replace them."""
        model = str(self._given.get("--model", "")).lower()
        if script and self._recipe not in (None, RECIPES[script]):
            raise InputError(f"{script} and --config {self._recipe} are different recipes: give one of them.")
        if script and self._saved and not self._recipe:
            self._note(logging.INFO, f"The run's own settings hold, and not the defaults of {script}.")
        if self._recipe or self._saved:
            return
        if script:
            self._recipe = RECIPES[script]
            self._note(logging.INFO, f"The defaults of {script} are those of --config {self._recipe}.")
        elif _is_from_zoo(self._given.get("--model", "")) and not (self.configs or "optimizer.name" in self._own):
            is_cifar, has_logs = model.startswith("cifar_"), "--logging-dir" in self._given
            self._recipe = (CIFAR10_MIXUP if has_logs else CIFAR10) if is_cifar else IMAGENET
            other = f", and --config {CIFAR10_MIXUP} those of the mixup script" if self._recipe == CIFAR10 else ""
            self._note(
                logging.WARNING,
                f"Taking --model {model} for GluonCV's command line, with the defaults of --config {self._recipe}. "
                f"--network in its place gives the usual defaults{other}.",
            )
        elif not (self.configs or "optimizer.name" in self._own) and self._mode().trains:
            self._note(
                logging.WARNING,
                f"These are GluonCV's flags, but not its optimizer, initialiser or augmentation. "
                f"--config {IMAGENET} or --config {CIFAR10} gives those.",
            )
        self.configs[:0] = [self._recipe] if self._recipe else []

    def _network(self) -> None:
        name, arguments = str(self._current("network.name") or ""), dict[str, Any]()
        for flag, (family, pattern) in _VARIANTS.items():
            if flag not in self._given or pattern.format("") in name.lower():
                continue
            if not name.lower().startswith(family):
                self._no_effect(flag, f"as in GluonCV, it is only for the networks named {family}...")
            elif (variant := pattern.format(name.lower())) in NETWORKS:
                name = (self._own if "network.name" in self._own else self._values)["network.name"] = variant
            else:
                valid = [each for each in NETWORKS if pattern.format("") in each and family in each]
                raise InputError(f"{flag} has no counterpart for '{name}'. It has: {', '.join(valid) or 'none'}.")
        if "--last-gamma" in self._given:
            arguments["last_gamma"] = True
            if name.lower().startswith(("resnet18_v1b", "resnet34_v1b")):
                self._no_effect("--last-gamma", f"GluonCV's {name} takes it, but has no bottlenecks")
        if rate := self._read("--drop-rate", float):
            if not 0 < rate < 1:
                raise InputError(f"--drop-rate must be at least 0 and below 1, not {rate}.")
            if name.lower().startswith("cifar_wideresnet"):
                arguments["drop_rate"] = rate
            else:
                self._no_effect("--drop-rate", "as in GluonCV, it is only for the wide ResNets")
        if arguments:
            self._values["network.args"] = arguments
        if "--use-pretrained" in self._given:
            self._set("network.pretrained", True, "--use-pretrained")

    def _devices(self) -> None:
        if mode := self._read("--mode", Literal["hybrid", "symbolic", "imperative"]):
            self._set("devices.tuned", mode != "imperative", "--mode")
        if self._read("--dtype", Literal["float32", "float16"]) == "float16":
            self._no_effect("--dtype float16", "training is in float32, which takes about twice the memory")
        if (backend := self._read("--data-backend", Literal["mxnet", "dali-cpu", "dali-gpu"])) not in (None, "mxnet"):
            self._no_effect(f"--data-backend {backend}", ALIASES["--dali-threads"].meaning)
        if (gpus := self._count("--num-gpus", _MOST_GPUS)) is not None:
            self._set("devices.contexts", f"gpu:{','.join(map(str, range(gpus)))}" if gpus else "cpu", "--num-gpus")
        if gpus and gpus > 1 and ("data.batch_size" in self._own or self._recipe):
            each = SETTINGS["data.batch_size"].convert(self._own.get("data.batch_size", _BATCH_SIZE))
            self._own["data.batch_size"] = each * gpus
            self._note(
                logging.WARNING,
                f"With --num-gpus, --batch-size is per device, as in GluonCV: {gpus} x {each} makes batches of "
                f"{each * gpus}. Without that flag, and in config.yaml, it counts over all devices.",
            )
        elif self._mode().trains:
            level = logging.WARNING if gpus != 1 and self._has_several_devices() else logging.INFO
            self._note(level, "--batch-size counts over all devices and ranks here. In GluonCV it is per device.")

    def _data(self) -> None:
        records = {"data.train_dir": "--rec-train", "data.val_dir": "--rec-val"}
        named = {key: flag for key, flag in records.items() if flag in self._given}
        uses_records = "--use-rec" in self._given or (bool(named) and "--data-dir" not in self._given)
        if not uses_records:
            for flag in named.values():
                self._no_effect(flag, "as in GluonCV, --data-dir is read unless you give --use-rec")
            if "--data-dir" in self._given:
                self._set("data.source", self._given["--data-dir"], "--data-dir")
        else:
            if "--data-dir" in self._given:
                self._no_effect("--data-dir", "as in GluonCV, --use-rec reads --rec-train and --rec-val")
            for key, flag in named.items():
                self._set(key, self._given[flag], flag)
        if not (self._current("data.source") or self._current("data.train_dir") or self._mode().uses_checkpoint):
            usual = _RECORDS if "--use-rec" in self._given else {"data.source": _FOLDER} if self._recipe else {}
            self._values = usual | self._values
        if self._recipe and "data.train_dir" in self.settings:
            self._values.setdefault("data.source", None)  # the recipe's own data need not exist
        if uses_records and self._recipe == IMAGENET and len(self.configs) == 1:
            self._values |= {"data.mean": _from_bytes(_RECORDS_MEAN), "data.std": _from_bytes(_RECORDS_STD)}

    def _pixels(self) -> None:
        for key, flag in ("data.mean", "--rgb-mean"), ("data.std", "--rgb-std"):
            if values := self._read(flag, tuple[float, float, float]):
                self._set(key, _from_bytes(values), flag)
        if "--mixup" in self._given:
            kinds = SETTINGS["data.augment"].convert(self._current("data.augment"))
            if not kinds and "data.augment" not in self._own | self._known:
                self._note(logging.WARNING, "--mixup is the only augmentation. --augment names any others.")
            self._own["data.augment"] = tuple(dict.fromkeys([*kinds, "mixup"]))
            if "data.mixup_per" not in self._known:
                self._values["data.mixup_per"] = "batch"
        elif not {"mixup", "cutmix"} & set(SETTINGS["data.augment"].convert(self._current("data.augment"))):
            for flag in self._among("--mixup-alpha", "--mixup-off-epoch"):
                self._no_effect(flag, "it goes with --mixup")

    def _update(self) -> None:
        if "--no-wd" in self._given:
            self._values["optimizer.decay_all"] = False
        elif "--wd" in self._given and "optimizer.decay_all" not in self._known:
            self._values["optimizer.decay_all"] = True
        if "run.train_steps" in self._own and self._values.pop("run.epochs", None):
            self._no_effect("--num-epochs", "--train-steps replaces it")

    def _schedule(self) -> None:
        if (epochs := self._count("--warmup-epochs")) is not None:
            self._set("schedule.warmup_steps", f"{epochs} epochs" if epochs else 0, "--warmup-epochs")
        start, period = self._read("--warmup-lr", float), self._count("--lr-decay-period")
        if mode := self._read("--lr-mode", Literal["step", "poly", "cosine", "linear", "constant"]):
            self._set("schedule.name", f"gluoncv.{mode}", "--lr-mode")
        elif self._recipe and "schedule.decay_epochs" in self._own:
            self._values["schedule.name"] = "gluoncv.step"  # and not the schedule that this flag implies elsewhere
        elif start or self._among(*_STEP_FLAGS):
            self._values["schedule.name"] = self._known.get("schedule.name", "gluoncv.step")
        name, arguments = self._current("schedule.name"), dict[str, Any]()
        if start:
            arguments["warmup_lr"] = start
            self._note(
                logging.WARNING, "The warm-up starts at --warmup-lr. GluonCV's script takes it, but starts at 0."
            )
        if name in STEP_SCHEDULES:
            arguments |= self._steps(period)
        else:
            for flag in self._among(*_STEP_FLAGS):
                self._no_effect(flag, f"it belongs to the step schedule, and not to {name}")
        if arguments:
            self._values["schedule.args"] = arguments

    def _steps(self, period: int | None) -> dict[str, Any]:
        """Set the epochs of a step schedule, and return its arguments."""
        arguments: dict[str, Any] = {}
        if (gamma := self._read("--lr-decay", float)) is not None:
            if gamma <= 0:
                raise InputError(f"--lr-decay must be above 0, not {gamma}.")
            arguments["gamma"] = gamma
        if period:
            self._set("schedule.decay_epochs", (), "--lr-decay-period")
            for flag in self._among("--lr-decay-epoch"):
                self._no_effect(flag, "--lr-decay-period replaces it")
            if self._recipe in (CIFAR10, CIFAR10_MIXUP):
                self._note(
                    logging.WARNING, "--lr-decay-period cuts the rate. GluonCV's CIFAR scripts take it, but do not."
                )
            return arguments | {"period": f"{period} epochs"}
        if "--lr-decay-epoch" in self._given:
            self._set("schedule.decay_epochs", self._given["--lr-decay-epoch"], "--lr-decay-epoch")
        elif self._current("schedule.name") != self._known.get("schedule.name"):
            self._values["schedule.decay_epochs"] = self._known.get("schedule.decay_epochs") or _DECAY_EPOCHS
        return arguments

    def _output(self) -> None:
        if (steps := self._count("--log-interval")) is not None:
            self._set("output.steps_per_log", steps or _NEVER, "--log-interval")

    def _temperature(self) -> None:
        """Elsewhere, --temperature is the language model's."""
        if self._current("distillation.teacher") or self._recipe or self._saved.get("data.kind") == "images":
            self._set("distillation.temperature", self._own.pop("text.temperature"), "--temperature")

    # Reading flags and writing settings

    def _set(self, key: str, value: Any, flag: str) -> None:
        entry = SETTINGS[key]
        value = convert_field(entry.field, entry.kind, value, flag)
        if key in self._flag_of and self._values[key] != value:
            raise InputError(f"{self._flag_of[key]} and {flag} are the same setting: give one of them.")
        if key in self._own and entry.convert(self._own[key]) != value:
            self._note(logging.WARNING, f"--{entry.spec.flag} {self._own[key]} takes the place of what {flag} says.")
        self._values[key], self._flag_of[key] = value, flag

    def _read(self, flag: str, kind: Any) -> Any:
        return convert_value(kind, self._given[flag], flag) if flag in self._given else None

    def _count(self, flag: str, most: int = _NEVER) -> int | None:
        if (count := self._read(flag, int)) is not None and not 0 <= count <= most:
            raise InputError(f"{flag} must be at least 0 and at most {most}, not {count}.")
        return count

    def _among(self, *flags: str) -> list[str]:
        return [flag for flag in flags if flag in self._given]

    def _current(self, key: str) -> Any:
        """As the flags, the config files or the run have it so far."""
        return (self._known | self.settings).get(key)

    def _mode(self) -> Any:
        return Config().replace({key: value for key, value in self.settings.items() if key.startswith("mode.")}).mode

    @functools.cached_property
    def _known(self) -> dict[str, Any]:
        """What lies beneath the flags, once the recipe is chosen."""
        return functools.reduce(operator.or_, (read_settings(find_config(name)) for name in self.configs), self._saved)

    @functools.cached_property
    def _saved(self) -> dict[str, Any]:
        """The settings of the run that this command resumes, uses or continues, if there is one."""
        mode = self._mode()
        folder = Path(mode.experiment_dir or "").expanduser()
        if mode.chosen and mode.experiment_dir and holds_run(folder) and has_checkpoint(folder):
            return read_settings(folder / CONFIG)
        source = self._own.get("network.continue_from")
        return read_settings(run / CONFIG) if source and (run := run_of(Path(source))) else {}

    def _has_several_devices(self) -> bool:
        devices = str(self._current("devices.contexts"))
        return "," in devices or devices == "gpu" or (self._mode().ranks or 1) > 1

    def _no_effect(self, flag: str, reason: str) -> None:
        self._note(logging.WARNING, f"{flag} has no effect: {reason}.")

    def _note(self, level: int, text: str) -> None:
        self.notes.append((level, text))


def _stem(config: str) -> str:
    return Path(config).name.removesuffix(".yaml")


def _is_from_zoo(name: str) -> bool:
    """A name that is not known counts, so that the error is about the name."""
    if not name or is_reference(name) or is_symbol_file(name) or name.lower() in ("mlp", "cnn"):
        return False
    return name.lower() in IMAGE_CLASSIFIERS or name.lower() not in NETWORKS


def _from_bytes(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(value / 255 for value in values)
