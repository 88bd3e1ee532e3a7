"""Make a text file strict CSV or JSON Lines, so that no row can swallow others unseen.

People type quotes, and many logs do not escape them. So a quote opens a cell only where the cell also closes properly.
Bytes pass through as Latin-1, which keeps them all.
"""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

MAX_LINE_BYTES = 2_000_000
_CHUNK_BYTES = MAX_LINE_BYTES // 2
_UNREADABLE = "\0\n"  # stands for a row that is left out


class Malformed(NamedTuple):
    rows: int = 0
    example: str = ""

    def plus(self, other: Malformed) -> Malformed:
        return Malformed(self.rows + other.rows, self.example or other.example)


class _Quoting:
    def __init__(self, separator: str, width: int) -> None:
        mark = re.escape(separator)
        quoted = rf'(?<![^{mark}\n])"[^"\n]*+(?:""[^"\n]*+)*+"(?![^{mark}\r\n])'
        self.separator, self.width = separator, width
        self.proper = re.compile(rf'[^"]*+(?:{quoted}[^"]*+)*+')
        self.cell = re.compile(rf'({quoted})|(?<![^{mark}])[^{mark}\n]*"[^{mark}\n]*')
        # Only a program that quotes its cells writes these.
        self.deliberate = re.compile(rf'(?={quoted})"[^"]*(?:{mark}|"")')

    def is_row(self, line: str) -> bool:
        """If its stray quotes are taken as typed."""
        return self.cell.sub("", line).count(self.separator) + 1 == self.width

    def escaped(self, line: str) -> str:
        return self.cell.sub(lambda cell: cell[1] or '"' + cell[0].replace('"', '""') + '"', line)


def as_rows(path: Path, separator: str | None, width: int, skip: int, scratch: Path) -> tuple[Path, Malformed]:
    """The file or a copy, and the lines that it leaves out. JSON has no separator, and no heading lines to `skip`."""
    quoting = _Quoting(separator, width) if separator else None
    if _is_regular(path, quoting):
        return path, Malformed()
    malformed, copy = Malformed(), scratch / "rows"
    with path.open(encoding="latin-1") as source, copy.open("w", encoding="latin-1") as target:
        rows = _lines(source)
        target.writelines("\n" for _ in islice(rows, skip))
        if quoting:
            rows = _rejoined(rows, quoting, is_quoted=_has_quoted_cells(path, quoting))
        for number, row in enumerate(rows, skip + 1):
            if row == _UNREADABLE:
                cause = f"is over {MAX_LINE_BYTES:,} bytes, or opens a quote that takes in other rows"
                malformed = malformed.plus(Malformed(1, f"line {number} {cause}"))
            target.write("\n" if row == _UNREADABLE else row)
    return copy, malformed


def _is_regular(path: Path, quoting: _Quoting | None) -> bool:
    """Whether it has one kind of line ending, no long line, and no quote but those around a cell of one line."""
    endings = set()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES) + (last := file.readline(_CHUNK_BYTES)):
            is_bare = b"\r" not in chunk
            endings.add(is_bare)
            if len(last) == _CHUNK_BYTES or len(endings) > 1:
                return False
            if not (is_bare or chunk.count(b"\r") == chunk.count(b"\n") == chunk.count(b"\r\n")):
                return False
            if quoting and b'"' in chunk and not quoting.proper.fullmatch(chunk.decode("latin-1")):
                return False
    return True


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_BYTES):
        is_whole = line.endswith("\n") or len(line) < MAX_LINE_BYTES
        yield line.removesuffix("\n") + "\n" if is_whole else _UNREADABLE
        while line and not line.endswith("\n"):
            line = file.readline(MAX_LINE_BYTES)


def _has_quoted_cells(path: Path, quoting: _Quoting) -> bool:
    with path.open(encoding="latin-1") as file:
        return any('"' in line and quoting.deliberate.search(line) for line in _lines(file))


def _rejoined(lines: Iterator[str], quoting: _Quoting, *, is_quoted: bool) -> Iterator[str]:
    """A row of several lines comes as one, and then nothing for each of the rest, so that the lines can be counted."""
    ahead: deque[str] = deque()
    while line := ahead.popleft() if ahead else next(lines, ""):
        if '"' not in line or quoting.proper.fullmatch(line):
            yield line
            continue
        parts = _until_quotes_pair(line, ahead, lines)
        joined = " ".join(part[:-1] for part in parts) + "\n"
        is_one_row = quoting.proper.fullmatch(joined) and quoting.is_row(joined)
        is_many_rows = quoting.is_row(parts[0]) and quoting.is_row(parts[-1])
        if is_one_row and (is_quoted or not is_many_rows):
            yield _UNREADABLE if is_many_rows else "".join(parts)
            yield from [""] * (len(parts) - 1)
        else:
            yield quoting.escaped(line)
            ahead.extendleft(reversed(parts[1:]))


def _until_quotes_pair(first: str, ahead: deque[str], lines: Iterator[str]) -> list[str]:
    parts, quotes, size = [first], first.count('"'), len(first)
    while quotes % 2 and size < _CHUNK_BYTES and (line := ahead.popleft() if ahead else next(lines, "")):
        parts.append(line)
        quotes, size = quotes + line.count('"'), size + len(line)
    return parts
