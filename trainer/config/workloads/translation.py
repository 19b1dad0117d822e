from dataclasses import dataclass


@dataclass(frozen=True)
class TranslationSettings:
    """Translation"""
