import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT
from trainer import load_config
from trainer.commands.flags import _build_parser
from trainer.tools.sweep.space import read_space

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("release", ["this", "first"])
def test_the_python_examples_run(release):
    """The first release's examples are kept as they were, since the interface promises that they go on working."""
    first = (ROOT / "tests/checkpoints/stored/format-1/python_examples.txt").read_text()
    Path("examples.py").write_text("\n".join(blocks(ROOT / "docs/python.md", "python")) if release == "this" else first)
    result = subprocess.run([sys.executable, "examples.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert Path("own.onnx").exists()


@pytest.mark.parametrize(
    ("page", "file"),
    [
        ("own-parts.md", "net.py"),
        ("own-parts.md", "scores.py"),
        ("tasks/minimization.md", "valley.py"),
        ("tasks/your-own.md", "line.py"),
    ],
)
def test_an_example_file_trains_by_its_documented_command(cli, page, file):
    examples = blocks(ROOT / "docs" / page, "python")
    Path(file).write_text(next((text for text in examples if text.startswith(f"# {file}")), examples[0]))
    np.savetxt("points.txt", np.ones((40, 2)))
    flags = re.search(rf"^python train\.py (.*{file}.*)", (ROOT / "docs" / page).read_text(), re.MULTILINE)[1]
    assert cli(*flags.split(), "--stop-at-step", 2, "--json").json["global_step"] == 2


def test_the_tutorial_leads_from_photos_to_a_served_model(cli):
    page = ROOT / "docs/tutorial.md"
    _install, make_photos, *training, serve = blocks(page, "sh")
    Path("docs").symlink_to(ROOT / "docs")

    def shell(script):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(["sh", "-ec", script], text=True, env=os.environ | {"PATH": path})

    shell(make_photos)
    commands = [line.removeprefix("python train.py ").split() for line in "".join(training).splitlines()]
    results = [cli(*flags) for flags in commands]  # in this process, to import MXNet only once
    assert [result.status for result in results] == [0] * len(results), results
    paused, resumed, _tested, predicted, _exported = results
    assert "Paused at step 16" in paused.err
    assert "Finished 4 epochs (32 steps)" in resumed.err

    served = [line.split("\t") for line in shell(serve).splitlines()]
    rows = [line.split(",") for line in predicted.out.splitlines()[1:]]
    shown = [line.split("\t") for line in blocks(page, "text")[-1].splitlines()]
    assert [row[:2] for row in served] == [row[:2] for row in rows] == [row[:2] for row in shown]
    np.testing.assert_allclose([float(row[2]) for row in served], [float(row[2]) for row in rows], atol=1e-3)


def test_the_yaml_examples_are_valid_settings():
    examples = [text for page in PAGES for text in blocks(page, "yaml")]
    assert examples
    for text in examples:
        Path("example.yaml").write_text(text)
        is_sweep = "{low: " in text
        assert read_space(Path("example.yaml")) if is_sweep else load_config("example.yaml").given


@each_page
def test_commands_use_real_flags(page):
    commands = re.findall(r"(?:train\.py|gluon-train) (--[^`\n]*)", page.read_text())
    assert set(re.findall(r"--[\w-]+", " ".join(commands))) <= _build_parser()._option_string_actions.keys()


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
