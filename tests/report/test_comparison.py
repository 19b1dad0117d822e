import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, blobs, digest, make, summary


@pytest.fixture
def runs():
    make("runs/slow", dataset=blobs(), lr=1e-4).train()
    make("runs/<b>", dataset=blobs(), lr=0.1, network={"name": "mlp", "args": {"hidden": [8]}}).train()


def test_results_differences_and_curves(cli, runs):
    before = digest("runs")
    result = cli("--compare", "runs/slow", "runs/<b>", "--json", "--output", "both.html").json
    assert [run["metrics"] for run in result["runs"]] == [
        summary(f"runs/{name}")["metrics"] for name in ("slow", "<b>")
    ]
    assert result["runs"][1]["settings"] == {"network.args.hidden": [8], "optimizer.lr": 0.1}
    page = Path("both.html").read_text()
    assert re.findall(r'data-name="([^"]*)', page)[:2] == ["slow", "&lt;b&gt;"] and "<b></" not in page

    text = cli("--compare", "runs").out
    assert re.search(r"^<b> +finished.*\*$", text, re.M) and re.search(r"^optimizer.lr +0.1 +0.0001$", text, re.M)
    assert "No setting differs" in cli("--compare", "runs/slow", "runs/../runs/slow").out
    assert digest("runs") == before


def test_copies_of_one_file_are_the_same_setting_until_it_changes(cli):
    code = "from mxnet.gluon import nn\ndef make(outputs):\n    return nn.Dense(outputs)\n"
    for folder, text in ("a", code), ("b", code), ("c", code.replace("(outputs)\n", "(outputs, use_bias=False)\n")):
        Path("net.py").write_text(text)
        make(folder, dataset=blobs(), network="net.py:make").train(stop_at_step=0)
    assert "No setting differs" in cli("--compare", "a", "b").out
    assert "network.name" in cli("--compare", "a", "c", "--output", "no-curves.html").out


def test_refusals(cli, runs):
    assert "no run in absent" in cli("--compare", "runs/slow", "absent").err
    assert "belongs to the run" in cli("--compare", "runs", "--output", "runs/slow/report.html").err
    Path("runs/slow/summary.json").write_text("{}")
    assert "no sound summary.json" in cli("--compare", "runs").err


def test_it_does_not_load_mxnet(runs):
    code = "import sys; from trainer.commands.main import main; sys.exit(main(sys.argv[1:]) or 'mxnet' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "--compare", Path("runs").absolute()], cwd=ROOT, check=True)


def test_a_best_is_starred_only_among_runs_on_the_same_data_and_metric(cli, runs):
    make("runs/other-data", dataset=blobs(seed=1), lr=0.1).train()
    make("runs/other-loss", dataset=blobs(), lr=0.1, loss={"name": "hinge"}).train()
    rows = {line.split()[0]: line.split() for line in cli("--compare", "runs").out.split("\n\n")[0].splitlines()}
    assert [name for name in ("<b>", "slow", "other-data", "other-loss") if rows[name][-1].endswith("*")] == ["<b>"]
    assert "#2" in rows["other-data"] and "#1" in rows["other-loss"]
    assert "*" not in cli("--compare", "runs/slow", "runs/other-data").out
    accuracy, loss = cli("--compare", "runs/slow", "runs/other-loss").out.splitlines()[2].split()[-2:]
    assert accuracy.endswith("*") and not loss.endswith("*")


def test_it_fits_the_terminal_and_leaves_out_what_only_one_task_uses(cli, runs, monkeypatch):
    cli("--data", "hartmann6", "--train-steps", 1, "--no-use-tensorboard", "--experiment-dir", "runs/points")
    monkeypatch.setenv("COLUMNS", "70")
    text = cli("--compare", "runs").out
    assert max(map(len, text.splitlines())) <= 70 and len(re.findall("^slow ", text, re.M)) > 1
    assert "test loss" in text and "optimizer.lr" in text and "distillation" not in text
