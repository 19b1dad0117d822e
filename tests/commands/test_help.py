import re
import sys
from dataclasses import dataclass, fields

import pytest

from tests.support import ROOT
from trainer.base.settings import setting
from trainer.commands.flags import _build_parser
from trainer.commands.gluoncv.aliases import ALIASES, SHORT_FORMS
from trainer.commands.help import entries
from trainer.commands.help.reference import COMMAND, reference
from trainer.commands.help.screens import WIDTH, help_text
from trainer.commands.help.topics import topics
from trainer.commands.program import program
from trainer.config.schema import SECTIONS, SETTINGS, Config, Setting
from trainer.tasks import SPECS


@pytest.fixture(autouse=True)
def _started_as_in_the_readme(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py"])
    monkeypatch.setattr(sys, "orig_argv", ["python", "train.py"])


def flags_in(text):
    return set(re.findall(r"--[a-z][\w-]*", text.replace("[no-]", "")))


def test_the_reference_of_settings_is_up_to_date():
    is_current = (ROOT / "docs/settings.md").read_text(encoding="utf-8") == reference()
    assert is_current, f"docs/settings.md is stale. Rewrite it with: {COMMAND}"


def test_the_short_help_is_one_screen_of_real_flags_and_names_every_topic(cli):
    result = cli("--help")
    lines = result.out.splitlines()
    assert result.status == 0 and len(lines) <= 36 and max(map(len, lines)) <= WIDTH
    assert "  python train.py --data houses.csv --label price" in lines
    assert {"--sweep", "--compare"} <= flags_in(result.out) <= _build_parser()._option_string_actions.keys()
    assert {*topics(), "gluoncv"} <= set(re.findall(r"[\w-]+", result.out.partition("TOPIC")[2]))


def test_all_has_every_flag_within_the_width():
    text = help_text("all")
    known = {flag for flag in _build_parser()._option_string_actions if not flag.startswith("--no-")}
    assert known - flags_in(text) == {"-h", *(form for forms in SHORT_FORMS.values() for form in forms)}
    assert max(map(len, text.splitlines())) <= WIDTH


def test_each_setting_is_in_one_topic_and_gluoncv_s_flags_in_theirs():
    assert sorted(entry.key for topic in topics().values() for entry in topic.entries if entry.key) == sorted(SETTINGS)
    assert ALIASES.keys() <= flags_in(help_text("gluoncv"))
    assert all(help_text(spec.name).count("\n") for spec in SPECS)


def test_a_new_mode_and_a_new_section_need_no_line_in_the_help(monkeypatch):
    @dataclass
    class Juggling:
        """Keeping things up"""

        balls: int = setting(3, "in the air", least=1)
        rehearse: bool = setting(False, "only pretend", flag="rehearse")

    defaults = {key: Config()[key] for key in SETTINGS} | {"juggling.balls": 3, "mode.rehearse": False}
    monkeypatch.setitem(SECTIONS, "juggling", Juggling)
    for key, field in zip(("juggling.balls", "mode.rehearse"), fields(Juggling), strict=True):
        monkeypatch.setitem(SETTINGS, key, Setting(key, field, field.type))
    monkeypatch.setattr(entries, "_DEFAULTS", defaults)
    assert "juggling" in help_text("") and "--rehearse" in help_text("modes")
    assert help_text("juggling") == "Keeping things up:\n  --set juggling.balls=N    in the air (default: 3)"
    assert "## Keeping things up" in reference()


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("--help optimizer", "Optimizer:"),
        ("-h Optimizer", "Optimizer:"),
        ("--help=tfrecords", "TFRecords:"),
        ("--help records", "TFRecords:"),
        ("--epochs --wrong --help schedule", "Learning-rate schedule:"),
        ("--help --json", "Train, resume and test"),
        ("--help batch_size", "  --batch-size N"),
        ("--help=--no-shuffle", "  --[no-]shuffle"),
        ("--help data.mixup_alpha", "  --set data.mixup_alpha=X"),
        ("--help num-gpus", "  --num-gpus"),
        ("train_cifar10.py --help", "GluonCV's flags:"),
    ],
)
def test_ways_to_ask(cli, line, start):
    result = cli(*line.split())
    assert result.status == 0 and result.out.startswith(start)


def test_a_wrong_topic_names_the_right_ones(cli):
    result = cli("--help", "optimiser")
    assert (result.status, result.out) == (2, "") and "Did you mean 'optimizer'" in result.err
    assert all(name in result.err for name in (*topics(), "gluoncv", "all"))
    assert "Did you mean 'sweep'" in cli("--help", "sweeps").err


def test_no_setting_has_two_defaults():
    every = [entry for topic in topics().values() for entry in topic.entries]
    assert [entry.key for entry in every if entry.default and "default:" in entry.meaning] == []


def test_the_program_is_named_so_that_it_can_be_pasted(monkeypatch, tmp_path):
    (command := tmp_path / "gluon-train").touch(0o755)
    monkeypatch.setattr(sys, "argv", [str(command)])
    assert program() == str(command)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert program() == "gluon-train"
    (link := tmp_path / "train_cifar10.py").symlink_to(ROOT / "train.py")
    monkeypatch.setattr(sys, "argv", [str(link)])
    assert program() == f"python {ROOT / 'train.py'}"
