"""The spec and settings of question answering."""

from dataclasses import dataclass

from networks.catalog import Architecture
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


@dataclass(frozen=True)
class ReadingSettings:
    """Question answering"""

    word_vectors: str | None = setting(
        None, "fixed vectors in GloVe's format", flag="word-vectors", metavar="FILE", is_path=True, may_change=True
    )
    max_vectors: int = setting(50_000, "keep the file's first N vectors, and those of the training words", least=0)
    max_words: int = setting(4000, "the commonest words, which get a learned embedding", least=0)
    word_length: int = setting(12, "characters read of each word", least=1, most=100, shapes_inputs=True)
    window: int = setting(0, "train on this many tokens around the answer; 0: all", flag="passage-window", least=0)
    max_answer_length: int = setting(15, "in tokens", least=1)


SPECS = [
    TaskSpec(
        name="question-answering",
        data_kind="questions",
        task_class="trainer.tasks.question_answering.task:QuestionAnswering",
        metrics={"f1": "max", "exact_match": "max", "accuracy": "max"},
        scoring_settings={"reading.window": ("loss",)},
        networks={
            "bidaf": Architecture("networks.models.bidaf:BiDAF", "bidirectional attention flow, for question answering")
        },
        sections={"reading": ReadingSettings},
    )
]
