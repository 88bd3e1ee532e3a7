"""Work out from the start of a file what kind of log it is."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, NamedTuple

import orjson

from es_rank.config import Config
from es_rank.logs.columns import Columns, NotALogError, columns_in, known_count
from es_rank.logs.paths import Path, Sample, pointer, within
from es_rank.logs.sql import LISTED_WORD

ROLLUP_COLUMN = "es_rank_rollup"  # which only a rollup has, and which holds its format
SAMPLED_ROWS = 300
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50  # among which a CSV's header is looked for
_JSON_STARTS_WITHIN = 2000  # characters


@dataclass(frozen=True)
class Layout:
    container: str  # csv, json or parquet
    shape: str  # ubi, metarank, rollup, or that of its columns
    columns: Columns | None = None
    names: tuple[str, ...] = ()  # of a CSV's columns
    types: Mapping[str, str] = field(default_factory=dict)  # of Parquet's
    separator: str | None = None
    skip: int = 0  # lines of a CSV, up to and including its header
    root: str = ""  # the JSON pointer to a record within its line

    @property
    def paths(self) -> Mapping[str, list[Path]]:
        return self.columns.paths if self.columns else {}

    @property
    def heads(self) -> list[Path]:
        """The starts of its paths, which the file's own reader gives."""
        return list(dict.fromkeys(self._head(path) for paths in self.paths.values() for path in paths))

    def head_sql(self, head: Path) -> str:
        """A JSON pointer, or else a column as text."""
        if self.container == "json":
            return pointer(head)
        if self.container == "csv":
            return f"c{self.names.index(str(head[0]))}"
        column = '"' + str(head[0]).replace('"', '""') + '"'
        return f"to_json({column})::VARCHAR" if self.types[str(head[0])].endswith((")", "]")) else column

    def sql(self, path: Path) -> str:
        """From the columns `head_0` and on."""
        head = self._head(path)
        return within(f"head_{self.heads.index(head)}", path[len(head) :])

    def is_typed(self, column: str) -> bool:
        """Whether Parquet holds it as a time or a whole number already, so that it needs no parsing."""
        paths = self.paths.get(column, [])
        sql_type = self.types.get(str(paths[0][0]), "") if len(paths) == 1 else ""
        if column == "timestamp":
            return bool(re.fullmatch(r"(TIMESTAMP|DATE)[\w ]*", sql_type))
        return column in ("position", "impressions", "clicks") and sql_type.endswith(("INT", "INTEGER"))

    def _head(self, path: Path) -> Path:
        return tuple(takewhile(lambda step: isinstance(step, str), path)) if self.container == "json" else path[:1]


class _Header(NamedTuple):
    """A row of a CSV, split by one separator, that may be its header."""

    names: list[str]
    separator: str
    last_line: int
    known_columns: int

    def likelihood(self) -> tuple[int, int, int]:
        """The most known columns win, then the earliest row, then the separator that splits it most."""
        return self.known_columns, -self.last_line, len(self.names)


def of_parquet(types: Mapping[str, str], rows: Iterable[str], config: Config, actions: Iterable[str]) -> Layout:
    """`rows` are its first, as JSON."""
    if ROLLUP_COLUMN in types:
        return Layout("parquet", "rollup")
    columns = columns_in(_of_cells(list(types), _records(rows)), config, actions, is_open=False)
    return Layout("parquet", columns.shape, columns, types=types)


def is_json_document(start: bytes) -> bool:
    """One array, or objects that span lines."""
    return re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*\{|\{\s*\n\s*")', start) is not None


def of_text(start: bytes, config: Config, actions: Iterable[str]) -> Layout | None:
    """None for a file with nothing in it."""
    # Incremental, because `start` may end in the middle of a character.
    text = codecs.getincrementaldecoder("utf-8-sig")().decode(start)
    if not text.strip():
        return None
    if re.search(r'^\s*\{\s*"', text[:_JSON_STARTS_WITHIN], re.MULTILINE):
        return _of_json(text, config, actions)
    return _of_csv(text, config, actions)


def _of_csv(text: str, config: Config, actions: Iterable[str]) -> Layout:
    candidates = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            for row in islice(rows, _TITLE_ROWS):
                known = known_count(Sample([dict.fromkeys(row)]), config) if len(row) > 1 else 0
                candidates.append(_Header(row, separator, rows.line_num, known))
    if not candidates:
        raise NotALogError("it has no header row. Save it as CSV, TSV, JSON Lines or Parquet")
    names, separator, skip, _ = max(candidates, key=_Header.likelihood)
    records = []
    for line in islice(io.StringIO(text, newline=None), skip, skip + SAMPLED_ROWS):
        with suppress(csv.Error, ValueError):  # counted when the whole file is read
            records.append(dict(zip(names, next(csv.reader([line], delimiter=separator)), strict=True)))
    columns = columns_in(_of_cells(names, records), config, actions, is_open=False)
    return Layout("csv", columns.shape, columns, tuple(names), separator=separator, skip=skip)


def _of_json(text: str, config: Config, actions: Iterable[str]) -> Layout:
    records = list(_records(text.split("\n")))
    root = "/_source" if any("_source" in record for record in records) else ""
    sample = Sample(record.get("_source", record) for record in records)
    keys = {path[0] for path in sample.paths}
    if not any(map(sample.seen, config.column_names.get("doc_id", ["doc_id"]))):
        if "action_name" in keys or {"query_id", "user_query"} <= keys:
            return Layout("json", "ubi", root=root)
        if {"event", "id", "timestamp"} <= keys and not sample.has("anonymous_id"):
            return Layout("json", "metarank", root=root)
    columns = columns_in(sample, config, actions, is_open=True)
    return Layout("json", columns.shape, columns, root=root)


def _records(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(orjson.JSONDecodeError):  # counted when the whole file is read
            if isinstance(record := orjson.loads(line), dict):
                yield record


def _of_cells(names: list[str], records: Iterable[dict[str, Any]]) -> Sample:
    """A column of text in which every cell is JSON or a list is read as that."""
    records = list(records)
    for name in dict.fromkeys(names):
        filled = [record for record in records if record.get(name) not in (None, "", name)]
        cells = [record[name] for record in filled]
        is_bracketed = all(isinstance(cell, str) and cell[0] + cell[-1] in ("[]", "{}") for cell in cells)
        # An id may have braces of its own.
        if is_bracketed and any(cell[0] == "[" or "," in cell or '"' in cell or cell == "{}" for cell in cells):
            for record in filled:
                record[name] = _nested(record[name])
    return Sample([*records, dict.fromkeys(names)])


def _nested(cell: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(cell) or []
    return [word.strip("'\"") for word in re.findall(LISTED_WORD, cell[1:-1])]
