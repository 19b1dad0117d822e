"""The spec of regression on images."""

from networks.catalog import IMAGE_CLASSIFIERS
from trainer.metrics.regression import VALUE_METRICS
from trainer.tasks.spec import TaskSpec

SPECS = [
    TaskSpec(
        name="regression",
        data_kind="images",
        task_class="trainer.tasks.regression.task:Regression",
        metrics=VALUE_METRICS,
        networks=IMAGE_CLASSIFIERS,
        features=("images", "fine-tuning", "loss", "several-outputs", "table.label", "table.decimal"),
        label_kind="amounts",
        takes_objects=True,
        recognises_objects="data.images.formats.user:holds_images",
    )
]
