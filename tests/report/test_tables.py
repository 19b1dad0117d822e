from trainer import Summary
from trainer.report import tables


def test_any_task_s_details_are_shown():
    details = {"split": "test", "best_start": 3, "point": [0.5] * 25, "head": {"rows": [{"a": 1}, {"b": 0.25}]}}
    summary = Summary("finished", "custom", 0, {"test": 7}, [], 0, 0, {"test": {"loss": 0.5}}, None, None, details)
    lines = [" ".join(line.split()) for line in tables.test_report(summary).splitlines()]
    assert lines[0] == "Scored 7 test samples" and "best start 3" in lines
    assert f"point {'0.5000, ' * 20}and 5 more" in lines
    assert lines[-4:] == ["head/rows", "a b", "1 -", "- 0.2500"]
