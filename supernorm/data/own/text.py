"""A user's file as numbered lines, whatever its encoding, line ends and compression."""

import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from pathlib import Path

from supernorm.errors import DataError

log = logging.getLogger(__name__)

MAX_BYTES, MAX_LINES, MAX_LINE_LENGTH = 512 << 20, 40_000_000, 1 << 20
_BLOCK = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def too_large(path: Path, limit: str) -> DataError:
    return DataError(f"{path} is over the limit of {limit}. Use a part of the data.")


def _content(path: Path) -> bytes:
    """The unpacked bytes. A gzip file is measured before any of it is kept."""
    oversize = too_large(path, f"{MAX_BYTES >> 20} MiB of text, unpacked")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise oversize
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        size = len(content)
        if content.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(content)) as packed:
                size = 0
                while size <= MAX_BYTES and (block := packed.read(_BLOCK)):
                    size += len(block)
            content = gzip.decompress(content) if size <= MAX_BYTES else b""
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is a damaged gzip file ({error}). Pack or fetch it again.") from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Give the path of a text table.") from error
    if size > MAX_BYTES:
        raise oversize
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise too_large(path, f"{MAX_LINES:,} lines")
    return content


def _decodes(content: bytes, encoding: str) -> bool:
    blocks = (content[start : start + _BLOCK] for start in range(0, len(content), _BLOCK))
    try:
        for _ in codecs.iterdecode(blocks, encoding):
            pass
    except UnicodeError:
        return False
    return True


def _encoding(path: Path, content: bytes) -> str:
    start = content[:4096]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{path} is a workbook or a zip file. Save or unpack the table as CSV.")
    candidates = [name for mark, name in _MARKS.items() if start.startswith(mark)][:1]
    if not candidates:
        even, odd = (start[first::2].count(0) > len(start) / 4 for first in (0, 1))
        candidates = ["utf-8", "cp1252"] if even == odd else ["utf-16-be" if even else "utf-16-le"]
    encoding = next((name for name in candidates if _decodes(content, name)), None)
    if encoding is None or (encoding == "cp1252" and b"\0" in start):
        raise DataError(f"{path} is not text in UTF-8 or UTF-16. Save the table as CSV in UTF-8.")
    if encoding == "cp1252":
        log.warning(
            "%s is not UTF-8 and is read as Windows-1252. If names look wrong, save it as UTF-8.", path
        )
    return encoding


class Text:
    """Yields (line number, line) as often as it is asked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = _content(path)
        self._encoding = _encoding(path, self._content)

    def __iter__(self) -> Iterator[tuple[int, str]]:
        file = io.TextIOWrapper(io.BytesIO(self._content), self._encoding)
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise too_large(self.path, f"{MAX_LINE_LENGTH:,} characters a line (line {number})")
            if "\0" in line:
                raise DataError(f"{self.path}, line {number}: a NUL character. Save the table as plain CSV.")
            yield number, line
