"""Bidirectional attention flow (Seo, Kembhavi, Farhadi and Hajishirzi, 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from networks.layers import LSTM
from trainer.base.arrays import to_device
from trainer.base.mx import Block, NDArray, mx
from trainer.base.settings import setting

nn = mx.gluon.nn
_UNKNOWN_WORD = 1
_SPELLINGS_STEP = 128  # oneDNN compiles and keeps a kernel for each shape
_NEVER = -1e30  # a score that softmax turns into exactly zero


@dataclass(frozen=True)
class BiDAF:
    words: int = setting(least=2)
    characters: int = setting(least=2)
    vectors: tuple[int, int] | None = setting(None, "the shape of the table of fixed word vectors", least=1)
    hidden: int = setting(32, "units of each LSTM, in each direction", least=1)
    word_size: int = setting(32, least=1)
    character_size: int = setting(8, least=1)
    filters: int = setting(32, least=1)
    filter_width: int = setting(5, least=1)
    highway_layers: int = setting(2, least=0)
    modelling_layers: int = setting(2, least=1)
    match_features: bool = setting(True, "tell each word whether the other text has it too")
    dropout: float = setting(0.2, least=0, below=1)

    def __call__(self, num_outputs: int) -> Block:
        """The outputs are always two: each token's score as the start of the answer, and as its end."""
        return _Reader(self)


class _Reader(nn.Block):  # type: ignore[name-defined]
    is_as_on_gpu = False
    """There every token is spelled out, as the host could find the distinct ones only by reading them back."""

    def __init__(self, settings: BiDAF) -> None:
        super().__init__()
        self._settings = settings
        self.words = nn.Embedding(settings.words, settings.word_size)
        self.spelling = CharacterCNN(settings)
        size = settings.word_size + settings.filters
        if settings.vectors:
            self.vectors = nn.Embedding(*settings.vectors)
            self.vectors.weight.grad_req = "null"
            size += settings.vectors[1]
        self.encoder = _Encoder(settings, size)
        self.pointer = _Pointer(settings)

    def forward(self, *inputs: NDArray) -> tuple[NDArray, NDArray]:
        """Takes words, characters and matches of the passages, and then of the questions. Word 0 is padding."""
        return self.pointer(*self._encode(*inputs[:3]), *self._encode(*inputs[3:]))

    def _encode(self, words: Any, characters: Any, matches: Any) -> tuple[Any, Any]:
        F = mx.sym if isinstance(words, mx.sym.Symbol) else mx.nd  # TensorBoard's graph is traced with symbols
        words = F.cast(words, "float32")
        learned = self.words(F.where(words < self._settings.words, words, F.ones_like(words) * _UNKNOWN_WORD))
        spelled = self._spelled(characters) if F is mx.nd else _by_token(F, self.spelling(_rows(characters)), words)
        parts = [learned, spelled, *([self.vectors(words)] if self._settings.vectors else [])]
        real = words > 0
        return self.encoder(parts, [matches] if self._settings.match_features else [], real), real

    def _spelled(self, characters: NDArray) -> NDArray:
        """The convolution is the dearest layer by token, so it sees each distinct spelling once."""
        rows, steps, length = characters.shape
        if self.is_as_on_gpu:
            short = max(self._settings.filter_width - length, 0)
            spellings = _rows(characters)
            if short:
                spellings = mx.nd.concat(
                    spellings, mx.nd.zeros((rows * steps, short), characters.context, characters.dtype)
                )
            return self.spelling(spellings).reshape(rows, steps, -1)
        spellings = characters.asnumpy().reshape(-1, length)
        _, firsts, which = np.unique(spellings.view(f"V{spellings[0].nbytes}"), return_index=True, return_inverse=True)
        padding = (0, -len(firsts) % _SPELLINGS_STEP), (0, max(self._settings.filter_width - length, 0))
        features = self.spelling(to_device(np.pad(spellings[firsts], padding), characters.context))
        return features.take(to_device(which.reshape(rows, steps).astype(np.int32), characters.context))


class CharacterCNN(nn.HybridBlock):  # type: ignore[name-defined]
    def __init__(self, settings: BiDAF) -> None:
        super().__init__()
        self.characters = nn.Embedding(settings.characters, settings.character_size)
        self.convolution = nn.Conv1D(settings.filters, settings.filter_width)

    def hybrid_forward(self, F: Any, spellings: Any) -> Any:
        return F.relu(F.max(self.convolution(F.transpose(self.characters(spellings), (0, 2, 1))), axis=2))


class _Encoder(nn.HybridBlock):  # type: ignore[name-defined]
    """Tokens in their context. Passages and questions share it."""

    def __init__(self, settings: BiDAF, size: int) -> None:
        super().__init__()
        self.highway = nn.HybridSequential()
        self.highway.add(*(Highway(size) for _ in range(settings.highway_layers)))
        self.context = BidirectionalLSTM(settings.hidden)
        self.dropout = nn.Dropout(settings.dropout)

    def hybrid_forward(self, F: Any, embeddings: list[Any], features: list[Any], real: Any) -> Any:
        tokens = self.highway(self.dropout(_joined(F, *embeddings)))
        return self.dropout(self.context(_joined(F, tokens, *features), real))


class _Pointer(nn.HybridBlock):  # type: ignore[name-defined]
    """From the encoded texts to each passage token's scores."""

    def __init__(self, settings: BiDAF) -> None:
        super().__init__()
        self.attention = AttentionFlow(2 * settings.hidden)
        self.modelling = nn.HybridSequential()
        self.modelling.add(*(BidirectionalLSTM(settings.hidden) for _ in range(settings.modelling_layers)))
        self.end_modelling = BidirectionalLSTM(settings.hidden)
        # Softmax ignores a bias that all tokens share.
        self.direct = nn.Dense(2, flatten=False, use_bias=False)
        self.start, self.end = (nn.Dense(1, flatten=False, use_bias=False) for _ in range(2))
        self.dropout = nn.Dropout(settings.dropout)

    def hybrid_forward(self, F: Any, passage: Any, in_passage: Any, question: Any, in_question: Any) -> Any:
        modelled = attended = self.attention(passage, question, in_passage, in_question)
        for layer in self.modelling:
            modelled = self.dropout(layer(modelled, in_passage))
        remodelled = self.dropout(self.end_modelling(modelled, in_passage))
        # The paper's w . [G; M], as two products, which spares joining them.
        start, end = F.split(self.direct(attended), 2, axis=2)
        return F.flatten(start + self.start(modelled)), F.flatten(end + self.end(remodelled))


class Highway(nn.HybridBlock):  # type: ignore[name-defined]
    def __init__(self, size: int) -> None:
        super().__init__()
        self.transform, self.gate = nn.Dense(size, flatten=False), nn.Dense(size, flatten=False)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x + F.Activation(self.gate(x), "sigmoid") * (F.relu(self.transform(x)) - x)


class BidirectionalLSTM(nn.HybridBlock):  # type: ignore[name-defined]
    """oneDNN ignores `use_sequence_length`, so its backward direction would read the padding first."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.forwards, self.backwards = LSTM(units, layout="TNC"), LSTM(units, layout="TNC")

    def hybrid_forward(self, F: Any, x: Any, real: Any) -> Any:
        lengths = F.sum(real, axis=1)

        def reverse(steps: Any) -> Any:
            return F.SequenceReverse(steps, lengths, use_sequence_length=True)

        x = F.transpose(x, (1, 0, 2))
        return F.transpose(_joined(F, self.forwards(x), reverse(self.backwards(reverse(x)))), (1, 0, 2))


class AttentionFlow(nn.HybridBlock):  # type: ignore[name-defined]
    """Each passage token `h` becomes [h, u, h * u, h * g]: `u` is what it attends to in the question, and `g` is
    the summary of the passage tokens that are most like some question token."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = self.params.get("weight", shape=(3, size))

    def hybrid_forward(
        self, F: Any, passage: Any, question: Any, in_passage: Any, in_question: Any, weight: Any
    ) -> Any:
        # w . [h, u, h * u] = h . (w1 + w3 * u) + w2 . u, which needs no array of every pair's features.
        of_passage, of_question, of_product = F.split(F.expand_dims(weight, 0), 3, axis=1)
        keys = F.broadcast_add(F.broadcast_mul(question, of_product), of_passage)
        bias = F.sum(F.broadcast_mul(question, of_question), axis=2) + (1 - in_question) * _NEVER
        similarity = F.broadcast_add(F.batch_dot(passage, keys, transpose_b=True), F.expand_dims(bias, 1))

        attended = F.batch_dot(F.softmax(similarity, axis=2), question)
        focus = F.softmax(F.max(similarity, axis=2) + (1 - in_passage) * _NEVER, axis=1)
        summary = F.batch_dot(F.expand_dims(focus, 1), passage)
        summary = F.batch_dot(F.expand_dims(in_passage, 2), summary)  # broadcasting has a slow gradient
        return _joined(F, passage, attended, passage * attended, passage * summary)


def _joined(F: Any, *parts: Any) -> Any:
    """Concatenate the features of sequences. MXNet's kernel for matrices is many times faster than that for 3 axes."""
    return _by_token(F, F.concat(*map(_rows, parts), dim=1), parts[0])


def _rows(sequences: Any) -> Any:
    return sequences.reshape((-3, 0))


def _by_token(F: Any, rows: Any, like: Any) -> Any:
    """Undo `_rows`, by the first two axes of `like`."""
    return F.reshape_like(rows, like, lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=2)
