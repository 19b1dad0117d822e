"""What a built-in task declares about itself, so that no shared file has to name it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from data.labels import LabelKind
from networks.catalog import Architecture
from trainer.metrics.directions import Directions


@dataclass(frozen=True)
class TaskSpec:
    name: str
    data_kind: str
    task_class: str
    """A `StandardTask`, as "module:Class". It is imported only when the task is chosen."""
    metrics: Directions
    """By default, the first of them picks the best checkpoint."""
    networks: Mapping[str, Architecture] = field(default_factory=dict)
    sections: Mapping[str, type] = field(default_factory=dict)
    """The task's own settings: by section name, a dataclass of `setting` fields."""
    features: tuple[str, ...] = ()
    """The groups of shared settings that it uses, such as "label-smoothing", or single keys. It refuses the rest."""
    losses: tuple[str, ...] = ()
    """Names that --loss takes for this task, besides the shared ones."""
    scoring_settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The settings that change what a metric measures, each with those metrics, or with () for all of them."""
    recognises: Callable[[str], str | None] = lambda source: None
    """Why a value of --data is this task's, such as "it has a folder of masks", or None if it is not.

    Such a claim goes ahead of what `data.recognition` finds. `data.files.survey` looks into folders and archives.
    """
    confirmed_by: tuple[str, ...] = ()
    """Settings that, with --task, show that the user means this kind of data even where another kind is likelier."""
    label_kind: LabelKind | None = None
    """For tasks that differ only in their labels. Unless --task names one of them, the training labels decide."""
    takes_objects: bool = False
    """Whether its data may come from Python, as `Trainer(data=...)`."""
    recognises_objects: str | None = None
    """As "module:function": whether such data, or a FILE.py:FUNC's, is for this task and not an earlier namesake."""

    def has_feature(self, feature: str | None) -> bool:
        return feature in (None, *self.features, *self.sections)
