"""The topics of --help. A new setting joins the topic of its section, and a new section is a topic of its own."""

from collections import Counter
from dataclasses import dataclass, field

from trainer.commands.help.entries import GENERAL_FLAGS, USE_GPU, Entry, entry_of
from trainer.config.schema import SECTIONS, SETTINGS, Setting
from trainer.tasks import SPECS

_TOPIC_OF_SECTION = {"": "settings", "mode": "modes", "records": "tfrecords", "table": "tables"}
_IMAGE_FEATURES = ("images", "annotations", "boxes")
_TITLES = {"settings": "Giving settings", "modes": "Modes", "images": "Images"}
_NOTES = {
    "settings": (
        "Each --config overrides the defaults, flags override those, and --set overrides flags. For a setting that "
        "you do not give, the trainer may choose a value that suits the data in place of the default, and the log "
        "says so. A flag may be written with underscores, as --batch_size. An on/off flag may stand alone or take "
        "True or False, and its --no- form turns it off, as in --no-shuffle."
    ),
    "modes": "With none of these, a run trains and then tests its best checkpoint.",
}


@dataclass(frozen=True)
class Topic:
    title: str
    note: str = ""
    entries: list[Entry] = field(default_factory=list)


def topics() -> dict[str, Topic]:
    """By name. Each setting is in exactly one."""
    found = {"settings": Topic(_TITLES["settings"], _NOTES["settings"], [*GENERAL_FLAGS])}
    for key, setting in SETTINGS.items():
        name = topic_of(setting)
        if name not in found:
            title = _TITLES.get(name) or (SECTIONS[key.partition(".")[0]].__doc__ or name).partition("\n")[0]
            found[name] = Topic(title, _NOTES.get(name, ""))
        found[name].entries.append(entry_of(setting))
    found["devices"].entries.append(USE_GPU)
    return found


def topic_of(setting: Setting) -> str:
    section = setting.key.rpartition(".")[0]
    return "images" if section == "data" and setting.feature in _IMAGE_FEATURES else topic_of_section(section)


def topic_of_section(section: str) -> str:
    """A section that holds all of one task's own settings goes by that task's name."""
    specs = Counter(spec.name for spec in SPECS)
    owners = [spec.name for spec in SPECS if list(spec.sections) == [section] and specs[spec.name] == 1]
    return owners[0] if len(owners) == 1 else _TOPIC_OF_SECTION.get(section, section.replace("_", "-"))


def task_topic(name: str) -> Topic | None:
    """For a task with no section of its own: the settings that it takes and some other tasks do not."""
    specs = [spec for spec in SPECS if spec.name == name]
    entries = [
        entry_of(setting)
        for key, setting in SETTINGS.items()
        if setting.feature and any(spec.has_feature(setting.feature) or key in spec.features for spec in specs)
    ]
    return Topic(f"Settings of {name}, besides those of every task", entries=entries) if specs else None
