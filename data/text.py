"""Text files as people save them: any common encoding and line ending, gzipped or not."""

import codecs
import logging
from pathlib import Path

from data.archives import gunzipped
from data.cache import shown
from data.files import unreadable
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

# UTF-32's mark starts with UTF-16's, so it goes first.
_MARKED_ENCODINGS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8"),
)


def read_lines(path: Path) -> list[str]:
    """The file's lines without their endings. Blank ones stay, so that errors can give line numbers."""
    try:
        raw = gunzipped(path).read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    text = decode_text(raw, shown(path)).replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def decode_text(raw: bytes, place: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or, failing those, Windows-1252."""
    encoding = _encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place}, line {line} is not valid {encoding} text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{place} is not a text file. Save it as plain UTF-8 text.")
    if encoding == "cp1252":
        log.info("%s is not UTF-8; reading it as Windows-1252", place)
    # Joined files carry byte-order marks in the middle, and DOS tools end a file with Ctrl-Z.
    return text.replace("\ufeff", "").removesuffix("\x1a")


def _encoding(raw: bytes) -> str:
    for marks, encoding in _MARKED_ENCODINGS:
        if raw.startswith(marks):
            return encoding
    head = raw[:4096]
    if head.count(0) > len(head) // 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        raw.decode()
    except UnicodeDecodeError as error:
        # Sound multi-byte characters before the fault mean damaged UTF-8, not another encoding.
        if raw[: error.start].isascii():
            return "cp1252"
    return "utf-8"
