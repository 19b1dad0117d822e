"""REINFORCE. A batch is a row of seeds, whose episodes are played with the weights of the moment."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from data.environments import Environments, Episode, Spaces, make_registered
from data.loader import Batch, BatchRequest, Loader
from data.randomness import sample_draws
from data.splits import SPLITS
from data.vectors import Vector, read_vectors
from trainer.base.arrays import on_host, to_device
from trainer.base.errors import BadInput, InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.base.seeding import generator
from trainer.base.user_code import is_reference
from trainer.config import Config
from trainer.metrics.sums import Sums
from trainer.tasks.policy_gradient.spec import PolicySettings
from trainer.tasks.predictions import ClassScores, Prediction, predict_in_batches
from trainer.tasks.standard import StandardTask, checked_output
from trainer.tasks.task import DataFacts, Exportable, Loss, Output

_SPACES = "spaces.json"
_SEED_RANGE = 2**29  # for each split: older environments take seeds of 32 bits
_HISTORY_DECAY = 0.7
_STEPS_BLOCK = 256  # oneDNN keeps a kernel for every shape that it meets, so steps are padded to a few sizes


class PolicyGradient(StandardTask):
    loss_shows_progress = False

    settings: PolicySettings

    def open(self, config: Config) -> Config:
        self.config, data, policy = config, config.data, config.section(PolicySettings)
        if not (data.source or data.train_dir):
            raise InputError("A policy needs an environment: give a gymnasium id or FILE.py:FUNC by --data.")
        own = "data.train_dir" if data.train_dir else "data.source"
        self._keys = {split: f"data.{split}_dir" if config[f"data.{split}_dir"] else own for split in SPLITS}
        if config.mode.tests and data.test_dir:  # the training environment need not be at hand
            self._keys = {"test": "data.test_dir"}
        self._environments = {key: self._open_environments(key) for key in dict.fromkeys(self._keys.values())}
        val_episodes = policy.val_episodes if data.val_fraction or data.val_dir else 0
        self._episodes = {"train": policy.episodes_per_epoch, "val": val_episodes, "test": policy.test_episodes}
        defaults: dict[str, Any] = {"network.name": "mlp", "data.batch_size": 8, "run.epochs": 8}
        defaults |= {"network.args": {"hidden": [64]}} if config.network.name in (None, "mlp") else {}
        self.config = config.with_defaults(defaults | {"optimizer.lr": 0.01, "schedule.name": "cosine"})
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.config, self.spaces = config, Spaces.from_json(self.fitted.get(_SPACES))

    def build_loaders(self) -> dict[str, Loader]:
        return {
            split: self.loader(split, count, functools.partial(self._seeds, split), shuffle=False)
            for split, count in self._episodes.items()
            if count and split in self._keys
        }

    def build_network(self) -> Block:
        return self.named_network(self.spaces.actions)

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        context, settings = batch["seeds"].context, self.settings
        explores = training or settings.evaluation == "sampled"
        episodes = self._play(network, context, on_host(batch, "seeds").tolist(), explores)
        history = state["history"].asnumpy() if state else np.zeros((len(episodes), 3))
        returns = [discounted(episode.rewards, settings.discount) for episode in episodes]
        advantages, history = normalised(returns, history)
        totals = np.array([(math.fsum(episode.rewards), len(episode.rewards)) for episode in episodes])
        return Output(
            {"loss": self._loss(network, context, episodes, advantages)},
            {"totals": to_device(totals, context)},
            {"history": to_device(history, context)},
        )

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        returns, steps = outputs["totals"].T
        sums: Sums = {"episodes": len(returns), "return": float(returns.sum()), "steps": int(steps.sum())}
        return sums if training else sums | {"returns": Counter(returns.tolist())}

    def metrics(self, sums: Sums) -> dict[str, float]:
        return {"return": sums["return"] / sums["episodes"], "episode_length": sums["steps"] / sums["episodes"]}

    def details(self, sums: Sums) -> dict[str, Any]:
        returns = np.sort(list(sums["returns"].elements()))
        return {
            "lowest_return": float(returns[0]),
            "highest_return": float(returns[-1]),
            "return_deviation": float(returns.std()),
        }

    def facts(self) -> DataFacts:
        return DataFacts(fingerprint={split: self.identity_of(key) for split, key in self._keys.items()})

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        spaces = self.spaces
        actions: Sequence[Any] = range(spaces.first_action, spaces.first_action + spaces.actions)

        def checked(item: Vector | BadInput) -> Vector | BadInput:
            if isinstance(item, Vector) and (fault := spaces.fault(item.values)):
                return BadInput(item.name, fault)
            return item

        def chosen(observations: list[Vector]) -> Iterator[Prediction]:
            features = spaces.features(np.stack([observation.values for observation in observations]))
            logits = self._logits(network, context, features).asnumpy()
            for observation, own in zip(observations, logits, strict=True):
                yield {"input": observation.name, "action": ClassScores(actions, own)}

        return predict_in_batches(map(checked, read_vectors(source, spaces.size)), self.config.data.batch_size, chosen)

    def exportable(self, network: Block) -> Exportable:
        shape = self.spaces.features(np.zeros((4, self.spaces.size), np.float32)).shape
        example = generator(self.config.seed, "export").standard_normal(shape, np.float32)
        rule = (
            "The observation as float32, in `shape`. With `discrete` entries of [position, first value, count]: "
            "its other numbers in order, then a one-hot vector for each entry."
        )
        about = asdict(self.spaces) | {"observations": rule, "action": "first_action + argmax(logits)"}
        return Exportable(network, {"observations": example}, ["logits"], about)

    def _open_environments(self, key: str) -> Environments:
        source, settings = self.config[key], self.settings
        if is_reference(source):
            make = functools.partial(self.load_code(key), **settings.args)
        else:
            make = functools.partial(make_registered, source, settings.args, settings.max_steps)
        environments = Environments(source, make, settings.max_steps)
        self.spaces = environments.spaces
        if self.fitted.get(_SPACES, self.spaces.to_json) != self.spaces.to_json():
            raise InputError(f"{source} has other observations or actions than the policy is trained on. Give another.")
        return environments

    def _seeds(self, split: str, request: BatchRequest) -> Batch:
        """Each split has a range of its own, so no episode that is scored was trained on."""
        draws = sample_draws(self.config.seed, "episodes", request.epoch, request.indices[request.rows], 1)[:, 0]
        return {"seeds": (draws * _SEED_RANGE).astype(np.int64) + SPLITS.index(split) * _SEED_RANGE}

    def _play(self, network: Block, context: Context, seeds: list[int], explores: bool) -> list[Episode]:
        environments = self._environments[self._keys[SPLITS[seeds[0] // _SEED_RANGE]]]
        randoms = [generator(seed, "actions") for seed in seeds]

        def choose(features: np.ndarray) -> np.ndarray:
            logits = self._logits(network, context, features).asnumpy()
            if explores:  # the largest logit after Gumbel noise is a draw from the softmax
                logits = logits + [random.gumbel(size=self.spaces.actions) for random in randoms]
            return logits.argmax(axis=1)

        with mx.autograd.pause():
            return environments.play(seeds, choose)

    def _loss(self, network: Block, context: Context, episodes: list[Episode], advantages: np.ndarray) -> Loss:
        steps = len(advantages)
        padded = np.arange(math.ceil(steps / _STEPS_BLOCK) * _STEPS_BLOCK) % steps
        observations = np.concatenate([episode.observations for episode in episodes])[padded]
        actions = np.concatenate([episode.actions for episode in episodes]).astype(np.int32)
        log_chances = mx.nd.log_softmax(self._logits(network, context, self.spaces.features(observations)))
        log_chances = log_chances.slice_axis(0, 0, steps)
        gains = mx.nd.pick(log_chances, to_device(actions, context)) * to_device(advantages.astype(np.float32), context)
        if bonus := self.settings.entropy_bonus:
            gains = gains - bonus * (log_chances.exp() * log_chances).sum(axis=1)
        return Loss(-gains, steps)

    def _logits(self, network: Block, context: Context, features: np.ndarray) -> NDArray:
        logits = network(to_device(features, context))
        return checked_output(logits, "observations, actions", (len(features), self.spaces.actions))


def discounted(rewards: Sequence[float], discount: float) -> np.ndarray:
    """For each step, its reward and all later ones, each `discount` times less than the one before."""
    return np.array(list(itertools.accumulate(reversed(rewards), lambda later, now: now + discount * later))[::-1])


def normalised(returns: Sequence[np.ndarray], history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All steps' returns, each less its row's mean and over its row's deviation; and the rows' new `history`.

    That holds the count, sum and sum of squares of a row's episodes so far, fading. The whole batch's statistics
    would tie rows together, so that towers changed the result; one episode's would rate every episode alike.
    """
    history = _HISTORY_DECAY * history + [(len(row), row.sum(), row @ row) for row in returns]
    means = history[:, 1] / history[:, 0]
    # The floor keeps the rounding errors of equal returns from being blown up into a signal.
    deviations = np.sqrt(np.maximum(history[:, 2] / history[:, 0] - means**2, 1e-12 * means**2 + 1e-30))
    advantages = [(row - mean) / deviation for row, mean, deviation in zip(returns, means, deviations, strict=True)]
    return np.concatenate(advantages), history
