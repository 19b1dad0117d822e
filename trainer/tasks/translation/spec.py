"""The spec and settings of translation."""

from dataclasses import dataclass
from typing import Literal

from networks.catalog import Architecture
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


@dataclass(frozen=True)
class TranslationSettings:
    """Translation"""

    source_language: str | None = setting(
        None,
        "the language to translate from, as the files or columns name it",
        flag="source-language",
        metavar="en",
        check=str.lower,
    )
    target_language: str | None = setting(
        None, "the language to translate into", flag="target-language", metavar="de", check=str.lower
    )
    lowercase: bool = setting(False, "turn all text into lower case, so that BLEU ignores case", shapes_inputs=True)
    vocabulary_size: int = setting(
        4000,
        "the most subword tokens in the vocabulary, which both languages share (default: by the data)",
        least=8,
        most=1_000_000,
    )
    character_coverage: float = setting(
        1.0, "the share of the text whose characters the vocabulary must cover", least=0.98, most=1
    )
    batch_tokens: int = setting(
        2048,
        "the most source tokens, and target tokens, in a batch, with padding (default: by the data)",
        flag="batch-tokens",
        least=1,
    )
    bucket_width: int = setting(1, "when batching by length, lengths within this many tokens count as equal", least=1)
    max_length: int = setting(
        128, "leave out training pairs in which a sentence has more tokens than this", least=2, most=1024
    )
    beam_size: int = setting(
        5,
        "the width of the beam search in testing and predicting; 1: greedy",
        flag="beam-size",
        least=1,
        most=100,
        may_change=True,
    )
    val_beam_size: int = setting(
        1, "the width of the beam search in validation; 0: compute only the loss", least=0, most=100
    )
    length_penalty: float = setting(
        1.0,
        "rank translations by their log-probability, divided by their length to this power",
        least=0,
        most=5,
        may_change=True,
    )
    bleu_tokenizer: Literal["13a", "intl", "zh", "char", "none"] = setting("13a", "sacreBLEU's tokenizer")


SPECS = [
    TaskSpec(
        name="translation",
        data_kind="parallel-text",
        task_class="trainer.tasks.translation.task:Translation",
        metrics={"bleu": "max"},
        scoring_settings={
            "translation.lowercase": (),
            "translation.bleu_tokenizer": ("bleu",),
            "translation.vocabulary_size": ("loss", "perplexity"),
            "translation.character_coverage": ("loss", "perplexity"),
        },
        networks={
            "transformer": Architecture(
                "networks.models.transformer:Transformer", "an encoder and decoder, for translation"
            )
        },
        sections={"translation": TranslationSettings},
        features=("label-smoothing",),
    )
]
