"""The rows below a header, without what people put among them: repeated headers, totals and notes."""

import logging
import re
from collections.abc import Iterable, Iterator

from data.tables.cells import MISSING_AMONG_NUMBERS
from data.tables.fields import Row
from data.tables.header import Header
from data.tables.numbers import is_number

log = logging.getLogger(__name__)

_TOTAL = r"(grand |sub-? ?)?totals?|summe|gesamt\w*|totale|totaal|合計|合计"
_SUBTOTAL = re.compile(r"(grand |sub-? ?)totals?:?", re.IGNORECASE)
_GROUP_TOTAL = re.compile(rf"(.+ )?({_TOTAL})( .+)?:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"({_TOTAL}|sum|average|avg|mean|median|count|mittelwert|moyenne)( \(.*\))?:?", re.IGNORECASE)
_LEAST_ROWS_ABOVE_A_FOOTER = 3
_MOST_FOOTER_ROWS = 20


def body_rows(rows: Iterable[Row], header: Header, place: str) -> Iterator[Row]:
    """Rows with one cell for each name, or with a fault."""
    rows = (row for row in rows if row.line > header.last_line)
    if len(header.names) > 1:
        rows = _without_extras((row for row in rows if row.cells != header.cells), header, place)
    return (_fitted(row, header) for row in rows)


def _without_extras(rows: Iterable[Row], header: Header, place: str) -> Iterator[Row]:
    footer: dict[str, Row] = {}  # by their word; they are data after all if more data follows
    data_words: set[str] = set()  # such as the rating "Average"
    count, previous = 0, list[str]()
    for row in rows:
        word = "" if row.fault else _lone_word(row.cells)
        if _is_comment(row, header) or (word and _is_subtotal(word, row.cells, previous)):
            _leave_out(row, place)
            continue
        is_summary = bool(word and _SUMMARY.fullmatch(word))
        is_new = word and word not in data_words and word not in footer
        has_room = count >= _LEAST_ROWS_ABOVE_A_FOOTER and len(footer) < _MOST_FOOTER_ROWS
        if is_new and has_room and (is_summary or _is_note(row, header)):
            footer[word] = row
            continue
        if footer or is_summary:
            for each_word, each in [*footer.items(), (word, row)]:
                if each_word not in data_words and re.fullmatch(_TOTAL, each_word.lower()):
                    log.warning("%s, line %d says '%s', but is read as data.", place, each.line, each_word)
                data_words.add(each_word)
        yield from footer.values()
        yield row
        count, previous, footer = count + 1, row.cells, {}
    for row in footer.values():
        _leave_out(row, place)


def _lone_word(cells: list[str]) -> str:
    """The row's first cell that holds anything, if it may head a total or a note and only numbers follow it."""
    first = next(filter(None, cells))
    if first[0].isdigit() and " " not in first:
        return ""
    rest = cells[cells.index(first) + 1 :]
    if any(rest) and not (_SUMMARY.fullmatch(first) or (len(first) < 100 and _GROUP_TOTAL.fullmatch(first))):
        return ""
    is_alone = all(cell in MISSING_AMONG_NUMBERS or is_number(cell) for cell in rest)
    return first if is_alone and (" " in first or not is_number(first)) else ""  # "(24 rows)" reads as a number too


def _is_subtotal(word: str, cells: list[str], previous: list[str]) -> bool:
    """Whether a row is surely a total: it says so, and has a word where numbers belong or nothing where words do."""
    if _SUBTOTAL.fullmatch(word):
        return True
    pairs = [(cell, above) for cell, above in zip(cells, previous, strict=False) if above not in MISSING_AMONG_NUMBERS]
    breaks_pattern = any((cell == word) if is_number(above) else not cell for cell, above in pairs)
    return breaks_pattern and len(word) < 100 and bool(_GROUP_TOTAL.fullmatch(word))


def _is_comment(row: Row, header: Header) -> bool:
    return len(row.cells) < len(header.names) and row.cells[0].startswith("# ")


def _is_note(row: Row, header: Header) -> bool:
    """Spreadsheets pad a note with separators; with only two columns, that is a row with a missing value."""
    return not any(row.cells[1:]) and (len(row.cells) == 1 or len(header.names) > 2)


def _leave_out(row: Row, place: str) -> None:
    text = " ".join(filter(None, row.cells))
    log.warning("%s, line %d is a total or a note, and is left out: %.60s", place, row.line, text)


def _fitted(row: Row, header: Header) -> Row:
    found, needed = len(row.cells), len(header.names)
    if found == needed or row.fault:
        return row
    # A surplus of empty cells is harmless only if it is usual: in a single row, it may come from an unquoted separator.
    if needed < found <= max(header.width, len(header.cells)) and not any(row.cells[needed:]):
        return Row(row.line, row.cells[:needed])
    cure = "Put quotes round a field that holds the separator" if found > needed else "Complete or remove the line"
    return row._replace(fault=f"has {found} fields, but the table has {needed} columns. {cure}")
