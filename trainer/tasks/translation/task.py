"""Translation between the two languages of line-aligned files."""

import functools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data.loader import Batch, Loader
from data.parallel.batches import EncodedPairs, LengthPlan, PairBatches, encode_pairs, references_of
from data.parallel.corpora import open_corpora, open_test_corpus, with_validation
from data.parallel.corpus import Corpus
from data.parallel.discovery import Languages
from data.parallel.subwords import PADDING, START, Subwords, fit_subwords
from trainer.base.arrays import on_host, to_device
from trainer.base.errors import BadInput, InputError
from trainer.base.mx import Block, Context, NDArrays
from trainer.config import Config
from trainer.metrics.exhibits import Samples
from trainer.metrics.sums import Sums
from trainer.tasks.common.softmax_loss import softmax_loss
from trainer.tasks.predictions import Prediction
from trainer.tasks.standard import StandardTask, checked_output
from trainer.tasks.task import DataFacts, Exportable, Output
from trainer.tasks.translation.bleu import Bleu
from trainer.tasks.translation.defaults import training_defaults, vocabulary_defaults
from trainer.tasks.translation.spec import TranslationSettings
from trainer.tasks.translation.translator import Translator

log = logging.getLogger(__name__)

SUBWORDS_FILE = "sentencepiece.model"
_SAMPLES = 8


class Translation(StandardTask):
    settings: TranslationSettings

    def open(self, config: Config) -> Config:
        _check_settings(config)
        self.config = config
        self.best_metric = "bleu" if self.settings.val_beam_size else "loss"
        self.corpora = self._open_corpora()
        self.subwords = Subwords(self.fitted.get(SUBWORDS_FILE, None if config.mode.tests else self._fit_subwords))
        self.pairs: dict[str, EncodedPairs] = {
            split: encode_pairs(corpus, self.subwords, split, self.settings.max_length)
            for split, corpus in self.corpora.items()
        }
        if train := self.pairs.get("train"):
            defaults = training_defaults(self.config, len(train), int(train.lengths[1].sum()))
            self.config = self.config.with_defaults(defaults)
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.config, self.subwords = config, Subwords(self.fitted.get(SUBWORDS_FILE))

    def build_loaders(self) -> dict[str, Loader]:
        data, settings, loaders = self.config.data, self.settings, {}
        for split, pairs in self.pairs.items():
            seed = self.config.seed if split == "train" and data.shuffle else None
            plan = LengthPlan(pairs.lengths, settings.batch_tokens, data.batch_size, settings.bucket_width, seed)
            loaders[split] = self.loader(split, len(pairs), PairBatches(pairs, self._beam_size(split)), plan=plan)
        return loaders

    def build_network(self) -> Block:
        return self.named_network(len(self.subwords))

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        source, target = batch["source"], on_host(batch, "target")
        so_far = np.where(target == PADDING, PADDING, np.insert(target[:, :-1], 0, START, axis=1))
        logits = network(source, to_device(so_far, source.context))
        checked_output(logits, "sentences, time, pieces", (*target.shape, len(self.subwords)))
        real = target != PADDING
        losses = {"loss": softmax_loss(self.config, logits, batch["target"], real, int(real.sum()), training).loss}
        if training or not (beam_size := int(on_host(batch, "beam_size")[0])):
            return Output(losses)
        found = [best.tokens for best in Translator(network, self.subwords, self.config, beam_size).batch(source)]
        width = max(map(len, found)) + 1
        padded = np.array([row + [PADDING] * (width - len(row)) for row in found], np.int32)
        return Output(losses, {"translation": to_device(padded, source.context)})

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        if "translation" not in outputs:
            return {}
        return self._bleu.sums(list(map(self.subwords.decode, outputs["translation"].tolist())), references_of(batch))

    def metrics(self, sums: Sums) -> dict[str, float]:
        return self._bleu.metrics(sums)

    def details(self, sums: Sums) -> dict[str, Any]:
        return self._bleu.details(sums)

    def facts(self) -> DataFacts:
        skipped = sum(len(self.corpora[split]) - len(pairs) for split, pairs in self.pairs.items())
        return DataFacts([], skipped, {split: corpus.fingerprint() for split, corpus in self.corpora.items()})

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        corpus = self.corpora[split]
        shown = corpus.subset(range(0, len(corpus), max(len(corpus) // _SAMPLES, 1))[:_SAMPLES])
        translator = Translator(network, self.subwords, self.config, self._beam_size(split) or 1)
        rows = [
            {"source": source, "translation": found.text, "reference": reference}
            for (source, reference), found in zip(shown, translator.sentences(shown.sources, context), strict=True)
        ]
        return Samples(texts={"translations": rows})

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        return Translator(network, self.subwords, self.config, self.settings.beam_size).predict(source, context)

    def exportable(self, network: Block) -> Exportable:
        raise InputError(
            "A translation run cannot be exported: beam search is a loop around the network, not one graph. "
            "Translate with --predict, or from Python with load_run."
        )

    def _open_corpora(self) -> dict[str, Corpus]:
        """Read the splits, and fill in the languages and the other settings that the vocabulary depends on."""
        config, data, settings = self.config, self.config.data, self.settings
        source, target = settings.source_language, settings.target_language
        if config.mode.tests and data.test_dir and source and target:  # the training data need not be at hand
            return {"test": open_test_corpus(data.test_dir, Languages(source, target), settings.lowercase)}
        corpora, found = open_corpora(
            data.source, data.train_dir, data.test_dir, (source, target), settings.lowercase, data.val_dir
        )
        defaults = {"translation.source_language": found.source, "translation.target_language": found.target}
        self.config = config.with_defaults(defaults | vocabulary_defaults(config, corpora))
        return with_validation(corpora, self.config.data.val_fraction, config.seed)

    def _fit_subwords(self) -> bytes:
        train, settings = self.corpora["train"], self.settings
        return fit_subwords(train.sources + train.targets, settings.vocabulary_size, settings.character_coverage)

    def _beam_size(self, split: str) -> int:
        settings = self.settings
        return settings.beam_size if split == "test" or self.config.mode.tests else settings.val_beam_size

    @functools.cached_property
    def _bleu(self) -> Bleu:
        return Bleu(self.settings.bleu_tokenizer, self.settings.lowercase)


def _check_settings(config: Config) -> None:
    if config.data.drop_last:
        raise InputError("Batches of sentences are filled by --batch-tokens, and none is last: leave out --drop-last.")
    if config.run.best_metric == "bleu" and not config.section(TranslationSettings).val_beam_size:
        raise InputError(
            "--best-metric bleu needs translations of the validation text: raise translation.val_beam_size."
        )
