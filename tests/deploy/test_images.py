import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from tests.support import make, photos


def test_a_program_that_has_only_the_export_repeats_the_run_s_predictions(cli):
    network = {"name": "cnn", "args": {"channels": [4], "hidden": [8], "batch_norm": True}}
    make(data=str(photos("photos")), network=network).train()
    shutil.rmtree("photos")
    photos("new", count=3, seed=1)
    Path("new/broken.png").write_bytes(b"not an image")
    assert cli("--experiment-dir", "run", "--predict", "new", "--output", "out.csv", "--batch-size", 4).status == 0
    assert cli("--experiment-dir", "run", "--export", "onnx", "--output", "model.onnx").status == 0

    about, rows = (
        json.loads(Path("model.json").read_text()),
        list(csv.DictReader(Path("out.csv").read_text().splitlines())),
    )
    steps = about["preprocessing"]
    pixels = np.stack([Image.open(next(Path("new").rglob("/".join(row["input"].split("/")[-2:])))) for row in rows])
    inputs = ((pixels / steps["divisor"] - steps["mean"]) / steps["std"]).transpose(0, 3, 1, 2).astype("float32")
    odds = np.exp(onnxruntime.InferenceSession("model.onnx").run(None, {"data": inputs})[0])
    assert len(rows) == 6
    assert [about["classes"][label] for label in odds.argmax(1)] == [row["label"] for row in rows]
    np.testing.assert_allclose(odds.max(1) / odds.sum(1), [float(row["probability"]) for row in rows], atol=1e-4)
