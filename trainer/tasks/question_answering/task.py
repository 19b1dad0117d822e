"""Reading comprehension: the answer to a question is a span of its passage."""

import functools
import itertools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.loader import Batch, Loader
from data.questions.batches import QuestionBatches, shuffled_buckets, sorted_buckets
from data.questions.encoding import INPUTS, EncodedQuestions
from data.questions.formats import read_inputs
from data.questions.question_sets import QuestionData, open_questions
from data.questions.records import Question
from data.questions.vectors import read_vectors
from data.questions.vocabulary import PADDING, Vocabulary, count_tokens, word_of
from networks.structure import parameters
from trainer.base.arrays import to_device
from trainer.base.errors import BadInput, InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.config import Config
from trainer.metrics.exhibits import Samples
from trainer.metrics.sums import Sums
from trainer.tasks.predictions import Prediction, predict_in_batches
from trainer.tasks.question_answering.scores import best_span, score_answer
from trainer.tasks.question_answering.spec import ReadingSettings
from trainer.tasks.standard import StandardTask
from trainer.tasks.task import DataFacts, Exportable, Loss, Output

log = logging.getLogger(__name__)

_VOCABULARY = "vocabulary.json"
_VECTORS = "vectors.weight"
_SAMPLES = 8
_EXCERPT_MARGIN = 150  # characters on each side of a sample's answer


class QuestionAnswering(StandardTask):
    _vectors: Mapping[str, np.ndarray] | None = None

    settings: ReadingSettings

    def open(self, config: Config) -> Config:
        self.config = config
        self.data = self._open_data()
        trains = "train" in self.data.splits
        self.vocabulary = Vocabulary.from_bytes(self.fitted.get(_VOCABULARY, self._fit_vocabulary if trains else None))
        if self.settings.word_vectors and not self.vocabulary.vector_size:
            raise InputError("The run that this one continues has no word vectors. Leave out --word-vectors.")
        self.encoded = self._encode(list(itertools.chain(*self.data.splits.values())))
        if trains:
            config = config.with_defaults(self._defaults())
            self._warn_of_long_answers()
        arguments = {name: value for name, value in config.network.args.items() if name != "vectors"}
        self.config = config.completed({"network.args": arguments | self.vocabulary.sizes()})
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.config = config
        self.vocabulary = Vocabulary.from_bytes(self.fitted.get(_VOCABULARY))

    def build_loaders(self) -> dict[str, Loader]:
        ends = itertools.accumulate(map(len, self.data.splits.values()))
        return {
            split: self._loader(split, range(end - len(questions), end))
            for (split, questions), end in zip(self.data.splits.items(), ends, strict=True)
        }

    def build_network(self) -> Block:
        network = self.named_network(2)
        if self.vocabulary.vector_size and isinstance(network, mx.gluon.Block) and _VECTORS not in parameters(network):
            raise InputError("For --word-vectors the network needs an attribute `vectors`: nn.Embedding(*vectors).")
        return network

    def first_weights(self, network: Block) -> Mapping[str, np.ndarray]:
        if not (path := self.settings.word_vectors):
            return {}
        known = self.vocabulary
        vectors = self._vectors or read_vectors(Path(path).expanduser(), {*known.words, *known.vector_words})
        self._vectors = None
        if (size := len(next(iter(vectors.values())))) != known.vector_size:
            raise InputError(f"{path} has vectors of {size} numbers, and the run of {known.vector_size}. Give its own.")
        return {_VECTORS: known.table(vectors)}

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        log_probs = _log_probabilities(network, batch)
        loss = Loss(-log_probs.pick(batch["span"], axis=2).sum(axis=1), len(log_probs))
        return Output({"loss": loss}, {} if training else {"log_probabilities": log_probs})

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        if training:  # a score within a window says little
            return {}
        scores = []
        rows = zip(batch["index"], batch["offset"], batch["passage_words"], outputs["log_probabilities"], strict=True)
        for index, offset, words, log_probs in rows:
            first, last, _ = self._best_span(words, log_probs)
            question = self.encoded.questions[index]
            answer = question.passage[self.encoded.characters_of(index, offset + first, offset + last)]
            scores.append(score_answer(answer, [reference.text for reference in question.answers]))
        matches, f1 = np.sum(scores, axis=0).tolist()
        return {"questions": len(scores), "exact_match": matches, "f1": f1}

    def metrics(self, sums: Sums) -> dict[str, float]:
        """SQuAD's are percentages. bAbI's results are given as a share."""
        if "questions" not in sums:
            return {}
        percentages = {name: 100 * sums[name] / sums["questions"] for name in ("exact_match", "f1")}
        return percentages | ({"accuracy": sums["exact_match"] / sums["questions"]} if self.data.is_babi else {})

    def facts(self) -> DataFacts:
        return DataFacts(skipped_samples=self.data.skipped, fingerprint=self.data.fingerprint())

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        questions = self.data.splits[split]
        shown = questions[:: math.ceil(len(questions) / _SAMPLES)]
        rows = [
            {
                "passage": _excerpt(question.passage, record["start"], record["end"]),
                "question": question.text,
                "answer": record["answer"],
                "reference": " | ".join(dict.fromkeys(answer.text for answer in question.answers)),
            }
            for question, record in zip(shown, self._answer(network, context, shown), strict=True)
        ]
        return Samples(texts={"answers": rows})

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        answer = functools.partial(self._answer, network, context)
        return predict_in_batches(read_inputs(source), self.config.data.batch_size, answer)

    def exportable(self, network: Block) -> Exportable:
        raise InputError(
            "A question-answering run cannot be exported: splitting words, matching them and choosing the span "
            "happen outside its graph. Use --predict, or load_run."
        )

    def _open_data(self) -> QuestionData:
        settings = self.config.data
        if self.config.mode.tests and settings.test_dir:  # the training data need not be at hand
            return open_questions(test_dir=settings.test_dir)
        if not (settings.source or settings.train_dir):
            raise InputError("Question answering needs --data: SQuAD JSON, JSON Lines or bAbI files.")
        return open_questions(
            settings.source,
            settings.train_dir,
            settings.test_dir,
            settings.val_fraction,
            self.config.seed,
            settings.val_dir,
        )

    def _fit_vocabulary(self) -> bytes:
        settings, tokens = self.settings, count_tokens(self.data.splits["train"])
        if settings.word_vectors:
            words = set(map(word_of, tokens))
            self._vectors = read_vectors(Path(settings.word_vectors).expanduser(), words, settings.max_vectors)
            log.info("%d of the %d training words have a vector", len(words & self._vectors.keys()), len(words))
        return Vocabulary.fit(tokens, settings.max_words, self._vectors or {}).to_bytes()

    def _defaults(self) -> dict[str, Any]:
        questions_to_see = 40_000 if self.data.is_babi else 200_000
        defaults = {
            "network.name": "bidaf",
            "data.batch_size": 32,
            "run.epochs": min(max(round(questions_to_see / len(self.data.splits["train"])), 4), 30),
            "optimizer.name": "adadelta",
            "optimizer.lr": 1.0,
            "optimizer.args": {"epsilon": 1e-6},
            "optimizer.clip_global_norm": 5.0,
        }
        if not self.data.is_babi:  # whose answers depend on all that follows them
            defaults["reading.window"] = 80
        if not self.config.given & {"update.ema", "update.average_checkpoints"}:
            defaults |= {"update.ema": 0.998, "update.ema_warmup": True}
        return defaults

    def _warn_of_long_answers(self) -> None:
        limit, count = self.settings.max_answer_length, len(self.data.splits["train"])
        share = sum(last - first >= limit for first, last in map(self.encoded.answer_span, range(count))) / count
        if share > 0.1:
            log.warning(
                "%.0f%% of the training answers have over %d tokens, and no prediction will: "
                "raise the limit with --set reading.max_answer_length=N.",
                *(100 * share, limit),
            )

    def _loader(self, split: str, members: range) -> Loader:
        settings, seed = self.config.data, self.config.seed
        batches = QuestionBatches(self.encoded, members, self.settings.window if split == "train" else 0, seed)
        if split != "train":
            buckets = sorted_buckets(batches.lengths(), settings.batch_size)
            return self.loader(split, len(members), batches, plan=lambda epoch: buckets)
        plan = functools.partial(shuffled_buckets, batches.lengths(), settings.batch_size, settings.drop_last, seed)
        return self.loader(split, len(members), batches, plan=plan if settings.shuffle else None)

    def _encode(self, questions: Sequence[Question]) -> EncodedQuestions:
        return EncodedQuestions(questions, self.vocabulary, self.settings.word_length)

    def _best_span(self, words: np.ndarray, log_probs: np.ndarray) -> tuple[int, int, float]:
        starts, ends = log_probs[:, words != PADDING]
        return best_span(starts, ends, self.settings.max_answer_length)

    def _answer(self, network: Block, context: Context, questions: Sequence[Question]) -> list[Prediction]:
        encoded, records = self._encode(questions), {}
        for indices in sorted_buckets(encoded.lengths, self.config.data.batch_size):
            batch = encoded.inputs(indices.tolist())
            log_probs = _log_probabilities(network, {name: to_device(rows, context) for name, rows in batch.items()})
            for index, words, row in zip(indices, batch["passage_words"], log_probs.asnumpy(), strict=True):
                first, last, probability = self._best_span(words, row)
                question, where = questions[index], encoded.characters_of(index, first, last)
                records[index] = {
                    "input": question.name,
                    "question": question.text,
                    "answer": question.passage[where],
                    "start": where.start,
                    "end": where.stop,
                    "probability": probability,
                }
        return [records[index] for index in range(len(questions))]


def _log_probabilities(network: Block, batch: NDArrays) -> NDArray:
    """The log-probability that each token starts the answer, and ends it: (rows, 2, tokens). Padding gets none."""
    outputs, words = network(*(batch[name] for name in INPUTS)), batch["passage_words"]
    parts = outputs if isinstance(outputs, list | tuple) else [outputs]
    if (shapes := [getattr(part, "shape", None) for part in parts]) != [words.shape] * 2:
        raise InputError(
            f"The network must return start and end scores, each of (questions, tokens) = {words.shape}, not {shapes}."
        )
    scores = mx.nd.stack(*parts, axis=1)
    real = mx.nd.stack(*[words != PADDING] * 2, axis=1)
    return mx.nd.log_softmax(mx.nd.where(real, scores, mx.nd.full(scores.shape, -1e30, scores.context)), axis=2)


def _excerpt(passage: str, start: int, end: int) -> str:
    start, end = max(start - _EXCERPT_MARGIN, 0), end + _EXCERPT_MARGIN
    return f"{'…' * (start > 0)}{passage[start:end]}{'…' * (end < len(passage))}"
