"""The spec and settings of question answering."""

from dataclasses import dataclass

from networks.catalog import Architecture
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


@dataclass(frozen=True)
class ReadingSettings:
    """Question answering"""

    word_vectors: str | None = setting(
        None,
        "pretrained word vectors in GloVe's format, which are not trained further",
        flag="word-vectors",
        metavar="FILE",
        is_path=True,
        may_change=True,
    )
    max_vectors: int = setting(
        50_000, "keep the first N of --word-vectors, besides those of the training words", least=0
    )
    max_words: int = setting(4000, "how many of the commonest words get a learned embedding", least=0)
    word_length: int = setting(
        12, "how many characters of each word the network reads", least=1, most=100, shapes_inputs=True
    )
    window: int = setting(
        0,
        "train on this many tokens around the answer; 0: all; the task chooses 80, except for bAbI",
        flag="passage-window",
        least=0,
    )
    max_answer_length: int = setting(15, "the longest answer that can be predicted, in tokens", least=1)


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
