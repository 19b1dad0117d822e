from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingSettings:
    """Question answering"""
