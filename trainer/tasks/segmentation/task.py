"""Semantic segmentation."""

import functools
import heapq
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data.annotated.splits import Annotated
from data.images import Augmentation, ImageSet, Prepared
from data.images.placement import Placement
from data.loader import Batch
from data.masks import VOID, Coding, Mask, MaskOptions, read_masks
from data.masks.class_lists import ClassList, read_class_file
from data.masks.decoding import unpacked
from networks.heads import head_names
from networks.models.segmenters import fit_to_size
from networks.pixel_losses import pixel_loss, pixel_losses_on_device
from networks.structure import main_output, parameters
from trainer.base.arrays import on_host, to_device
from trainer.base.errors import InputError, unknown_name
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.base.user_code import is_reference
from trainer.config import Config
from trainer.metrics.exhibits import Colour, Picture, Samples, Scenes
from trainer.metrics.sums import Sums
from trainer.tasks.common.annotated import SCENES_SHOWN, AnnotatedTask, class_colour, side_by_side
from trainer.tasks.common.class_balance import class_weights
from trainer.tasks.common.sample_losses import SampleLoss, users_loss
from trainer.tasks.predictions import File, Prediction
from trainer.tasks.segmentation.defaults import frame_for, training_defaults
from trainer.tasks.segmentation.outputs import (
    FramedLogits,
    checked_heads,
    in_frame,
    palette_png,
    restored_mask,
)
from trainer.tasks.segmentation.scores import class_details, confusion_of, mean_iou
from trainer.tasks.segmentation.spec import AUX_WEIGHT, GLUONCV, LOSSES, UNETS, SegmentationSettings
from trainer.tasks.task import Exportable, Loss, Output
from trainer.weights.backbones import whole_or_backbone_weights

_CODING_FILE = "masks.json"
_TINT = 0.6


class Segmentation(AnnotatedTask[Mask]):
    settings: SegmentationSettings
    coding: Coding
    _class_file: ClassList | None = None

    # Data

    def known_names(self) -> Sequence[str] | None:
        if not isinstance(file := self.config.data.classes, str):
            return file
        self._class_file = read_class_file(Path(file).expanduser())
        return self._class_file.names

    def read(
        self, source: Any, places: dict[str, Any], classes: Sequence[str] | None
    ) -> tuple[dict[str, Annotated[Mask]], list[str]]:
        def coding_of_run(fit: Callable[[], Coding]) -> Coding:
            return Coding.decode(self.fitted_to_data(_CODING_FILE, lambda: fit().encode(), source is not None))

        listed = self._class_file or (ClassList(list(classes)) if classes else None)
        options = MaskOptions(
            listed, self.settings.values, self.settings.void, self.config.data.annotated_as, self.config.records
        )
        found, self.coding = read_masks(source, places, options, coding_of_run)
        if listed and _shared(listed.names, self.coding.classes) != _shared(self.coding.classes, listed.names):
            raise InputError("--classes has the run's classes in another order, which cannot change. Leave it out.")
        return found, self.coding.classes

    def open_without_data(self, config: Config) -> None:
        super().open_without_data(config)
        self.coding = Coding.decode(self.fitted.get(_CODING_FILE))

    def files_without_run(self, classes: list[str]) -> dict[str, bytes]:
        return {_CODING_FILE: Coding("number", classes, list(range(len(classes))), []).encode()}

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        return self.input_defaults(images, frame_for(self.config, images)) | training_defaults(self.config, images)

    def augmentation(self, split: str) -> Augmentation:
        return replace(super().augmentation(split), crop_size=self.settings.crop_size if split == "train" else ())

    def targets(self, split: str, number: int, placement: Placement) -> Batch:
        return {"masks": placement.move_mask(self.data.annotations[number].read(), VOID)}

    # The network

    def build_network(self) -> Block:
        network, frame = self.named_network(len(self.classes)), self.preprocessing.shape[1:]
        if (name := self.config.network.name) in GLUONCV:
            if self.settings.crop_size not in ((), frame):
                raise InputError(f"{name} is built for one size. Leave out --crop-size, and give --image-size.")
            if any(side % 8 for side in frame):
                raise InputError(f"{name} needs an --image-size whose sides are multiples of 8.")
            fit_to_size(network, frame)
        return network

    def backbone_parameters(self, network: Block) -> Collection[str]:
        if self._classifier:
            return _resnet_names(network)
        return parameters(network).keys() - head_names(network, self._logits_count(network))

    def first_weights(self, network: Block) -> Mapping[str, np.ndarray]:
        if not self.config.network.pretrained:
            return {}
        return whole_or_backbone_weights(network, self.config, self._classifier, _resnet_names(network), {})

    @property
    def _classifier(self) -> str | None:
        segmenter = (UNETS | GLUONCV).get(self.config.network.name or "")
        return segmenter.classifier if segmenter else None

    def _logits_count(self, network: Block) -> int:
        context = next(iter(parameters(network).values())).list_ctx()[0]
        return main_output(network(mx.nd.zeros((1, *self.preprocessing.shape), context))).shape[1]

    # A step

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        inputs, masks = batch["inputs"], on_host(batch, "masks")
        heads = checked_heads(network(inputs), len(inputs), len(self.classes))
        auxiliary = heads[1:] if training else []
        weight = AUX_WEIGHT if (given := self.config.loss.aux_weight) is None else given
        weighted = [(heads[0], 1.0), *((head, weight) for head in auxiliary)]
        is_own = is_reference(self.config.loss.name or "")
        loss, correct = self._own_loss(weighted, masks, training) if is_own else self._loss(weighted, masks, training)
        if training:
            return Output({"loss": loss}, {"correct": correct})
        return Output({"loss": loss}, {"logits": in_frame(mx.nd, heads[0], masks.shape[1:])})

    def _loss(self, heads: list[tuple[NDArray, float]], masks: np.ndarray, training: bool) -> tuple[Loss, NDArray]:
        """Also counts the right pixels of each picture."""
        if (name := self.config.loss.name or LOSSES[0]) not in LOSSES:
            raise unknown_name("segmentation loss", name, [*LOSSES, "FILE.py:FUNC"])
        weights = (self._class_weights if training else np.ones(len(self.classes))) * ("cross_entropy" in name)
        counted = int((masks != VOID).sum())
        if self.config.devices.is_as_on_gpu:
            found = [
                pixel_losses_on_device(head, masks, share * weights, share * ("dice" in name)) for head, share in heads
            ]
            return Loss(mx.nd.add_n(*(totals for totals, _ in found)), counted), found[0][1]
        scored = [
            [
                pixel_loss(logits, mask, share * weights, share * ("dice" in name))
                for logits, mask in zip(head.asnumpy(), masks, strict=True)
            ]
            for head, share in heads
        ]
        context, totals = heads[0][0].context, np.sum([[each.total for each in head] for head in scored], axis=0)
        gradient = np.concatenate([each.gradient.ravel() for head in scored for each in head])
        outputs = mx.nd.concat(*(head.reshape(-1) for head, _ in heads), dim=0)
        loss = Loss(to_device(totals, context), counted, (outputs, to_device(gradient, context)))
        return loss, to_device(np.array([each.correct for each in scored[0]], np.int32), context)

    def _own_loss(self, heads: list[tuple[NDArray, float]], masks: np.ndarray, training: bool) -> tuple[Loss, NDArray]:
        """It gets logits of the masks' size, and -1 for void, as GluonCV's losses do."""
        framed = [(in_frame(mx.nd, head, masks.shape[1:]), share) for head, share in heads]
        labels = to_device(np.where(masks == VOID, np.float32(-1), masks), heads[0][0].context)
        values = sum(share * self._users_loss(logits, labels, training) for logits, share in framed)
        correct = (framed[0][0].detach().argmax(axis=1) == labels).sum(axis=(1, 2)).astype(np.int32)
        return Loss(values, len(masks)), correct

    @functools.cached_property
    def _users_loss(self) -> SampleLoss:
        if self.config.loss.class_weights:
            raise InputError("--class-weights applies to the built-in cross-entropy: weigh the classes in your loss.")
        return users_loss(self, LOSSES)

    @functools.cached_property
    def _class_weights(self) -> np.ndarray:
        count = len(self.classes)
        if not self.config.loss.class_weights or "train" not in self.data.splits:
            return np.ones(count)
        if self.config.loss.name == "dice":
            raise InputError("--class-weights applies to cross-entropy, and Dice already counts all classes alike.")
        pixels = np.sum(
            [mask.pixels_by_class(count) for mask in self.data.annotations_of(self.data.splits["train"])], axis=0
        )
        return class_weights(self.config, pixels, self.classes)

    # Scores

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        if "correct" in outputs:
            return {"correct": int(outputs["correct"].sum()), "pixels": int((batch["masks"] != VOID).sum())}
        rows = zip(batch["annotations"].tolist(), outputs["logits"], self.letterboxes_of(batch), strict=True)
        each = [
            confusion_of(self.data.annotations[number].read(), restored_mask(logits, placement), len(self.classes))
            for number, logits, placement in rows
        ]
        confusion = np.sum(each, axis=0)
        by_picture = [
            (mean_iou(one), index) for one, index in zip(each, batch["indices"].tolist(), strict=True) if one.any()
        ]
        return {
            "correct": int(confusion.trace()),
            "pixels": int(confusion.sum()),
            "confusion": confusion,
            "by_picture": by_picture,
        }

    def metrics(self, sums: Sums) -> dict[str, float]:
        miou = {"miou": mean_iou(sums["confusion"])} if "confusion" in sums else {}
        return miou | {"pixel_accuracy": sums["correct"] / max(sums["pixels"], 1)}

    def details(self, sums: Sums) -> dict[str, Any]:
        return class_details(sums["confusion"], self.classes)

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        palette = np.zeros((256, 3), np.float32)
        palette[: len(self.classes)] = np.array(self._colours) / 255

        def scene(score: float, index: int) -> Picture:
            batch = self.batch_of(split, [index])
            backdrop, truth = self.backdrops(batch)[0], batch["masks"][0]
            predicted = np.full_like(truth, VOID)
            covered = self.letterboxes_of(batch)[0].covered
            predicted[covered] = self._logits(network, to_device(batch["inputs"], context))[0].argmax(axis=0)[covered]
            tinted = [(1 - _TINT) * backdrop + _TINT * palette[mask].transpose(2, 0, 1) for mask in (truth, predicted)]
            return side_by_side(
                [backdrop, *tinted], f"mIoU {score:.2f}: {Path(self.data.splits[split].name(index)).name}"
            )

        pictures = [scene(*entry) for entry in heapq.nsmallest(SCENES_SHOWN, sums["by_picture"])]
        note = "Each picture is followed by its true mask, in which void is dark, and by the prediction."
        return Samples(
            scenes={"Worst masks": Scenes(pictures, note, dict(zip(self.classes, self._colours, strict=True)))}
        )

    # Prediction and export

    def records(self, network: Block, inputs: NDArray, pictures: list[Prepared]) -> Iterable[Prediction]:
        for picture, logits in zip(pictures, self._logits(network, inputs), strict=True):
            mask = restored_mask(logits, self.preprocessing.letterbox((picture.size[0], picture.size[1])))
            yield {"input": picture.name, "mask": File(".png", palette_png(mask, self._colours))}

    def exportable(self, network: Block) -> Exportable:
        block = FramedLogits(network, self.preprocessing.shape[1:], self._logits_count(network) == 1)
        steps = "cut the padding off the logits, scale them bilinearly to the picture's size, and take the argmax"
        return self.export_of(block, ["logits"], {"classes": self.classes, "palette": self._colours, "mask": steps})

    def _logits(self, network: Block, inputs: NDArray) -> np.ndarray:
        main, *_ = checked_heads(network(inputs), len(inputs), len(self.classes))
        return in_frame(mx.nd, main, inputs.shape[2:]).asnumpy()

    @property
    def _colours(self) -> Sequence[Colour]:
        if self.coding.colours:
            return list(map(unpacked, self.coding.colours))
        is_bare = self.classes[0].strip("_").lower() in ("0", "background")
        return [(0, 0, 0) if is_bare and not number else class_colour(number) for number in range(len(self.classes))]


def _resnet_names(network: Block) -> list[str]:
    return [name for name in parameters(network) if name.startswith(("conv1.", "bn1.", "layer"))]


def _shared(names: list[str], others: list[str]) -> list[str]:
    return [name for name in names if name in others]
