"""The autoencoder's spec."""

from networks.catalog import Architecture
from trainer.tasks.spec import TaskSpec

SPECS = [
    TaskSpec(
        name="autoencoder",
        data_kind="images",
        task_class="trainer.tasks.autoencoder.task:Autoencoding",
        metrics={"mse": "min", "mae": "min"},
        scoring_settings={
            "data.image_size": (),
            "data.channels": (),
            "data.divisor": (),
            "data.mean": (),
            "data.std": (),
            "data.resize": (),
            "data.crop_ratio": (),
        },
        networks={
            "autoencoder": Architecture("networks.models.autoencoder:Autoencoder", "an encoder and its mirror image")
        },
        features=("images", "classes", "loss"),
        takes_objects=True,
    )
]
