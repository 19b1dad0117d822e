"""What users can say about their tables."""

from dataclasses import dataclass
from typing import Literal

from trainer.base.settings import setting

ColumnKind = Literal["number", "date", "category", "text", "id"]


@dataclass(frozen=True)
class TableOptions:
    """Tables"""

    label: tuple[str, ...] = setting(
        (), "the column to predict; for regression or tags, also several", flag="label", metavar="COLUMN"
    )
    ignore: tuple[str, ...] = setting((), "columns not to learn from", flag="ignore", metavar="A,B")
    test_fraction: float = setting(
        0.2, "share of the rows to test on, if no test file is given", flag="test-fraction", least=0, below=1
    )
    kinds: dict[str, ColumnKind] = setting(
        dict, "maps a column's name to its kind: number, date, category, text or id (default: recognised)"
    )
    missing: tuple[str, ...] = setting((), "more spellings of a missing value, such as -999")
    header_line: int | None = setting(None, "the line that names the columns; 0: none (default: found)", least=0)
    decimal: Literal["point", "comma"] | None = setting(
        None, "the decimal mark, if the file does not make it clear", may_change=True
    )
    date_order: Literal["day-first", "month-first"] | None = setting(
        None, "what 01/02/2024 means, if the file does not make it clear", may_change=True
    )
    encode: bool = setting(
        True, "scale numbers and labels, and encode categories; false: the network gets every column unchanged"
    )
    max_categories: int = setting(256, "how many of a column's commonest values get a category of their own", least=1)
    max_features: int = setting(50_000, "how many of a LIBSVM file's commonest features are used", least=1)
    max_characters: int = setting(256, "how many characters of a text the network char_rnn reads", least=1)
