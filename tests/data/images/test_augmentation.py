"""ImageNet's crop, lighting noise, RandAugment and the ways of mixing."""

import random

import numpy as np
import pytest

from data.images import Augmentation, ImageBatches, Preprocessing, open_images
from data.images.augmentation import add_lighting
from data.images.framing import IMAGENET_CROP_DRAWS, Framing
from data.images.randaugment import OPERATIONS, rand_augment
from data.loader import BatchRequest, Loader
from tests.support import assert_close, assert_same_end, make, photos, weights
from trainer import InputError, mx

ALL = np.arange(12)
NEW_KINDS = ("imagenet-crop", "randaugment", "lighting", "mixup", "cutmix")
CNN = {"name": "cnn", "args": {"channels": [4], "hidden": [8], "dropout": 0.0}}


def batches(*kinds, pixels=None, **settings):
    """By default each image is of one value, ten times its number."""
    if pixels is None:
        pixels = np.broadcast_to(10 * ALL.astype(np.uint8)[:, None, None, None], (12, 16, 16, 3)).copy()
    images = open_images((pixels, ALL), val_fraction=0).splits["train"]
    return ImageBatches(images, Preprocessing(images.shape, (0,), (1 / 255,)), Augmentation(kinds, **settings))


def noise(channels=3):
    return np.random.default_rng(0).integers(20, 230, (12, 16, 16, channels), np.uint8)


@pytest.mark.parametrize("kind", ["mixup", "cutmix"])
@pytest.mark.parametrize("per", ["sample", "batch"])
def test_a_label_weighs_what_its_image_does(kind, per):
    batch = batches(kind, mixup_per=per, mixup_alpha=1)(BatchRequest(0, 0, ALL))
    mix, partners = batch["mix"], batch["mixed_labels"]
    np.testing.assert_allclose(batch["inputs"].mean(axis=(1, 2, 3)), 10 * (mix * ALL + (1 - mix) * partners), atol=1e-3)
    assert mix.min() < 1
    assert (len(set(mix)) == 1, partners.tolist() == ALL[::-1].tolist()) == (per == "batch",) * 2
    assert (batch["inputs"].std(axis=(1, 2, 3)).max() > 1) == (kind == "cutmix")


def test_ranks_and_workers_change_no_batch_that_is_mixed_with_its_reverse():
    make_batch = batches(*NEW_KINDS, pixels=noise(), mixup_per="batch")

    def epoch(**options):
        loader = Loader(12, make_batch, batch_size=5, shuffle=True, **options)
        try:
            return list(loader.epoch(1))
        finally:
            loader.close()

    for whole, by_worker, *parts in zip(epoch(), epoch(workers=1), epoch(part=(0, 2)), epoch(part=(1, 2)), strict=True):
        np.testing.assert_equal(by_worker, whole)
        np.testing.assert_equal({name: np.concatenate([part[name] for part in parts]) for name in whole}, whole)


@pytest.mark.parametrize(
    "settings", [{"epochs": 3}, {"epochs": 3, "balanced_sampling": True}, {"train_steps": 6, "accum_steps": 2}]
)
def test_the_last_epochs_are_not_mixed(settings):
    data = {"source": str(photos("data", count=7, size=(8, 8))), "val_fraction": 0, "mixup_off_epochs": 1}
    settings = {"epochs": None, **settings}
    loader = make(data=data, augment="mixup,cutmix", batch_size=4, **settings).loaders["train"]
    assert [{"mix" in batch for batch in loader.epoch(epoch)} for epoch in range(3)] == [{True}, {True}, {False}]


def test_a_run_with_them_all_resumes_exactly_and_towers_agree():
    data = {"source": str(photos("data", count=8, size=(8, 8))), "val_fraction": 0}
    settings = {"data": data, "network": CNN, "augment": NEW_KINDS, "batch_size": 6, "optimizer": "sgd", "epochs": 3}
    make("whole", **settings, **{"data.mixup_off_epochs": 1}).train()
    make("towers", **settings, **{"data.mixup_off_epochs": 1}, devices="cpu:0,1").train()
    assert_close(weights("towers"), weights("whole"))
    make("parts", **settings).train(stop_at_step=4)
    with pytest.raises(InputError, match="may not change"):
        make("parts", resume=True, **{"data.mixup_off_epochs": 2}).train()
    make("parts", resume=True, **{"data.mixup_off_epochs": 1}).train()
    assert_same_end("whole", "parts")


def test_lighting_has_the_covariance_of_mxnets():
    grey = mx.nd.full((1, 1, 3), 128)
    components = np.stack(
        [(mx.nd.image.adjust_lighting(grey, alpha=tuple(row)) - grey).asnumpy()[0, 0] for row in np.eye(3).tolist()]
    )
    draws = np.random.default_rng(0).random((20_000, 6))
    shifts = add_lighting(np.full((len(draws), 3, 1, 1), 128, np.uint8), draws, 0.1, 255, 255)[..., 0, 0] - 128
    np.testing.assert_allclose(np.cov((shifts @ np.linalg.inv(components)).T), 0.01 * np.eye(3), atol=4e-4)


def test_imagenet_crops_are_spread_as_gluons():
    random.seed(0)
    image, count = mx.nd.zeros((30, 60, 3), dtype="uint8"), 1000
    theirs = [mx.image.random_size_crop(image, (4, 4), (0.08, 1), (3 / 4, 4 / 3))[1] for _ in range(count)]
    framing = Framing((3, 4, 4), np.random.default_rng(0).random((count, IMAGENET_CROP_DRAWS)), as_imagenet=True)
    ours = np.array([framing.box(row, 30, 60) for row in range(count)])
    assert (ours >= 0).all()
    assert (ours[:, 2:] <= (60, 30)).all()
    ours[:, 2:] -= ours[:, :2]
    np.testing.assert_allclose(ours.mean(axis=0), np.mean(theirs, axis=0), atol=1)


@pytest.mark.parametrize("channels", [1, 3])
def test_each_operation_of_randaugment_does_something_of_its_own(channels):
    count = len(OPERATIONS)
    pixels = np.repeat(noise(channels).reshape(1, channels, 48, 64), count, axis=0)
    results = rand_augment(pixels, np.stack([(np.arange(count) + 0.5) / count, np.zeros(count)], axis=1), 15)
    np.testing.assert_array_equal(results[0], pixels[0])
    assert len({each.tobytes() for each in results}) == count - (channels == 1)  # grey has no saturation


@pytest.mark.parametrize(
    ("kinds", "pixels", "message"),
    [
        (["lighting"], noise(1), "needs colour images"),
        (["randaugment"], noise().astype(np.float32) / 255, "values from 0 to 255"),
        (["imagenet-crop", "resized-crop"], None, "Keep one"),
    ],
)
def test_a_kind_that_does_not_suit_the_images_is_refused(kinds, pixels, message):
    with pytest.raises(InputError, match=message):
        batches(*kinds, pixels=pixels)


def test_the_crop_ratio_follows_the_size():
    assert make(data=str(photos("data")), image_size=12, crop_ratio=0.875).task.preprocessing.resize == 14
