"""What --teacher names: a classifier with its weights, its classes and the inputs that it was trained on."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data.labels import abridged, first_of_many, read_class_list
from networks.catalog import IMAGE_CLASSIFIERS, is_symbol_file
from networks.models.zoo import gluoncv
from networks.structure import parameters
from trainer.base.errors import InputError, unknown_name
from trainer.base.internals import has_value
from trainer.base.mx import Block, mx
from trainer.base.run_folder import CONFIG
from trainer.base.settings import plain
from trainer.base.user_code import FROM_PYTHON, is_reference
from trainer.checkpoints.fitted import Fitted
from trainer.checkpoints.formats import decode_params
from trainer.config import Config
from trainer.config.saved import read_saved_settings, run_of
from trainer.config.schema import SETTINGS
from trainer.tasks.classification.spec import SAME
from trainer.tasks.common.fine_tuning import fine_tuning_defaults
from trainer.tasks.common.image_preprocessing import normalises
from trainer.tasks.common.images import PREPROCESSING_FILE, ImageTask
from trainer.tasks.common.old_inputs import graph_scale
from trainer.tasks.common.old_model import CIFAR10_CLASSES, OldModel
from trainer.tasks.common.side_files import with_exported_classes, with_exported_preprocessing
from trainer.tasks.standard import build_task
from trainer.weights.matching import match_weights
from trainer.weights.published import OWN_WEIGHTS, published_inputs, weights_file
from trainer.weights.readers import Arrays, our_checkpoint, read_weights

log = logging.getLogger(__name__)

_INPUT_KEYS = ("data.channels", "data.image_size", "data.mean", "data.std")
_KEPT_KEYS = ("network.name", "network.args", "data.classes", *_INPUT_KEYS)
ABOUT_A_NETWORK = ("weights", "args", "classes", "mean", "std")


@dataclass(frozen=True)
class Teacher:
    task: ImageTask
    """It is opened without data, as for prediction."""
    network: Block
    weights: Arrays

    def describe(self) -> bytes:
        """All but the weights and the code. It names no folder, so that every rank and machine gets the same."""
        settings = {key: plain(self.task.config[key]) for key in _KEPT_KEYS}
        settings["network.name"] = Path(settings["network.name"]).name
        files = {name: content.decode() for name, content in self.task.fitted.files.items()}
        return json.dumps({"settings": settings, "files": files}).encode()


def saved_teacher(student: ImageTask, description: bytes, weights: bytes) -> Teacher:
    """From the copy that a run keeps."""
    try:
        saved = json.loads(description)
        settings, files = saved["settings"], {name: text.encode() for name, text in saved["files"].items()}
        arrays = decode_params(weights)
    except (ValueError, KeyError, TypeError, AttributeError, mx.MXNetError) as error:
        raise InputError(
            "The run's copy of its teacher, in fitted/, is damaged. Remove it, and --resume copies it again."
        ) from error
    if is_reference(settings["network.name"]):
        settings["network.name"] = student.config["distillation.code"]
    fitted = Fitted()
    fitted.files |= files
    return Teacher(*_built(student, Config().replace(settings, "saved run"), fitted), arrays)


def find_teacher(student: ImageTask) -> Teacher:
    name = student.settings.teacher
    if not (is_reference(name) or is_symbol_file(name)) and (run := run_of(Path(name))):
        return _from_run(student, run)
    if name.lower() in IMAGE_CLASSIFIERS or is_reference(name) or is_symbol_file(name):
        return _from_network(student, name.lower() if name.lower() in IMAGE_CLASSIFIERS else name)
    if Path(name).expanduser().exists() or "/" in name:
        raise InputError(
            f"--teacher {name} is neither a run with a checkpoint nor a network. "
            "A file of weights goes to --teacher-weights, with its network as --teacher."
        )
    raise InputError(f"{unknown_name('teacher', name, IMAGE_CLASSIFIERS, list_valid=False)} Give a run or a network.")


def _built(student: ImageTask, config: Config, fitted: Fitted) -> tuple[ImageTask, Block]:
    task = build_task(student.spec, None, None)  # type: ignore[arg-type]
    assert isinstance(task, ImageTask)
    task.fitted = fitted
    where = ("devices.tuned", "devices.contexts", "devices.update")  # it runs beside the student
    task.open_without_data(config.replace({key: student.config[key] for key in where}))
    with mx.name.NameManager():  # so that the student gets the names that it would have had
        return task, task.build_network()


def _from_run(student: ImageTask, run: Path) -> Teacher:
    keys = [f"distillation.{name}" for name in ABOUT_A_NETWORK]
    if given := [SETTINGS[key].title for key in keys if student.config[key]]:
        raise InputError(f"The teacher is a run, which knows its own network and inputs. Leave out {', '.join(given)}.")
    saved = read_saved_settings(run / CONFIG)
    if (saved.get("task"), saved.get("data.kind")) != (student.name, "images"):
        raise InputError(
            f"The teacher must classify images, and {run} is {saved.get('task')} on {saved.get('data.kind')}."
        )
    if saved["network.name"] == FROM_PYTHON:
        raise InputError(
            f"The network of {run} came from Python. Give it as --teacher FILE.py:FUNC, with --teacher-weights {run}."
        )
    if not (checkpoint := our_checkpoint(Path(student.settings.teacher).expanduser(), "best")):
        raise InputError(f"--teacher {student.settings.teacher} is no checkpoint of {run}. Check the path.")
    fitted = Fitted(run)
    fitted.get(PREPROCESSING_FILE)
    fitted.check(checkpoint.manifest["fitted"])
    log.info("The teacher is %s", checkpoint.path)
    config = Config().replace({key: saved[key] for key in _KEPT_KEYS if key in saved}, "saved run")
    return Teacher(*_built(student, config, fitted), checkpoint.weights())


def _from_network(student: ImageTask, name: str) -> Teacher:
    config = _network_settings(student, name)
    own, fitted = student.preprocessing, Fitted()
    scale = own.scale.with_white(config.data.divisor or own.scale.white)
    fitted.files[PREPROCESSING_FILE] = replace(own, scale=scale).encode()
    task, network = _built(student, config, fitted)
    return Teacher(task, network, _network_weights(network, name, student.settings.weights, len(task.classes)))


def _network_settings(student: ImageTask, name: str) -> Config:
    """What the flags, a side file or the publisher say. Nothing is assumed, as a wrong teacher still gives a loss."""
    settings, images = student.settings, student.data.splits["train"]
    same: dict[str, Any] = {
        "classes": student.classes,
        "mean": student.preprocessing.mean,
        "std": student.preprocessing.std,
    }
    stated = {key: same[key] if value == SAME else value for key in same if (value := getattr(settings, key))}
    if isinstance(stated.get("classes"), str):
        stated["classes"] = read_class_list(stated["classes"])
    config = Config().replace(
        {
            "mode.only_test": True,
            "network.name": name,
            "network.args": settings.args,
            "network.pretrained": settings.weights or OWN_WEIGHTS,
            **{f"data.{key}": value for key, value in stated.items()},
        }
    )
    if is_symbol_file(name):
        config = _with_graphs_inputs(with_exported_preprocessing(with_exported_classes(config), images), student)
    elif published_inputs(name, config.network.pretrained):
        usual = fine_tuning_defaults(config, OldModel(config), images, crops=False)
        are_photos = images.scale.is_ordinary and not images.scale.prepared
        keys = _INPUT_KEYS if are_photos else ("data.channels", "data.image_size")
        known: dict[str, Any] = {key: usual[key] for key in keys if key in usual and not config[key]}
        config = config.replace(
            known | {"data.classes": config.data.classes or _published_classes(name, student.classes)}
        )
    if unknown := [f"--teacher-{key}" for key in same if not config[f"data.{key}"]]:
        cure = (
            "" if settings.weights or is_reference(name) or is_symbol_file(name) else " Or give its --teacher-weights."
        )
        raise InputError(
            f"It is not known how the teacher {name} was trained. Give {', '.join(unknown)}, "
            f"with the value '{SAME}' for what is as in this run.{cure}"
        )
    scaling = {"data.mean": config.data.mean, "data.std": config.data.std}
    is_same = (config.data.mean, config.data.std) == (tuple(same["mean"]), tuple(same["std"]))
    if images.scale.is_standardised and normalises(config) and not is_same:
        raise InputError(
            f"The data set's {images.scale} look normalised already, and the teacher's mean and deviation would come "
            f"on top. If it was trained on such values, give --teacher-mean {SAME} --teacher-std {SAME}. "
            "If not, leave the data set's Normalize to --mean and --std."
        )
    # As flags, these would mean that files are to be prepared without the data set's transforms.
    return config.replace({"mode.only_test": False}).replace(scaling, "saved run")


def _with_graphs_inputs(config: Config, student: ImageTask) -> Config:
    """The size that a graph's file or weights fix, and the scale of pixels that its built-in preprocessing takes."""
    old, own, images = OldModel(config), student.preprocessing.shape, student.data.splits["train"]
    stated = (config.data.channels or own[0], *config.data.image_size) if config.data.image_size else None
    row = stated or old.graph.likeliest_row(own) or own
    if len(row) != 3 or len(own) != 3:
        return config
    config = config.replace({"data.channels": row[0], "data.image_size": row[1:]})
    try:
        scaling = graph_scale(config, old, images, row)
    except InputError as error:
        raise InputError(str(error).replace("--mean and --std", "--teacher-mean and --teacher-std")) from error
    scale = old.graph.pixel_scale(row)
    return config.replace(scaling) if scale and scale.is_certain else config


def _published_classes(name: str, own: list[str]) -> list[str]:
    is_cifar = name.startswith("cifar_")
    classes = list(CIFAR10_CLASSES if is_cifar else gluoncv("data").ImageNet1kAttr().synset)
    if own != list(map(str, range(len(classes)))):
        return classes
    log.warning("The labels are taken to count along the teacher's classes: %s.", abridged(classes))
    return own


def _network_weights(network: Block, name: str, source: str | None, classes: int) -> Arrays:
    if not source and not is_symbol_file(name) and not published_inputs(name, OWN_WEIGHTS):
        if not all(map(has_value, (named := parameters(network)).values())):
            raise InputError(f"The teacher {name} has no weights of its own. Give --teacher-weights.")
        return {key: parameter.list_data()[0].asnumpy() for key, parameter in named.items()}
    try:
        weights = read_weights(weights_file(name, source))
    except InputError as error:
        raise InputError(str(error).replace("--pretrained", "--teacher-weights")) from error
    if weights.from_tensorflow:
        raise InputError(
            f"{weights.path} is TensorFlow's. Bring it into a run with --continue-from, and name that run."
        )
    match = match_weights(network, weights, {}, [])
    if problems := [*match.problems.values(), *(f"{unused} is not in the network" for unused in match.unused)]:
        raise InputError(
            f"{weights.path} does not fit the teacher {name} with {classes} classes: {first_of_many(problems)}. "
            "Give the --teacher, distillation.args and --teacher-classes that it was trained with."
        )
    match.tell_of_guesses(weights.path)
    log.info("The teacher is %s, with %s", name, weights.path)
    return match.arrays
