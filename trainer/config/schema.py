"""`Config`, and the index of its settings by dotted key."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from data.tfrecords.settings import RecordSettings
from networks.catalog import is_symbol_file
from trainer.base.settings import Spec, convert_field, field_types, plain, setting, spec_of
from trainer.base.user_code import is_reference
from trainer.config.picks import log_not_picked, log_picked
from trainer.config.sections import (
    DataSettings,
    DeviceSettings,
    LossSettings,
    ModeSettings,
    NetworkSettings,
    OutputSettings,
    RunSettings,
)
from trainer.optim.settings import OptimizerSettings, ScheduleSettings, SparsitySettings, UpdateSettings
from trainer.tasks import SPECS, find_spec

T = TypeVar("T")

Origin = Literal["default", "data", "saved run", "recipe", "user"]
"""Who gave a setting its value: nobody, the task on seeing the data, a run's `config.yaml`, --config, or a flag."""

# The defaults for one subject suit each other, so they all go once somebody has set any key of that subject.
RATE_KEYS = ("optimizer.name", "optimizer.lr", "optimizer.momentum", "optimizer.args", "schedule.")
_LENGTH_KEYS = ("run.epochs", "run.train_steps")
_SUBJECTS = (RATE_KEYS, _LENGTH_KEYS, ("optimizer.clip_",))
# The backbone's share is picked to suit the picked rate, but naming it drops no other pick.
_ALSO_CLOSED_BY = {"network.backbone_lr_scale": "optimizer.lr", "data.resize": "data.crop_ratio"}
_TASK_SECTIONS = {name: section for spec in SPECS for name, section in spec.sections.items()}


def _is_among(key: str, keys: Iterable[str]) -> bool:
    """Those of `keys` that end in a dot or an underscore stand for all that start so."""
    return any(key.startswith(other) if other[-1] in "._" else key == other for other in keys)


def _with_task_sections(cls: type[T]) -> type[T]:
    for name, section in _TASK_SECTIONS.items():
        cls.__annotations__[name] = section
        setattr(cls, name, setting(section, feature=name))
    return cls


@dataclass(frozen=True)
@_with_task_sections
class Config:
    """Every setting of a run. Make one with `load_config`; `config["data.batch_size"]` reads by key."""

    mode: ModeSettings = setting(ModeSettings)
    task: str | None = setting(
        None, "one of --list tasks, or your own class (default: by the data)", flag="task", metavar="NAME|FILE.py:CLASS"
    )
    seed: int = setting(0, "the seed of all random numbers", flag="seed", least=0, below=2**63)
    data: DataSettings = setting(DataSettings)
    records: RecordSettings = setting(RecordSettings)
    network: NetworkSettings = setting(NetworkSettings)
    loss: LossSettings = setting(LossSettings)
    optimizer: OptimizerSettings = setting(OptimizerSettings)
    schedule: ScheduleSettings = setting(ScheduleSettings)
    update: UpdateSettings = setting(UpdateSettings)
    sparsity: SparsitySettings = setting(SparsitySettings)
    devices: DeviceSettings = setting(DeviceSettings)
    run: RunSettings = setting(RunSettings)
    output: OutputSettings = setting(OutputSettings)
    origins: Mapping[str, Origin] = dataclasses.field(default_factory=dict, compare=False, repr=False)
    """By key, for every setting that is not simply at its default."""

    def __getitem__(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        return getattr(getattr(self, section) if section else self, name)

    def section(self, kind: type[T]) -> T:
        """A task's own section, found by its class so that type checkers know it."""
        return next(getattr(self, name) for name, section in _TASK_SECTIONS.items() if section is kind)

    @property
    def given(self) -> frozenset[str]:
        """The keys that have been set, by anybody."""
        return frozenset(self.origins)

    def origin(self, key: str) -> Origin:
        return self.origins.get(key, "default")

    def replace(self, values: Mapping[str, Any], origin: Origin = "user") -> "Config":
        """A copy with `values`, by dotted key, converted and checked."""
        config = dataclasses.replace(self, origins={**self.origins, **dict.fromkeys(values, origin)})
        for key, raw in values.items():
            section, _, name = key.rpartition(".")
            change = {name: SETTINGS[key].convert(raw)}
            if section:
                change = {section: dataclasses.replace(getattr(config, section), **change)}
            config = dataclasses.replace(config, **change)
        return config

    def completed(self, values: Mapping[str, Any]) -> "Config":
        """A copy with values that follow from the data. A key that somebody had set keeps them as its origin."""
        config = self.replace(values, "data")
        return dataclasses.replace(config, origins={**config.origins, **self.origins})

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Config":
        """A copy with those of a task's `defaults` whose subject is still open. The log names them."""

        def closed_by(key: str) -> list[str]:
            subject = next((keys for keys in _SUBJECTS if _is_among(key, keys)), (key, _ALSO_CLOSED_BY.get(key, key)))
            related = [other for other in self.origins if _is_among(other, subject)]
            return [other for other in related if self[other] is not None]

        if taken := {key: value for key, value in defaults.items() if not closed_by(key)}:
            log_picked(taken)
        # A length in steps plainly replaces one in epochs. That a rate drops a schedule needs saying.
        dropped = [
            key for key in defaults if key not in {*taken, *self.origins, *_LENGTH_KEYS} and self[key] != defaults[key]
        ]
        if dropped:
            causes = dict.fromkeys(SETTINGS[other].name for key in dropped for other in closed_by(key))
            log_not_picked(list(causes), {key: (self[key], defaults[key]) for key in dropped})
        return self.replace(taken, "data")

    def saved_form(self) -> dict[str, Any]:
        """What `config.yaml` holds: all that its task uses, but not the mode, which belongs to one command."""
        saved: dict[str, Any] = {}
        for key in SETTINGS:
            section, _, name = key.rpartition(".")
            if section != "mode" and self.uses(key):
                (saved.setdefault(section, {}) if section else saved)[name] = plain(self[key])
        return saved

    @property
    def names_weights(self) -> bool:
        """Those in a run's saved settings do not count: they are what it started from, and not what it learnt."""
        keys = ["network.pretrained", "network.init_from"]
        keys += ["network.name"] if is_symbol_file(self.network.name or "") else []
        return any(self[key] and self.origin(key) != "saved run" for key in keys)

    @property
    def uses_weights_without_run(self) -> bool:
        """Whether --only-test, --predict or --export is for weights that were trained elsewhere."""
        return self.mode.uses_checkpoint and not self.mode.experiment_dir and self.names_weights

    @property
    def tests_without_run(self) -> bool:
        return self.mode.tests and self.uses_weights_without_run

    @property
    def task_name(self) -> str:
        """For people. A FILE.py:CLASS goes without its folder, which changes when the run copies it."""
        return Path(self.task).name if self.task and is_reference(self.task) else self.task or ""

    def uses(self, key: str) -> bool:
        """Whether a setting has any effect on this task. A user's own task has no spec, and may use any."""
        spec = find_spec(self.task, self.data.kind)
        return spec is None or spec.has_feature(SETTINGS[key].feature) or key in spec.features

    heeds = uses  # its name in the first release


@dataclass(frozen=True)
class Setting:
    key: str
    field: dataclasses.Field
    kind: Any

    @property
    def spec(self) -> Spec:
        return spec_of(self.field)

    @property
    def feature(self) -> str | None:
        return self.spec.feature or spec_of(Config.__dataclass_fields__[self.key.partition(".")[0]]).feature

    @property
    def name(self) -> str:
        """As the user would write it."""
        return f"--{self.spec.flag}" if self.spec.flag else self.key

    @property
    def title(self) -> str:
        return f"--{self.spec.flag} ({self.key})" if self.spec.flag else self.key

    def convert(self, value: Any) -> Any:
        return convert_field(self.field, self.kind, value, self.title)


SECTIONS: dict[str, type] = {
    name: kind
    for name, kind in field_types(Config).items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}

SETTINGS: dict[str, Setting] = {
    prefix + field.name: Setting(prefix + field.name, field, field_types(owner)[field.name])
    for prefix, owner in [("", Config), *((f"{name}.", section) for name, section in SECTIONS.items())]
    for field in dataclasses.fields(owner)
    if field.name in field_types(owner) and prefix + field.name not in SECTIONS
}
