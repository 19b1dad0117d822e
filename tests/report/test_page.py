import base64
import html
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from trainer import ClassTable, ConfusionMatrix, Picture, Samples, Summary, load_config
from trainer.metrics.exhibits import Details
from trainer.report.page import Report
from trainer.report.page.charts import Series, chart
from trainer.report.page.history import Curve, History, Point

TAG = "<img src=x onerror=\"document.title='ran'\">"
RUN = Path("run")


def summary(step=20, status="running", best=10, classes=("cat", "dog"), **metrics):
    metrics = {"val": {"accuracy": 0.75, "loss": 0.5}, **metrics}
    chosen = {"metric": "accuracy", "value": 0.75, "selected_on": "val", "checkpoint": f"checkpoints/step-{best:08d}"}
    samples = {"train": 90, "val": 8, "test": 4}
    return Summary(status, "classification", step, samples, list(classes), 0, 0, metrics, chosen, None)


def report(**settings):
    RUN.mkdir(exist_ok=True)
    return Report(RUN, load_config(best_metric="accuracy", **settings), {"mxnet": "1.9.1"}, {})


def add_records(steps, split="train", **metrics):
    with (RUN / "metrics.jsonl").open("a") as file:
        for step in steps:
            file.write(json.dumps({"step": step, "epoch": 0, "split": split, "loss": 1 / step, **metrics}) + "\n")


def page():
    return (RUN / "report.html").read_text()


def note(text):
    return Samples(texts={"Notes": [{"text": text}]})


def class_details(classes, matrix):
    rows = [{"class": name, "precision": None, "recall": 1 / (2 + n), "samples": 4} for n, name in enumerate(classes)]
    return {"per_class": ClassTable(rows), "confusion_matrix": ConfusionMatrix(matrix)}


def write_full_page(name):
    writer, classes = report(data=f"photos {name}"), [name, "a very long name " * 9]
    add_records(range(1, 21), lr=0.1, **{name: 1})
    add_records([10, 20], "val", accuracy=0.75)
    samples = Samples({name: [Picture(np.full((3, 4, 4), 0.2), f"{name}: {name}")]}, {name: [{name: name * 30}]})
    writer.show("test", 20, Details.of(class_details(classes, [[3, 1], [0, 4]]) | {name: name}), samples)
    writer.write(summary(status="finished", classes=classes, test={"accuracy": 0.875, "loss": None}))


def test_the_page_holds_the_run_and_names_stay_text():
    write_full_page(TAG)
    for text in "87.50%", "75.00%", "Confusion matrix", "Per class", "learning rate", "data.batch_size", "1.9.1":
        assert text in page()
    assert TAG not in page() and html.escape(TAG) in page()
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)', page()))
    (picture,) = re.findall(r'base64,([^"]*)', page())
    assert Image.open(io.BytesIO(base64.b64decode(picture))).getpixel((0, 0)) == (51, 51, 51)


def test_findings_outlast_a_pause_and_end_with_those_of_the_best_checkpoint():
    writer = report()
    for step in 10, 20, 30, 40:
        writer.show("val", step, Details(), note(f"seen at {step}"))
        writer.write(summary(step))
    resumed = report()
    resumed.write(summary(40))
    assert re.findall(r"seen at \d+", page()) == ["seen at 40"]
    resumed.write(summary(40, "finished"))
    assert re.findall(r"seen at \d+", page()) == ["seen at 10"]
    report().write(summary(35))  # gone back
    assert re.findall(r"seen at \d+", page()) == ["seen at 30"]


def test_a_test_s_findings_go_when_the_run_is_made_longer():
    writer = report()
    writer.show("val", 20, Details(), note("validated"))
    writer.show("test", 20, Details(), note("was tested"))
    writer.write(summary(status="finished", test={"accuracy": 1.0}))
    assert "was tested" in page()
    report().write(summary())
    assert "was tested" not in page() and "validated" in page()


def test_a_run_with_nothing_yet_or_with_damaged_files_has_a_page():
    writer = report()
    (RUN / "findings.json").write_text('[{"split"')
    (RUN / "metrics.jsonl").write_text('[]\n{"step": 1, "epoch": 0, "split": "train", "loss": null}\n{"st')
    writer.write(replace(summary(0, "failed"), best=None, metrics={}))
    assert "failed" in page() and "<svg" not in page()


def test_a_thousand_classes_make_a_small_page():
    classes, matrix = [f"class {number}" for number in range(1000)], 9 * np.eye(1000, dtype=int)
    matrix[7, 900] = 5
    writer = report()
    writer.show("val", 20, Details.of(class_details(classes, matrix.tolist())), Samples())
    writer.write(summary(classes=classes))
    assert len(page()) < 300_000
    assert "<td>class 7</td><td>class 900</td><td>5</td>" in page()
    assert page().index("class 999") < page().index("class 998")  # the weakest first


def test_a_long_curve_is_thinned_but_keeps_its_spike_and_its_mean():
    curve, values = Curve(), np.random.default_rng(0).random(50_001)
    values[12_345] = 99
    for step, value in enumerate(values.tolist()):
        curve.add(step, value)
    assert 200 <= len(curve.points) <= 400
    assert max(point.high for point in curve.points) == 99
    assert sum(point.y * point.count for point in curve.points) == pytest.approx(values.sum())


def test_each_record_is_read_once_and_only_when_it_is_whole():
    RUN.mkdir()
    add_records([1, 2])
    whole = (file := RUN / "metrics.jsonl").read_text()
    file.write_text(whole[:-9])
    history = History(file).update()
    assert history.step == 1
    file.write_text(whole)
    assert [point.y for point in history.update().update().curves["loss"]["train"].points] == [1, 0.5]


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=5), st.booleans())
def test_any_values_are_drawn_inside_the_frame(values, falls):
    drawn = chart("loss", [Series("a", [Point.at(x, y) for x, y in enumerate(values)], 0)], falls=falls)
    places = re.findall(r'c[xy]="([^%]*)%', drawn)
    assert len(places) == 2 * len(values) and all(0 <= float(place) <= 100 for place in places)
    assert 'class="rule"' in drawn


# It stands in a frame, as a window cannot be as narrow as a phone.
PROBE = """<iframe src="run/report.html" width="360" height="800"></iframe><script>onload = () => {
  const page = frames[0].document, plot = page.querySelector("svg[data-x]"), box = plot.getBoundingClientRect();
  plot.dispatchEvent(new PointerEvent("pointermove", {clientX: box.right, clientY: box.top}));
  document.body.textContent = btoa(JSON.stringify({
    title: page.title,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map((image) => image.naturalWidth),
    firstClass: page.querySelector(".matrix tbody th").textContent,
    line: page.querySelector("polyline").getBoundingClientRect().width,
    tip: page.querySelector(".tip").textContent,
  }));
}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium (apt-get install chromium)")
def test_in_a_browser_as_narrow_as_a_phone():
    write_full_page(TAG)
    Path("probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]
    command = ["chromium", *flags, *offline, Path("probe.html").absolute().as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(base64.b64decode(re.search(r"<body>([\w+/=]+)", dump)[1]))
    assert seen.pop("line") > 100
    assert seen == {
        "title": "run",
        "overflow": 0,
        "images": [4],
        "firstClass": TAG,
        "tip": "validation 0.75 at step 20",
    }


def test_abbreviations_are_written_as_the_field_writes_them():
    writer = report()
    add_records(range(1, 21), miou=0.5, mean_ap=0.5, **{"accuracy/map": 0.5})
    writer.write(summary())
    assert {"mIoU", "Mean AP", "Accuracy/map"} <= set(re.findall("<h3>([^<]*)", page()))
    assert "::first-letter" not in page()
