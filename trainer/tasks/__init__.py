"""The registry of built-in tasks. It reads only their specs, and so imports no MXNet."""

import importlib

from data.labels import LabelKind
from networks.catalog import graph_named_by, is_symbol_file
from networks.zoo_names import why_not_offered
from trainer.base.errors import InputError, unknown_name
from trainer.base.user_code import FROM_PYTHON, is_reference
from trainer.tasks.spec import TaskSpec

# A new task is a package with a `spec.py`, and a line here. The first task for a kind of data is its default.
PACKAGES = (
    "classification",
    "detection",
    "tabular",
    "multi_label",
    "regression",
    "language_model",
    "translation",
    "question_answering",
    "policy_gradient",
    "autoencoder",
    "minimization",
    "multi_task",
    "segmentation",
)

SPECS: list[TaskSpec] = [
    spec for package in PACKAGES for spec in importlib.import_module(f"trainer.tasks.{package}.spec").SPECS
]
NETWORKS = {name: architecture for spec in SPECS for name, architecture in spec.networks.items()}


def find_spec(name: str | None, data_kind: str | None) -> TaskSpec | None:
    return next((spec for spec in SPECS if (spec.name, spec.data_kind) == (name, data_kind)), None)


def spec_for_labels(spec: TaskSpec, kind: LabelKind) -> TaskSpec:
    """The task that learns this kind of label from the kind of data that `spec` reads."""
    return next(other for other in SPECS if (other.data_kind, other.label_kind) == (spec.data_kind, kind))


def check_task_name(name: str | None) -> None:
    if name == "custom":
        raise InputError("This run's task came from Python: pass it again, as Trainer(config, task).")
    if name and name not in (names := dict.fromkeys(spec.name for spec in SPECS)) and not is_reference(name):
        raise unknown_name("task", name, [*names, "FILE.py:CLASS"])


def network_name(name: str) -> str:
    """A built-in network may be named in any letter case, as GluonCV allows."""
    return name.lower() if name.lower() in NETWORKS else name


def check_network_name(name: str) -> None:
    if name in (*NETWORKS, FROM_PYTHON) or is_reference(name) or is_symbol_file(name):
        return
    if graph := graph_named_by(name):
        raise InputError(f"--network takes the graph's own file: give {graph}.")
    if reason := why_not_offered(name):
        raise InputError(f"{reason} '--list networks' names those that can be trained.")
    error = unknown_name("network", name.lower(), NETWORKS, list_valid=False)
    raise InputError(f"{error} '--list networks' names them all; FILE.py:FUNC gives your own.")
