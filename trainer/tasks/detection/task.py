"""Object detection."""

import functools
import json
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data.annotated.splits import Annotated
from data.boxes import Boxes, read_boxes
from data.images import ImageSet, Prepared
from data.images.placement import Placement
from data.labels import abridged
from data.loader import Batch, Loader
from networks.models.detectors.detector import Detector, Finder, Objects, Selection, TargetMaker
from networks.models.detectors.zoo import as_detector, backbone_names
from trainer.base.arrays import error_text, on_host
from trainer.base.errors import BadInput, InputError
from trainer.base.imports import import_extra
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.config import Config
from trainer.metrics.exhibits import Picture, Samples, Scenes
from trainer.metrics.sums import Sums
from trainer.tasks.common.annotated import SCENES_SHOWN, AnnotatedTask, class_colour, side_by_side
from trainer.tasks.common.old_inputs import assumed_inputs
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.detection.coco_inputs import predict_listed
from trainer.tasks.detection.defaults import (
    boxes_needed,
    default_frame,
    default_network,
    score_defaults,
    training_defaults,
)
from trainer.tasks.detection.drawing import truth_and_found
from trainer.tasks.detection.export_check import check_export
from trainer.tasks.detection.scores import Detections, Scores, score
from trainer.tasks.detection.spec import DESIGNS, DetectionSettings
from trainer.tasks.predictions import FoundObject, FoundObjects, Prediction
from trainer.tasks.task import Exportable, Loss, Output
from trainer.weights.backbones import whole_or_backbone_weights

log = logging.getLogger(__name__)

_CATEGORIES_FILE = "categories.json"
_LEAST_IN_VIEW = 0.3  # of an object's area, for it to serve as an example


class Seen(NamedTuple):
    """A picture that was scored."""

    row: int
    annotation: int
    found: Detections


class Detection(AnnotatedTask[Boxes]):
    settings: DetectionSettings
    _category_ids: list[int] | None = None
    _scored: tuple[list[Seen], Scores] | None = None

    # Data

    def open(self, config: Config) -> Config:
        import_extra("pycocotools", "detection")
        config = super().open(config)
        self.fitted_to_data(_CATEGORIES_FILE, json.dumps(self._category_ids).encode, "train" in self.data.splits)
        return config

    def open_without_run(self, config: Config, old: OldModel, size: tuple[int, ...] | None) -> None:
        super().open_without_run(config.with_defaults(score_defaults(old.network)), old, size)

    def files_without_run(self, classes: list[str]) -> dict[str, bytes]:
        return {_CATEGORIES_FILE: json.dumps(None).encode()}

    def read(
        self, source: Any, places: dict[str, Any], classes: Sequence[str] | None
    ) -> tuple[dict[str, Annotated[Boxes]], list[str]]:
        told = {name: self.config[f"data.{name}"] for name in ("box_format", "box_layout", "box_units", "box_sizes")}
        found = read_boxes(source, places, classes, self.config.data.annotated_as, records=self.config.records, **told)
        self._category_ids = found.category_ids
        return found.splits, found.classes

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        config, annotations = self.config, self.data.annotations_of(images)
        network, size = config.network.name or default_network(config), config.data.image_size
        frame = (size[0], size[1]) if size else default_frame(network, images, annotations)
        defaults = {"network.name": network, **self.input_defaults(images, frame), **score_defaults(network)}
        if (needed := boxes_needed(annotations)) > DetectionSettings.max_boxes:
            defaults["detection.max_boxes"] = needed
        if not config.mode.tests:
            return defaults | training_defaults(config, network, frame, images)
        assumed = assumed_inputs(config, defaults)
        assumed += [] if config.data.classes else [f"--classes in the order {abridged(self.data.classes)}"]
        self.assume(assumed)
        return defaults

    def build_loaders(self) -> dict[str, Loader]:
        for split, images in self.data.splits.items():
            if all((each.crowd | each.difficult).all() for each in self.data.annotations_of(images)):
                log.warning("The %s split has no object that counts, so its map50 and map are 0.", split)
        self._make_targets = self._target_maker()
        return super().build_loaders()

    def targets(self, split: str, number: int, placement: Placement) -> Batch:
        truth = self.data.annotations[number]
        moved = placement.move_boxes(truth.boxes)
        boxes = moved.clip(0, placement.frame[::-1] * 2).astype(np.float32)
        sides = boxes[:, 2:] - boxes[:, :2]
        is_cut_off = sides.prod(axis=1) < _LEAST_IN_VIEW * (moved[:, 2:] - moved[:, :2]).prod(axis=1)
        shown = (sides > 0.01).all(axis=1)
        return self._make_targets(Objects(boxes[shown], truth.labels[shown], (truth.crowd | is_cut_off)[shown]))

    def _target_maker(self) -> TargetMaker:
        """Batches are made before the network is, so a twin without weights says what targets it needs."""
        height, width = self.preprocessing.shape[1:]
        with mx.name.NameManager():  # so that the real network gets the names that it would have had
            twin, name = self.build_network(), self.config.network.name
            try:
                return twin.target_maker((height, width), max(map(len, self.data.annotations)))
            except mx.MXNetError as error:
                raise InputError(f"--image-size {height},{width} does not suit {name}: {error_text(error)}") from error

    # The network

    def build_network(self) -> Detector:
        network = as_detector(self.named_network(len(self.classes)), len(self.classes))
        if any(side % network.frame_multiple for side in self.preprocessing.shape[1:]):
            raise InputError(
                f"{self.config.network.name} needs an --image-size whose sides are multiples of "
                f"{network.frame_multiple}, not {self.preprocessing.shape[1]},{self.preprocessing.shape[2]}."
            )
        return network

    def backbone_parameters(self, network: Block) -> Collection[str]:
        return network.backbone()

    def first_weights(self, network: Block) -> Mapping[str, np.ndarray]:
        settings = self.config.network
        design = DESIGNS.get(settings.name or "")
        classifier = design.classifier if design else None
        if not settings.pretrained:
            if classifier and not settings.init_from:
                log.warning("Training from random weights. Unless the data is large, --pretrained does far better.")
            return {}
        names = backbone_names(network, classifier) if classifier else {}
        return whole_or_backbone_weights(network, self.config, classifier, network.backbone(), names)

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        if training and (changed := network.changed_anchors()):
            raise InputError(
                f"The first weights have other anchors than {self.config.network.name} ({changed[0]}). "
                "Give the --network that they were trained with."
            )
        outputs = network(batch["inputs"])
        losses = {"loss": Loss(network.summed_loss(outputs, batch), float(on_host(batch, "weight").sum()))}
        if training:
            return Output(losses)
        selected = self._selection(network)(mx.nd, network.candidates(mx.nd, outputs), len(self.classes))
        return Output(losses, dict(zip(Detections._fields, selected, strict=True)))

    def _selection(self, network: Detector) -> Selection:
        return Selection(self.settings.max_boxes, self.settings.max_overlap or network.max_overlap)

    # Scoring

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        if training:
            return {}
        found = _restored([outputs[name] for name in Detections._fields], self.letterboxes_of(batch))
        return {"seen": list(map(Seen, batch["indices"].tolist(), batch["annotations"].tolist(), found))}

    def metrics(self, sums: Sums) -> dict[str, float]:
        return self._scores(sums).metrics() if "seen" in sums else {}

    def details(self, sums: Sums) -> dict[str, Any]:
        min_score = self.settings.min_score
        return {"min_score": min_score, "per_class": self._scores(sums).table(self.classes, min_score)}

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        scores = self._scores(sums)
        objects = scores.objects.sum(axis=0)
        commonest = [label for label in np.argsort(-objects, kind="stable") if objects[label]]
        curves = {self.classes[label]: scores.curve(label) for label in commonest}
        return Samples(
            scenes={"Worst pictures": self._worst_scenes(split, sums["seen"], scores)},
            curves={"Precision by recall, at an IoU of 0.5": curves},
        )

    def _scores(self, sums: Sums) -> Scores:
        """They are asked for several times. The pictures are put in order, as that decides between equal scores."""
        seen = sums["seen"]
        if not self._scored or self._scored[0] is not seen:
            seen.sort(key=lambda each: each.row)
            truths = [self.data.annotations[each.annotation] for each in seen]
            found = [each.found for each in seen]
            self._scored = seen, score(truths, found, len(self.classes), self.settings.max_boxes)
        return self._scored[1]

    def _worst_scenes(self, split: str, seen: list[Seen], scores: Scores) -> Scenes:
        min_score = self.settings.min_score
        objects, hits, false = scores.counts(min_score, by_class=False)
        worst = np.argsort(hits - objects - false, kind="stable")[:SCENES_SHOWN]
        batch = self.batch_of(split, [seen[number].row for number in worst])
        pictures, labels = list[Picture](), set[int]()
        for number, pixels, placement in zip(worst, self.backdrops(batch), self.letterboxes_of(batch), strict=True):
            truth, found = self.data.annotations[seen[number].annotation], seen[number].found.above(min_score)
            name = Path(self.data.splits[split].name(seen[number].row)).name
            caption = f"{objects[number] - hits[number]} of {objects[number]} missed, {false[number]} false: {name}"
            pictures.append(side_by_side(truth_and_found(pixels, placement, truth, found), caption))
            labels.update(truth.labels.tolist(), found.labels.tolist())
        note = (
            f"On the left is the truth, where a thin box does not count. On the right are the boxes that score "
            f"{min_score:g} or more, with their scores in per cent."
        )
        return Scenes(pictures, note, {self.classes[label]: class_colour(label) for label in sorted(labels)})

    # Predicting

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        if not (isinstance(source, Path) and source.suffix.lower() == ".json"):
            return super().predict(network, context, source)
        return predict_listed(source, functools.partial(super().predict, network, context))

    def records(self, network: Block, inputs: NDArray, pictures: list[Prepared]) -> Iterable[Prediction]:
        selected = self._selection(network)(mx.nd, network.candidates(mx.nd, network(inputs)), len(self.classes))
        placements = [self.preprocessing.letterbox((each.size[0], each.size[1])) for each in pictures]
        classes, categories = self.classes, self._categories()
        for picture, found in zip(pictures, _restored([part.asnumpy() for part in selected], placements), strict=True):
            objects = [
                FoundObject(classes[label], categories[label], float(value), tuple(box.round(2).tolist()))
                for box, value, label in zip(*found.above(self.settings.min_score), strict=True)
            ]
            yield {"input": picture.name, "objects": FoundObjects(objects)}

    def exportable(self, network: Block) -> Exportable:
        finder = Finder(network, self._selection(network))
        about = {
            "classes": self.classes,
            "category_ids": self._categories(),
            "boxes": "xmin, ymin, xmax, ymax in the input's pixels, from the best down; unused rows hold -1",
            "min_score": self.settings.min_score,
            "max_overlap": finder.selection.max_overlap,
        }
        exportable = self.export_of(finder, list(Detections._fields), about)
        return replace(exportable, check=functools.partial(check_export, finder))

    def _categories(self) -> list[int]:
        """COCO's ids for the classes: those of the training data, or else their places from 1."""
        return json.loads(self.fitted.get(_CATEGORIES_FILE)) or list(range(1, len(self.classes) + 1))


def _restored(selected: Sequence[np.ndarray], placements: Sequence[Placement]) -> Iterator[Detections]:
    """Back in each picture's own pixels. A box that lay in the padding has no area left, and is dropped."""
    for boxes, scores, labels, placement in zip(*selected, placements, strict=True):
        boxes = placement.restore_boxes(boxes)
        yield Detections(boxes, scores, labels).where((labels >= 0) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1))
