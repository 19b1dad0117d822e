"""The spec of image classification."""

from networks.catalog import IMAGE_CLASSIFIERS
from trainer.metrics.classification import CLASS_METRICS
from trainer.tasks.spec import TaskSpec

SPECS = [
    TaskSpec(
        name="classification",
        data_kind="images",
        task_class="trainer.tasks.classification.task:Classification",
        metrics=CLASS_METRICS,
        networks=IMAGE_CLASSIFIERS,
        features=(
            *("images", "classes", "class-balance", "fine-tuning", "loss", "label-smoothing", "several-outputs"),
            *("table.label", "table.decimal"),
        ),
        label_kind="classes",
        takes_objects=True,
    )
]
