"""The specs of the three tasks on a table. Unless --task names one, the label column decides."""

from dataclasses import replace

from data.tables.options import TableOptions
from networks.catalog import MLP, Architecture
from trainer.metrics.classification import CLASS_METRICS
from trainer.metrics.multi_label import TAG_METRICS
from trainer.metrics.regression import VALUE_METRICS
from trainer.tasks.spec import TaskSpec

CLASSIFICATION = TaskSpec(
    name="classification",
    data_kind="table",
    task_class="trainer.tasks.tabular.task:Tabular",
    metrics=CLASS_METRICS,
    networks={
        "mlp": MLP,
        "forest": Architecture("networks.models.forest:ExtraTrees", "extremely randomised trees, for tables"),
        "char_rnn": Architecture("networks.models.char_rnn:CharRNN", "reads a table's text column by character"),
    },
    sections={"table": TableOptions},
    features=("classes", "class-balance", "loss", "label-smoothing", "several-outputs"),
    confirmed_by=("table.ignore", "table.kinds"),
    label_kind="classes",
    takes_objects=True,
)
REGRESSION = replace(
    CLASSIFICATION, name="regression", metrics=VALUE_METRICS, features=("loss", "several-outputs"), label_kind="amounts"
)
MULTI_LABEL = replace(
    CLASSIFICATION,
    name="multi-label",
    metrics=TAG_METRICS,
    features=("classes", "tags", "loss", "several-outputs", "loss.label_smoothing", "loss.class_weights"),
    label_kind="tags",
)

SPECS = [CLASSIFICATION, REGRESSION, MULTI_LABEL]
