"""`Config`, and the index of its settings by dotted key."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trainer.base.settings import Spec, convert_field, field_types, plain, setting, spec_of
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


@dataclass(frozen=True)
class Config:
    """Every setting of a run. Make one with `load_config`; `config["data.batch_size"]` reads by key."""

    mode: ModeSettings = setting(ModeSettings)
    task: str = setting("classification", "--list tasks names them", flag="task", metavar="NAME")
    seed: int = setting(0, "fixes all randomness", flag="seed", least=0, below=2**63)
    data: DataSettings = setting(DataSettings)
    network: NetworkSettings = setting(NetworkSettings)
    loss: LossSettings = setting(LossSettings)
    optimizer: OptimizerSettings = setting(OptimizerSettings)
    schedule: ScheduleSettings = setting(ScheduleSettings)
    update: UpdateSettings = setting(UpdateSettings)
    sparsity: SparsitySettings = setting(SparsitySettings)
    devices: DeviceSettings = setting(DeviceSettings)
    run: RunSettings = setting(RunSettings)
    output: OutputSettings = setting(OutputSettings)
    given: frozenset[str] = dataclasses.field(default=frozenset(), compare=False, repr=False)
    """The keys that somebody set, as opposed to those left for a task to choose."""

    def __getitem__(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        return getattr(getattr(self, section) if section else self, name)

    def replace(self, values: Mapping[str, Any]) -> "Config":
        """A copy with `values`, by dotted key, converted, checked and marked as given."""
        config = dataclasses.replace(self, given=self.given | values.keys())
        for key, raw in values.items():
            section, _, name = key.rpartition(".")
            change = {name: SETTINGS[key].convert(raw)}
            if section:
                change = {section: dataclasses.replace(getattr(config, section), **change)}
            config = dataclasses.replace(config, **change)
        return config

    def saved_form(self) -> dict[str, Any]:
        """What `config.yaml` holds: everything but the mode, which belongs to one command."""
        return {name: value for name, value in plain(self).items() if name != "mode"}


@dataclass(frozen=True)
class Setting:
    key: str
    field: dataclasses.Field
    kind: Any

    @property
    def spec(self) -> Spec:
        return spec_of(self.field)

    def convert(self, value: Any) -> Any:
        where = f"--{self.spec.flag} ({self.key})" if self.spec.flag else self.key
        return convert_field(self.field, self.kind, value, where)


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
