"""What a run says about reading its images."""

from dataclasses import dataclass, field

from data.labels import LabelKind
from data.tfrecords.settings import RecordSettings


@dataclass(frozen=True)
class ReadOptions:
    needs_labels: bool = True
    """If not, any labels are dropped, and there are no classes."""
    label_columns: tuple[str, ...] = ()
    """The headings of a list's labels. By default they are found."""
    label_kind: LabelKind | None = None
    """What the labels are, whatever they look like. By default the training labels show it."""
    names: tuple[str, ...] = ()
    """Those of the classes or targets, once they are known."""
    tag_separator: str | None = None
    decimal_mark: str | None = None
    as_first_release: bool = False
    """Whether to flatten deep images to 8 bits, and not to look inside a Gluon data set's wrappers."""
    takes_several_inputs: bool = False
    """Whether a user's samples may be (x1, x2, ..., label)."""
    records: RecordSettings = field(default_factory=RecordSettings)
