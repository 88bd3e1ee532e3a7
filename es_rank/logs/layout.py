"""Work out from the start of a file what kind of log it is, and where its columns are."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, get_args

import orjson

from es_rank.config import Column, Config
from es_rank.errors import LogError

ROLLUP_COLUMN = "es_rank_rollup"  # which only a rollup has, and which holds its format
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50  # among which a CSV's header is looked for
_JSON_STARTS_WITHIN = 2000  # characters
_MAX_JSON_DEPTH = 8
_MAX_SEGMENTS = 20
_NAMES_QUOTED, _CHARACTERS_QUOTED = 20, 40  # in an error
_ENGAGEMENT = ("action", "clicked", "clicks")
_MAY_START_LATER = ("search_id", "query", "position", "user_id", "session_id", "scope", "slot", "swapped", "propensity")
_OTHER_NAMES = {
    "timestamp": ("date", "time"),
    "search_id": ("query_id",),
    "query": ("user_query",),
    "doc_id": ("object_id", "event_attributes.object.object_id"),
    "position": ("ordinal", "event_attributes.position.ordinal"),
    "action": ("action_name",),
    "session_id": ("client_id", "user_pseudo_id", "anonymous_id"),
}
# What else a query's column is called, as the plain name of the last part of its path.
_QUERY_NAME = re.compile(
    r"q|(user|raw|original|typed|site)?"
    r"(search(ed)?(text|string|words?|for)|(search(ed)?)?(query|queries|terms?|keywords?|phrase)(text|string|terms?)?)"
)


class NotALogError(LogError):
    """Nothing in the file looks like a log."""


@dataclass(frozen=True)
class Layout:
    container: str  # csv, json or parquet
    shape: str  # events, impressions, counts, ubi, metarank or rollup
    # For each of our columns: its index in a CSV, its JSON pointer, or its Parquet name.
    columns: Mapping[str, Any] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)  # in Parquet
    separator: str = ","
    skip: int = 0  # rows of a CSV, up to and including its header
    width: int = 0
    id_heading: str = ""  # by which a repeated header is known
    root: str = ""  # the JSON pointer to a record within its line
    unread: tuple[str, ...] = ()  # if it has no query, the columns that might be one

    def is_typed(self, column: str) -> bool:
        """Whether Parquet holds it as a time or a whole number already, so that it needs no parsing."""
        sql_type = self.types.get(column, "")
        if column == "timestamp":
            return sql_type.startswith(("TIMESTAMP", "DATE"))
        return column in ("position", "impressions", "clicks") and sql_type.endswith(("INT", "INTEGER"))


@dataclass(frozen=True)
class _Header:
    """A row of a CSV, split by one separator, that may be its header."""

    names: list[str]
    separator: str
    row_number: int
    columns: dict[str, str]

    def likelihood(self) -> tuple[int, int, int]:
        """The most known columns win, then the earliest row, then the separator that splits it most."""
        return len(self.columns), -self.row_number, len(self.names)


def of_parquet(types: Mapping[str, str], config: Config) -> Layout:
    if ROLLUP_COLUMN in types:
        return Layout("parquet", "rollup")
    shape, columns, unread = _columns(types, config)
    return Layout("parquet", shape, columns, {ours: types[theirs] for ours, theirs in columns.items()}, unread=unread)


def of_text(start: bytes, config: Config) -> Layout | None:
    """None for a file with nothing in it."""
    # Incremental, because `start` may end in the middle of a character.
    text = codecs.getincrementaldecoder("utf-8-sig")().decode(start)
    if not text.strip():
        return None
    if re.match(r"\s*\[\s*\{", text):
        raise LogError("it is one JSON array. Save it as JSON Lines, one object on each line")
    if re.search(r'^\s*\{\s*"', text[:_JSON_STARTS_WITHIN], re.MULTILINE):
        return _of_json(text, config)
    return _of_csv(text, config)


def _of_csv(text: str, config: Config) -> Layout:
    candidates = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            for number, row in enumerate(islice(rows, _TITLE_ROWS), 1):
                candidates.append(_Header(row, separator, number, _match(row, config)))
    if not candidates:
        raise NotALogError("it has no header row. Save it as CSV, TSV, JSON Lines or Parquet")
    header = max(candidates, key=_Header.likelihood)
    shape, columns, unread = _columns(header.names, config)
    return Layout(
        "csv",
        shape,
        {ours: header.names.index(theirs) for ours, theirs in columns.items()},
        separator=header.separator,
        skip=header.row_number,
        width=len(header.names),
        id_heading=columns["doc_id"].strip(),
        unread=unread,
    )


def _of_json(text: str, config: Config) -> Layout:
    records = list(_records(text))
    root = "/_source" if any("_source" in record for record in records) else ""
    records = [record.get("_source", record) for record in records]
    pointers = {".".join(path): _pointer(path) for record in records for path in _paths(record)}
    native = plain_name(config.columns.get("doc_id", "doc_id")) in map(plain_name, pointers)
    if not native and ("action_name" in pointers or {"query_id", "user_query"} <= pointers.keys()):
        return Layout("json", "ubi", root=root)
    if not native and {"event", "id", "timestamp"} <= pointers.keys():
        return Layout("json", "metarank", root=root)
    shape, columns, unread = _columns(pointers, config)
    # JSON may leave out an empty key for longer than the start that we read.
    later = {name: f"/{name}" for name in _MAY_START_LATER}
    return Layout(
        "json", shape, later | {ours: pointers[theirs] for ours, theirs in columns.items()}, root=root, unread=unread
    )


def _records(text: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        with suppress(orjson.JSONDecodeError):  # counted when the whole file is read
            if isinstance(record := orjson.loads(line), dict):
                yield record


def _paths(record: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if not isinstance(record, dict) or len(above) > _MAX_JSON_DEPTH:
        yield above
        return
    for key, value in record.items():
        yield from _paths(value, (*above, key))


def _pointer(path: tuple[str, ...]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _columns(names: Collection[str], config: Config) -> tuple[str, dict[str, str], tuple[str, ...]]:
    """A native file's shape, its name for each of our columns, and its `unread` columns."""
    columns = _match(names, config)
    shape = _shape(columns, names, config)
    others = [name for name in dict.fromkeys(names) if name and name not in columns.values()]
    if "query" not in columns and (query := _query_among(others)):
        columns["query"] = query
    unread = () if "query" in columns else tuple(name[:_CHARACTERS_QUOTED] for name in others)
    return shape, columns | _segments(shape, columns, names), unread


def _query_among(names: list[str]) -> str | None:
    likely = [name for name in names if _QUERY_NAME.fullmatch(plain_name(name.rpartition(".")[2]))]
    if len(likely) > 1:
        raise LogError(
            f"it has no column 'query', and any of {', '.join(likely)} could be it. Set query under [columns]"
        )
    return likely[0] if likely else None


def _match(names: Iterable[str], config: Config) -> dict[str, str]:
    """Our column names, mapped to the file's."""
    by_plain: dict[str, str] = {}
    for name in names:
        by_plain.setdefault(plain_name(name), name)
    mapped = {ours: by_plain.get(plain_name(theirs)) for ours, theirs in config.columns.items()}
    columns: dict[str, str] = {ours: theirs for ours, theirs in mapped.items() if theirs is not None}
    for ours in get_args(Column):
        for name in (ours, *_OTHER_NAMES.get(ours, ())):
            if (theirs := by_plain.get(plain_name(name))) and theirs not in columns.values():
                columns.setdefault(ours, theirs)
    return columns


def _segments(shape: str, columns: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """The other columns of counts, such as a platform, which can tell two rows for one cell apart."""
    if shape != "counts":
        return {}
    others = sorted({name for name in names if name and name not in columns.values()})
    return {f"segment_{number}": name for number, name in enumerate(others[:_MAX_SEGMENTS])}


def _shape(columns: Mapping[str, str], names: Iterable[str], config: Config) -> str:
    found = ", ".join(name[:_CHARACTERS_QUOTED] for name in islice(names, _NAMES_QUOTED)) or "none"
    # One familiar name may be chance. With more, this is a log that lacks something.
    error = LogError if len(columns) > 1 else NotALogError
    for ours, theirs in ({"doc_id": "doc_id"} | config.columns).items():
        if ours not in columns:
            raise error(f"it has no column '{theirs}' (found: {found}). Set {ours} under [columns]")
    if not any(name in columns for name in _ENGAGEMENT):
        raise error(f"it has no column action, clicked or clicks (found: {found}). Set one under [columns]")
    if "action" in columns:
        return "events"
    return "impressions" if "clicked" in columns else "counts"
