"""From the many ways to write a setting (nested, dotted, or by its flag's name) to one dotted key."""

import typing
from collections.abc import Iterator, Mapping
from typing import Any

from trainer.base.errors import InputError, unknown_name
from trainer.base.settings import convert_field
from trainer.config.schema import SECTIONS, SETTINGS

_BY_FLAG = {entry.spec.flag.replace("-", "_"): key for key, entry in SETTINGS.items() if entry.spec.flag}
MAPPINGS = [key for key, entry in SETTINGS.items() if typing.get_origin(entry.kind) is dict]


def flatten(values: Mapping[Any, Any]) -> dict[str, Any]:
    """`values` by dotted key. `network.args.width: 8` becomes `network.args: {width: 8}`."""
    flat: dict[str, Any] = {}
    for key, value in _entries(values, ""):
        if key in MAPPINGS and isinstance(value, Mapping):
            value = {**flat.get(key, {}), **value}
        elif key in flat:
            raise InputError(f"The setting {key} is given twice, as {flat[key]!r} and as {value!r}.")
        flat[key] = value
    return flat


def _entries(values: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        key = prefix + str(name).replace("-", "_")
        if key in SECTIONS and isinstance(value, Mapping | None):
            yield from _entries(value or {}, f"{key}.")
        elif key in SETTINGS or key in _BY_FLAG:
            yield _BY_FLAG.get(key, key), value
        elif key == "use_gpu":
            # Older scripts pass it on every command, so a false one leaves `devices` alone.
            wanted = convert_field(SETTINGS["devices.tuned"].field, bool, value, "--use-gpu")
            if wanted and "gpu" not in str(values.get("devices", values.get("devices.contexts"))):
                yield "devices.contexts", "gpu"
        elif mapping := next((mapping for mapping in MAPPINGS if key.startswith(f"{mapping}.")), None):
            yield mapping, {(prefix + str(name))[len(mapping) + 1 :]: value}
        elif (section := key.partition(".")[0]) in SECTIONS:
            raise unknown_name("setting", key, [known for known in SETTINGS if known.startswith(f"{section}.")])
        else:
            raise unknown_name("setting", key, [*_BY_FLAG, *SECTIONS, *SETTINGS], list_valid=False)
