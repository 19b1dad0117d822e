"""--list: the names that other flags take."""

import dataclasses
from collections.abc import Mapping

from networks.initializers import INITIALIZERS
from networks.zoo_names import ZOO
from trainer.commands.gluoncv.aliases import meanings
from trainer.config.yaml_files import recipes
from trainer.optim.rules import RULES
from trainer.optim.schedules import SCHEDULES
from trainer.tasks import NETWORKS, SPECS


def listing(what: str) -> str:
    entries = _entries(what)
    width = max(map(len, entries))
    return "\n".join(f"{name:{width}}  {text}".rstrip() for name, text in entries.items())


def _entries(what: str) -> Mapping[str, str]:
    match what:
        case "networks":
            zoo_last = sorted(NETWORKS.items(), key=lambda entry: entry[0] in ZOO)
            return {name: architecture.description for name, architecture in zoo_last}
        case "optimizers":
            return {
                name: f"{rule.__doc__}; lr={rule.default_lr} {_arguments(rule, {})}" for name, rule in RULES.items()
            }
        case "schedules":
            return {name: f"{kind.__doc__}; {_arguments(kind, {})}".rstrip("; ") for name, kind in SCHEDULES.items()}
        case "initializers":
            return {name: _arguments(kind, preset) for name, (kind, preset) in INITIALIZERS.items()}
        case "recipes":
            return {name: path.read_text().partition("\n")[0].lstrip("# ") for name, path in recipes().items()}
        case "gluoncv-flags":
            return meanings()
        case "datasets":
            from data.images import NAMED_DATASETS

            return NAMED_DATASETS
    return {
        spec.name: "on " + " or ".join(each.data_kind for each in SPECS if each.name == spec.name) for spec in SPECS
    }


def _arguments(kind: type, preset: Mapping[str, object]) -> str:
    defaults = {field.name: preset.get(field.name, field.default) for field in dataclasses.fields(kind) if field.init}
    return " ".join(name if value is dataclasses.MISSING else f"{name}={value}" for name, value in defaults.items())
