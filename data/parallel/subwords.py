"""One SentencePiece vocabulary for both languages."""

import io
import math
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from trainer.base.errors import InputError
from trainer.base.imports import import_extra

PADDING, UNKNOWN, START, END = range(4)
_MOST_SENTENCES_TO_FIT = 1_000_000
_SENTENCES_AT_ONCE = 10_000


def fit_subwords(sentences: Sequence[str], size: int, character_coverage: float) -> bytes:
    """A byte-pair model of at most `size` pieces. The same sentences always give the same bytes."""
    sentencepiece, model = import_extra("sentencepiece", "translation"), io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences[:: math.ceil(len(sentences) / _MOST_SENTENCES_TO_FIT)]),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=character_coverage,
            normalization_rule_name="identity",  # the default would rewrite the translations' ½ and …
            pad_id=PADDING,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise InputError(
                f"The text's characters alone need {needed[1]} pieces: raise translation.vocabulary_size "
                f"from {size}, or lower translation.character_coverage."
            ) from error
        raise InputError(
            f"SentencePiece cannot learn from the training text: is it one sentence a line? ({str(error).strip()})"
        ) from error
    return model.getvalue()


class Tokens:
    """Sentences as piece numbers, each with its `END`, in one array."""

    def __init__(self, values: np.ndarray, lengths: np.ndarray) -> None:
        self.lengths, self._values, self._starts = lengths, values, np.cumsum(lengths) - lengths

    def padded(self, indices: np.ndarray, width: int) -> np.ndarray:
        rows = np.full((len(indices), width), PADDING, np.int32)
        is_real = np.arange(width) < self.lengths[indices, None]
        rows[is_real] = self._values[(self._starts[indices, None] + np.arange(width))[is_real]]
        return rows


class Subwords:
    def __init__(self, model: bytes) -> None:
        try:
            self._processor = import_extra("sentencepiece", "translation").SentencePieceProcessor()
            self._processor.load_from_serialized_proto(model)
        except RuntimeError as error:
            raise InputError(
                "The run's SentencePiece model, in fitted/, is damaged. "
                "Restore it, or remove it and --resume to fit it again."
            ) from error

    def __len__(self) -> int:
        return self._processor.vocab_size()

    def encode(self, sentences: Sequence[str]) -> Tokens:
        values, lengths = [np.empty(0, np.int32)], list[int]()
        for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
            part = list(sentences[first : first + _SENTENCES_AT_ONCE])
            pieces = self._processor.encode(part, add_eos=True, num_threads=1)
            values.append(np.fromiter(chain.from_iterable(pieces), np.int32))
            lengths += map(len, pieces)
        return Tokens(np.concatenate(values), np.array(lengths, np.int64))

    def decode(self, tokens: Sequence[int]) -> str:
        """`PADDING`, `START` and `END` leave no trace."""
        return " ".join(self._processor.decode(list(tokens)).split())
