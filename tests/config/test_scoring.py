from trainer.config.schema import SETTINGS
from trainer.config.scoring import settings_behind
from trainer.tasks import SPECS


def test_specs_name_real_settings():
    assert {key for spec in SPECS for key in spec.scoring_settings} <= SETTINGS.keys()


def test_a_setting_counts_only_for_the_metrics_that_it_changes():
    assert "text.max_vocabulary" in settings_behind("perplexity", "language-model", "text")
    assert "loss.label_smoothing" in settings_behind("loss", "classification", "images")
    assert settings_behind("accuracy", "classification", "images") == []
