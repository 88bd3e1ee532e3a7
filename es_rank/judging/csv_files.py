"""CSV files that are safe to open in a spreadsheet, although strangers typed their queries."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

# Where a formula could begin: at the start of a cell, or after what some spreadsheets take for the end of one.
_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@＝＋－＠])')  # noqa: RUF001
_PLAIN_ID = re.compile(r"[\w-]+")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(header) + "\r\n")
        writer.writerows(map(_inert, header, row, strict=True) for row in rows)


def fits_quepid(query: str, doc_id: str) -> bool:
    """Quepid reads line by line, and takes one with a comma in a cell only if it has exactly two quotation marks."""
    text = query + doc_id
    if "\n" in text or "\r" in text:
        return False
    cells_with_commas = sum("," in cell for cell in (query, doc_id))
    return cells_with_commas == 0 or (cells_with_commas == 1 and '"' not in text)


def write_quepid(path: Path, rows: Iterable[tuple[str, str, int]]) -> None:
    header = ("query", "docid", "rating")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_MINIMAL, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_inert, header, row, strict=True) for row in rows)


def _inert(column: str, cell: Any) -> Any:
    """Text that a spreadsheet would run gets an apostrophe. An id such as -5 is harmless, and stays whole."""
    is_risky = isinstance(cell, str) and (column in ("query", "scope") or not _PLAIN_ID.fullmatch(cell))
    return _FORMULA.sub("'", cell) if is_risky else cell
