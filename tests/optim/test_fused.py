from trainer.optim import formulas, fused


def test_the_compiled_rules_have_names_of_their_own(monkeypatch):
    """Cached code is linked by name, so momentum would else take Adam's steps in a process that had used both."""
    monkeypatch.setattr(fused, "Kernel", lambda function, *helpers: function.__qualname__)
    variants = (formulas.adam, 2), (formulas.rmsprop, 2), (formulas.rmsprop, 3), (formulas.momentum, 1)
    assert len({fused._update.__wrapped__(*variant) for variant in variants}) == len(variants)
