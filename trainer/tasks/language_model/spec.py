"""The spec and settings of a language model."""

from dataclasses import dataclass
from typing import Literal

from networks.catalog import Architecture
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


@dataclass(frozen=True)
class TextSettings:
    """Language models"""

    unit: Literal["word", "character"] | None = setting(
        None, "what a token is (default: by the text)", flag="text-unit", metavar="word|character"
    )
    sequence_length: int = setting(
        35, "tokens in each row of a batch; the gradient reaches no further back", flag="sequence-length", least=1
    )
    min_count: int | None = setting(
        None, "tokens that occur less often than this become <unk> (default: by the text)", least=1
    )
    max_vocabulary: int = setting(50_000, "keep the most frequent tokens, up to this many", least=3)
    sum_over_time: bool = setting(
        False, "divide the training loss by the batch's rows and not its tokens, as TensorFlow's PTB recipes do"
    )
    sample_length: int = setting(100, "tokens to write after a prompt", flag="sample-length", least=1, may_change=True)
    temperature: float = setting(
        1.0,
        "how randomly --predict chooses each token; 0 always takes the likeliest",
        flag="temperature",
        least=0,
        may_change=True,
    )


SPECS = [
    TaskSpec(
        name="language-model",
        data_kind="text",
        task_class="trainer.tasks.language_model.task:LanguageModel",
        metrics={"perplexity": "min", "accuracy": "max"},
        scoring_settings={
            "text.unit": (),
            "text.min_count": (),
            "text.max_vocabulary": (),
        },
        networks={"lstm": Architecture("networks.models.language_model:StackedLSTM", "a stacked LSTM language model")},
        sections={"text": TextSettings},
        features=("label-smoothing",),
    )
]
