"""The spec of multi-label classification of images."""

from networks.catalog import IMAGE_CLASSIFIERS
from trainer.metrics.multi_label import TAG_METRICS
from trainer.tasks.spec import TaskSpec

SPECS = [
    TaskSpec(
        name="multi-label",
        data_kind="images",
        task_class="trainer.tasks.multi_label.task:MultiLabel",
        metrics=TAG_METRICS,
        networks=IMAGE_CLASSIFIERS,
        features=(
            *("images", "classes", "tags", "fine-tuning", "loss", "several-outputs"),
            *("loss.label_smoothing", "loss.class_weights", "table.label"),
        ),
        label_kind="tags",
        takes_objects=True,
        recognises_objects="data.images.formats.user:holds_images",
    )
]
