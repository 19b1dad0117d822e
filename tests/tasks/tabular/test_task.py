"""Tables through the Trainer: splits, metrics, resuming, predicting and exporting."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from sklearn import metrics

from tests.data.tables.support import as_text, changed, colours, fruit, libsvm, trainer, without, write
from trainer import BadInput, InputError, load_run

ROWS, NEW_ROWS = fruit(), fruit(30, seed=1)


def trained(*arguments, **settings):
    trainer(*arguments, **settings).train()
    return load_run(settings.get("folder", "run"))


def column(rows, name):
    return [row[rows[0].index(name)] for row in rows[1:]]


def ids(made, split):
    return set(made.task.splits[split].names)


def test_the_command_line_says_what_it_chose(cli):
    result = cli("--data", write(ROWS), "--label", "PRICE", "--network", "forest", "--experiment-dir", "run", "--json")
    assert "The task is regression, as 'price' holds fractions" in result.err
    assert "Not learning from id" in result.err
    assert (result.json["task"], result.json["best"]["metric"]) == ("regression", "mse")
    assert result.json["samples"] == {"train": 87, "val": 9, "test": 24}

    unknown = cli("--data", "table.csv", "--label", "cost", "--experiment-dir", "other")
    assert (unknown.status, Path("other").exists()) == (2, False)
    assert "id, weight, width, town, price, kind" in unknown.err


def test_the_test_rows_follow_the_seed_alone_and_shape_no_preprocessing():
    first = trainer(write(ROWS), label="kind")
    assert ids(first, "test") == ids(trainer("table.csv", label="kind", val_fraction=0.3, network="forest"), "test")
    assert ids(first, "test") != ids(trainer("table.csv", label="kind", seed=1), "test")
    assert sum(len(ids(first, split)) for split in ("train", "val", "test")) == 120
    assert not ids(first, "train") & (ids(first, "test") | ids(first, "val"))

    before = trainer("table.csv", label="price")
    kept = {"id", *ids(before, "train")}
    write([row if row[0] in kept else [row[0], "99999", "", "Oslo", "0.5", row[5]] for row in ROWS])
    assert trainer("table.csv", label="price").task.fitted.files == before.task.fitted.files


def test_metrics_are_scikit_learns_in_the_labels_units():
    write(ROWS, "data/train.csv"), write(NEW_ROWS, "data/test.csv")
    summary = trainer("data", label="price,width", batch_size=7, devices="cpu:0,1").train()
    found = [[record["price"], record["width"]] for record in load_run("run").predict("data/test.csv")]
    actual = np.array([column(NEW_ROWS, "price"), column(NEW_ROWS, "width")], float).T
    scorers = {"mse": metrics.mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for name, scorer in scorers.items():
        assert summary.metrics["test"][name] == pytest.approx(scorer(actual, found), rel=1e-5)


def test_a_competitions_folder(cli):
    write(changed(ROWS, "kind", lambda _: "NA", only=4), "data/train.csv")
    write(without(NEW_ROWS, "kind"), "data/test.csv")
    write([["id", "kind"], *([name, "pear"] for name in column(NEW_ROWS, "id")[::-1])], "data/sample_submission.csv")
    summary = trainer("data", network="forest").train()
    assert (summary.classes, summary.skipped_samples, summary.samples["test"]) == (["apple", "melon", "pear"], 1, 23)
    flags = ["--predict", "data", "--submission", "data/sample_submission.csv", "--output", "out.csv"]
    assert cli("--experiment-dir", "run", *flags).status == 0
    assert list(csv.reader(Path("out.csv").read_text().splitlines()))[1:] == [row[::5] for row in NEW_ROWS[:0:-1]]


def test_a_folder_of_several_tables_is_refused():
    write(ROWS, "data/red.csv"), write(ROWS, "data/white.csv")
    with pytest.raises(InputError, match=r"several tables.*red.csv, white.csv"):
        trainer("data", label="kind")


def test_another_file_is_tested_without_the_training_data():
    trainer(write(ROWS), label="kind", network="forest").train()
    Path("table.csv").unlink()
    other = write(as_text([row[::-1] for row in changed(NEW_ROWS, "kind", str.upper)], ";"), "other.csv")
    summary = trainer(only_test=True, test_dir=str(other)).test()
    assert (summary.samples["test"], summary.metrics["test"]["accuracy"]) == (30, 1)
    with pytest.raises(InputError, match="line 3 has the label 'fig'"):
        trainer(only_test=True, test_dir=str(write(changed(NEW_ROWS, "kind", lambda _: "fig", only=2))))


def test_a_resume_takes_moved_data_but_not_changed_data():
    trainer(write(ROWS), label="kind").train(stop_at_step=2)
    with pytest.raises(InputError, match="The data has changed"):
        trainer(write(changed(ROWS, "width", lambda _: "5.55", only=7)), resume=True).train()
    assert trainer(write(as_text(ROWS, "\t"), "moved.tsv"), resume=True).train().status == "finished"
    with pytest.raises(InputError, match="weights are for classification of kind"):
        trainer("moved.tsv", "next", label="price", init_from="run")


@pytest.mark.parametrize("network", ["mlp", "forest"])
@pytest.mark.parametrize(
    "balance", [{"class_weights": "balanced"}, {"class_weights": "1,9"}, {"balanced_sampling": True}]
)
def test_balancing_gives_a_rare_class_its_say(network, balance):
    # At x = 1 the rare class is a quarter of the rows: outvoted, unless it weighs more.
    rows = [["x", "kind"], *[["0", "common"]] * 120, *[["1", "common"]] * 60, *[["1", "rare"]] * 20]
    settings = {"label": "kind", "network": network, "val_fraction": 0} | ({"epochs": 5} if network == "mlp" else {})
    assert trained(write(rows), **settings, **balance).predict({"x": 1})[0]["label"] == "rare"
    if "balanced_sampling" in balance:
        assert trained("table.csv", folder="plain", **settings).predict({"x": 1})[0]["label"] == "common"


def test_predictions_keep_their_ids_and_go_on_after_bad_rows(monkeypatch):
    monkeypatch.setattr("trainer.tasks.tabular.task._ROWS_READ_AT_A_TIME", 4)
    run = trained(write(ROWS), label="kind", network="forest")
    clean = run.predict(write(NEW_ROWS, "new.csv"))
    assert [list(record.values())[:3] for record in clean] == [[row[0], row[0], row[5]] for row in NEW_ROWS[1:]]

    rows = changed(without(NEW_ROWS, "kind"), "width", lambda _: "wide", only=6)
    rows = [[*row[1:][::-1], row[0], "more"] for row in rows]
    rows[9] = rows[9][:2]
    found = run.predict(write(as_text(rows, ";").replace(".", ","), "stdin"))
    bad = {place: record.reason for place, record in enumerate(found) if isinstance(record, BadInput)}
    assert "line 7, column 'width': 'wide' is not a number" in bad.pop(5)
    assert "line 10 has 2 fields" in bad.pop(8)
    assert (bad, found[5].input, found[8].input) == ({}, "F1-5", "9")
    assert [found[place] for place in (0, 6, 29)] == [clean[place] for place in (0, 6, 29)]

    assert [record["input"] for record in run.predict(write(without(NEW_ROWS, "id"), "new.csv"))] == [*range(1, 31)]
    assert run.predict(write(without(NEW_ROWS, "kind")[1:], "new.csv")) == clean
    assert run.predict([dict(zip(ROWS[0], row, strict=True)) for row in NEW_ROWS[1:]]) == clean
    assert run.predict({name: column(NEW_ROWS, name) for name in ROWS[0]}) == clean


def test_prediction_reads_no_further_than_it_must():
    run, taken = trained(write(ROWS), label="price", ignore="town,kind", network="forest"), []
    rows = (taken.append(number) or {"weight": number, "width": 1.0} for number in range(10**5))
    assert next(run.stream(rows))["input"] == 1
    assert len(taken) < 2000


def test_texts_are_predicted_alike_in_any_company():
    run = trained(write(colours()), label="red,green,blue")
    assert run.config.network.name == "char_rnn"
    texts = ["x pure red", "zzzz very dark yellow, 黄"]
    together = run.predict(texts)
    assert [list(record) for record in together] == [["input", "red", "green", "blue"]] * 2
    assert together[0] == pytest.approx(run.predict(texts[:1])[0], abs=1e-3)
    assert run.predict(write("\n".join(texts), "stdin")) == together
    assert run.predict(write([["Name"], *([text] for text in texts)], "names.csv")) == together


@pytest.mark.parametrize("network", ["mlp", "forest"])
def test_libsvm(network):
    write(libsvm(spread=10**6), "data/rows"), write(libsvm(20, 1, 10**6), "data/rows.t")
    made = trainer("data", network=network, **({"epochs": 8} if network == "mlp" else {}))
    assert made.task.splits["train"].inputs.nnz == 4 * 72
    assert made.train().metrics["test"]["accuracy"] == 1
    unlabelled = write("1000000:1.5 77:3\n2000000:x\n2000000:1.5\n2000000:1.2\n", "stdin")
    found = load_run("run").predict(unlabelled)
    assert (found[0]["label"], type(found[1]), found[2]["label"]) == ("-1", BadInput, "1")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_arrays_from_python(form):
    inputs = np.random.default_rng(0).random((200, 2)).round(3)
    made = trainer(own_data=(form(inputs), 10 * inputs[:, 1]), task="regression", network="forest")
    assert made.train().metrics["test"]["r2"] > 0.95
    assert load_run("run").predict(form(np.array([[0.9, 0.25]])))[0]["label"] == pytest.approx(2.5, abs=0.3)


def test_a_users_network():
    source = "from trainer import mx\n\ndef linear(num_outputs):\n    return mx.gluon.nn.Dense(num_outputs)\n"
    Path("own.py").write_text(source)
    made = trainer(write(ROWS), label="price", network="own.py:linear", lr=0.1, epochs=15)
    assert made.train().metrics["test"]["r2"] > 0.95


def features_by_the_side_file(about, record):
    """Another program's reading of it."""
    inputs = []
    for number in about["numbers"]:
        z = (float(cell) - number["centre"]) / number["scale"] if (cell := record[number["column"]]) else 0
        inputs += [z if abs(z) <= 3 else np.sign(z) * (3 + np.log(abs(z) - 2)), *[not cell] * number["marks_missing"]]
    for category in about["categories"]:
        inputs += [record[category["column"]].casefold() == value for value in category["values"]]
    return inputs


def run_onnx(inputs):
    session = onnxruntime.InferenceSession("model.onnx")
    return session.run(None, {session.get_inputs()[0].name: inputs})[0]


@pytest.mark.parametrize("network", ["mlp", "forest"])
@pytest.mark.parametrize("label", ["price", "kind"])
def test_the_export_and_its_side_file_give_the_runs_answers(label, network):
    run = trained(write(changed(ROWS, "width", lambda cell: cell * (cell < "8"))), label=label, network=network)
    shutil.rmtree("run")
    run.export("onnx", "model.onnx")
    about = json.loads(Path("model.json").read_text())
    rows = changed(changed(NEW_ROWS, "width", lambda _: "", only=1), "weight", lambda _: "-90000", only=2)
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    found = run_onnx(np.float32([features_by_the_side_file(about["preprocessing"], record) for record in records]))
    if label == "price":
        np.testing.assert_allclose(found[:, 0], [answer["price"] for answer in run.predict(records)], atol=0.01)
    else:
        assert [about["classes"][row.argmax()] for row in found] == [answer["label"] for answer in run.predict(records)]


def test_the_character_network_exports():
    run = trained(write(colours()), label="red,green,blue", epochs=1)
    run.export("mxnet", "graph")
    run.export("onnx", "model.onnx")
    alphabet = json.loads(Path("model.json").read_text())["preprocessing"]["alphabet"]
    found = run_onnx(np.int32([[2 + alphabet.index(each) for each in "dim red"] + [0, 0]]))
    np.testing.assert_allclose(found[0], list(run.predict(["dim red"])[0].values())[1:], atol=0.01)
