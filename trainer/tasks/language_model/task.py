"""A language model by word or character, trained by truncated back-propagation through time."""

import functools
import itertools
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.files.lines import files_of, input_lines
from data.loader import Batch, Loader
from data.text.corpus import Text, Unit, Vocabulary, Windows, tokenize
from data.text.discovery import describe, find_corpus, find_split, read_corpus
from trainer.base.arrays import on_host
from trainer.base.errors import BadInput, InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.base.seeding import generator
from trainer.config import Config
from trainer.metrics.exhibits import Samples
from trainer.metrics.sums import Sums
from trainer.tasks.common.softmax_loss import softmax_loss
from trainer.tasks.language_model.sampling import continue_prompts, first_state, run_model
from trainer.tasks.language_model.spec import TextSettings
from trainer.tasks.predictions import Prediction, predict_in_batches
from trainer.tasks.standard import StandardTask, checked_output
from trainer.tasks.task import DataFacts, Exportable, Output

log = logging.getLogger(__name__)

_VOCABULARY = "vocabulary.json"
_LOG_LOSS = "surprise"  # stored checkpoints hold the sum under this name
_USES_PER_WORD = 20  # on average; with fewer, a text is too short or too varied to be learned by word
_TOKENS_TO_SEE = 5_000_000
_SAMPLE_PROMPTS = 4
_PROMPT_TOKENS = {"word": 5, "character": 20}


class LanguageModel(StandardTask):
    settings: TextSettings

    def open(self, config: Config) -> Config:
        self.config, data = config, config.data
        only_tests = config.mode.tests and data.test_dir  # the training text need not be at hand
        files = (
            {"test": find_split(data.test_dir or "", "test")}
            if only_tests
            else find_corpus(data.source, data.train_dir, data.test_dir, data.val_dir)
        )
        log.info("Reading %s", describe(files))
        read = functools.cache(lambda unit: read_corpus(files, unit, data.val_fraction))
        self._load_vocabulary(None if only_tests else lambda: self._fit_vocabulary(read).to_json())
        texts = read(self.vocabulary.unit)
        self.ids = {split: self.vocabulary.encode_text(text) for split, text in texts.items()}
        self._fingerprint = {split: text.fingerprint() for split, text in texts.items()}
        unknown = (f"{np.mean(ids == self.vocabulary.unknown):.1%} of {split}" for split, ids in self.ids.items())
        log.info("The vocabulary has %d tokens. <unk> stands for %s", len(self.vocabulary), ", ".join(unknown))
        if not only_tests:
            self.config = config.with_defaults(self._defaults())
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.config = config
        self._load_vocabulary(None)

    def build_loaders(self) -> dict[str, Loader]:
        loaders, data = {}, self.config.data
        for split, ids in self.ids.items():
            windows = Windows(ids, self.vocabulary.line_end, data.batch_size, self.settings.sequence_length)
            count = windows.whole_count if split == "train" and data.drop_last else windows.count
            loaders[split] = self.loader(split, count * windows.rows, windows, batch_size=windows.rows, shuffle=False)
        return loaders

    def build_network(self) -> Block:
        return self.named_network(len(self.vocabulary))

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        tokens, targets, real = batch["tokens"], batch["targets"], on_host(batch, "real")
        before = [state[name] for name in _state_names(state)] or first_state(network, len(tokens), tokens.context)
        logits, after = run_model(network, tokens, before)
        checked_output(logits, "batch, time, vocabulary", (*tokens.shape, len(self.vocabulary)))
        weight = len(tokens) if training and self.settings.sum_over_time else np.count_nonzero(real)
        scored = softmax_loss(self.config, logits, targets, real, weight, training)
        return Output({"loss": scored.loss}, scored.by_row(), dict(zip(_state_names(after), after, strict=True)))

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        real = batch["real"] > 0
        losses = outputs["unsmoothed"][real]
        correct = (outputs["likeliest"] == batch["targets"])[real] & ~np.isnan(losses)
        return {"tokens": len(losses), _LOG_LOSS: float(losses.sum(dtype=float)), "correct": int(correct.sum())}

    def metrics(self, sums: Sums) -> dict[str, float]:
        with np.errstate(over="ignore"):
            perplexity = float(np.exp(sums[_LOG_LOSS] / sums["tokens"]))
        return {"perplexity": perplexity, "accuracy": sums["correct"] / sums["tokens"]}

    def details(self, sums: Sums) -> dict[str, Any]:
        return {"tokens": sums["tokens"], "bits_per_token": sums[_LOG_LOSS] / sums["tokens"] / math.log(2)}

    def facts(self) -> DataFacts:
        return DataFacts(fingerprint=self._fingerprint, samples={split: len(ids) for split, ids in self.ids.items()})

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        ids, vocabulary = self.ids[split], self.vocabulary
        line_starts = np.insert(np.flatnonzero(ids[:-1] == vocabulary.line_end) + 1, 0, 0)
        starts = np.unique(line_starts[np.arange(_SAMPLE_PROMPTS) * len(line_starts) // _SAMPLE_PROMPTS])
        prompts = [ids[start : start + _PROMPT_TOKENS[vocabulary.unit]] for start in starts]
        texts = self._continue_prompts(network, context, prompts, itertools.count())
        rows = [{"prompt": vocabulary.decode(ids), "text": text} for ids, text in zip(prompts, texts, strict=True)]
        return Samples(texts={"Sampled text": rows})

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        numbers = itertools.count()

        def continued(prompts: list[str]) -> Iterator[Prediction]:
            ids = [self.vocabulary.encode(tokenize(prompt, self.vocabulary.unit)) for prompt in prompts]
            texts = self._continue_prompts(network, context, ids, numbers)
            return ({"input": prompt, "text": text} for prompt, text in zip(prompts, texts, strict=True))

        return predict_in_batches(_prompts(source), self.config.data.batch_size, continued)

    def exportable(self, network: Block) -> Exportable:
        vocabulary, state = self.vocabulary, first_state(network, 2, mx.cpu())
        names, random = _state_names(state), generator(self.config.seed, "export")
        inputs: dict[str, np.ndarray] = {"tokens": random.integers(len(vocabulary), size=(2, 5), dtype=np.int32)}
        # Not zeros, which would hide an export that ignores its state.
        inputs |= {
            name: random.uniform(-0.5, 0.5, part.shape).astype(part.dtype)
            for name, part in zip(names, state, strict=True)
        }
        outputs = ["logits", *(f"next_{name}" for name in names)]
        about = {
            "unit": vocabulary.unit,
            "tokenization": "NFC; " + ("words between white space" if vocabulary.unit == "word" else "code points"),
            "vocabulary": vocabulary.tokens,
            "line_end_id": vocabulary.line_end,
            "unknown_id": vocabulary.unknown,
            "first_token_id": vocabulary.line_end,
            "first_state": {name: part[0].asnumpy().tolist() for name, part in zip(names, state, strict=True)},
        }
        free_axes = {name: {0: "batch"} for name in [*inputs, *outputs]}
        free_axes["tokens"] = free_axes["logits"] = {0: "batch", 1: "time"}
        return Exportable(network, inputs, outputs, about, free_axes)

    def _fit_vocabulary(self, read: Callable[[Unit], Mapping[str, Text]]) -> Vocabulary:
        settings = self.settings
        if not (unit := settings.unit):
            words = read("word")["train"]
            unit = "word" if len(words) >= _USES_PER_WORD * len(words.counts()) else "character"
        vocabulary = Vocabulary.fit(read(unit)["train"], unit, settings.min_count, settings.max_vocabulary)
        if len(vocabulary) == 2:
            raise InputError(
                f"No {unit} of the training text is frequent enough for the vocabulary. "
                "Give more text, --set text.min_count=1 or --text-unit character."
            )
        return vocabulary

    def _load_vocabulary(self, fit: Callable[[], bytes] | None) -> None:
        self.vocabulary = Vocabulary.from_json(self.fitted.get(_VOCABULARY, fit))
        if self.settings.unit not in (None, unit := self.vocabulary.unit):
            raise InputError(f"These weights go with a vocabulary of {unit}s: leave out --text-unit.")

    def _defaults(self) -> dict[str, Any]:
        defaults: dict[str, Any] = {"text.unit": self.vocabulary.unit, "network.name": "lstm"}
        if self.config.network.name in (None, "lstm"):
            defaults["network.args"] = (
                {"dropout": 0.3} if self.vocabulary.unit == "word" else {"units": 256, "layers": 1}
            )
        return defaults | {
            "data.batch_size": 32,
            "run.epochs": min(max(math.ceil(_TOKENS_TO_SEE / len(self.ids["train"])), 2), 30),
            "optimizer.lr": 0.005,
            "schedule.name": "cosine",
            "optimizer.clip_global_norm": 5,
        }

    def _continue_prompts(
        self, network: Block, context: Context, prompts: Sequence[np.ndarray], numbers: Iterator[int]
    ) -> list[str]:
        """A prompt starts a line. Its number decides what is drawn after it, so that the batch size does not."""
        randoms = [generator(self.config.seed, "text", next(numbers)) for _ in prompts]
        started = [np.insert(prompt, 0, self.vocabulary.line_end) for prompt in prompts]
        return [
            self.vocabulary.decode(ids) for ids in continue_prompts(network, context, started, randoms, self.settings)
        ]


def _state_names(state: Sequence[NDArray] | NDArrays) -> list[str]:
    return [f"state_{index}" for index in range(len(state))]


def _prompts(source: Path | Any) -> Iterator[str | BadInput]:
    if isinstance(source, Path):
        return itertools.chain.from_iterable(map(input_lines, files_of(source)))
    if isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable):
        raise InputError(f"Give a file or a list of prompts, not {source!r:.60}.")
    return (item if isinstance(item, str) else BadInput(f"{item!r:.60}", "it is not text") for item in source)
