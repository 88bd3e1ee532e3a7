"""Work out from the start of a file what kind of log it is, and where its columns are."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, get_args

import orjson

from es_rank.config import Column, Config
from es_rank.errors import LogError

ROLLUP_MARK = "es_rank_rollup"
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_ENGAGEMENT = ("action", "clicked", "clicks")
_OTHER_NAMES = {
    "timestamp": ("date", "time"),
    "search_id": ("query_id",),
    "query": ("user_query",),
    "doc_id": ("object_id", "event_attributes.object.object_id"),
    "position": ("ordinal", "event_attributes.position.ordinal"),
    "action": ("action_name",),
    "session_id": ("client_id",),
}


class NotALogError(LogError):
    """Nothing in the file looks like a log."""


@dataclass(frozen=True)
class Layout:
    container: str  # csv, json or parquet
    shape: str  # events, impressions, counts, ubi, metarank or rollup
    # For each of our columns: its index in a CSV, its JSON pointer, or its Parquet name.
    columns: Mapping[str, Any] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    separator: str = ","
    skip: int = 0
    width: int = 0
    id_heading: str = ""
    root: str = ""


def of_parquet(types: Mapping[str, str], config: Config) -> Layout:
    if ROLLUP_MARK in types:
        return Layout("parquet", "rollup")
    columns = _match(types, config)
    shape = _shape(columns, types, config)
    columns |= _segments(shape, columns, types)
    return Layout("parquet", shape, columns, {ours: types[theirs] for ours, theirs in columns.items()})


def of_text(head: bytes, config: Config) -> Layout | None:
    """None for a file with nothing in it."""
    # Incremental, because the head may end in the middle of a character.
    text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
    if not text.strip():
        return None
    if re.match(r"\s*\[\s*\{", text):
        raise LogError("it is one JSON array. Save it as JSON Lines, one object on each line")
    return _of_json(text, config) if re.search(r'^\s*\{\s*"', text[:2000], re.M) else _of_csv(text, config)


def _of_csv(text: str, config: Config) -> Layout:
    candidates = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            for number, row in enumerate(islice(rows, _TITLE_ROWS)):
                candidates.append((_match(row, config), row, separator, number + 1))
    if not candidates:
        raise NotALogError("it has no header row. Save it as CSV, TSV, JSON Lines or Parquet")
    columns, header, separator, skip = max(candidates, key=lambda each: (len(each[0]), -each[3], len(each[1])))
    shape = _shape(columns, header, config)
    columns |= _segments(shape, columns, header)
    indices = {ours: header.index(theirs) for ours, theirs in columns.items()}
    return Layout("csv", shape, indices, {}, separator, skip, len(header), columns["doc_id"].strip())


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
    columns = _match(pointers, config)
    shape = _shape(columns, pointers, config)
    columns |= _segments(shape, columns, pointers)
    # JSON may leave out an empty key for longer than the head that we read.
    later = {name: f"/{name}" for name in ("search_id", "query", "position", "user_id", "session_id")}
    return Layout("json", shape, later | {ours: pointers[theirs] for ours, theirs in columns.items()}, root=root)


def _records(text: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        with suppress(orjson.JSONDecodeError):  # counted when the whole file is read
            if isinstance(record := orjson.loads(line), dict):
                yield record


def _paths(record: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if not isinstance(record, dict) or len(above) > 8:
        yield above
        return
    for key, value in record.items():
        yield from _paths(value, (*above, key))


def _pointer(path: tuple[str, ...]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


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
    others = sorted({name for name in names if name and name not in columns.values()})[:20]
    return {f"segment_{number}": name for number, name in enumerate(others) if shape == "counts"}


def _shape(columns: Mapping[str, str], names: Iterable[str], config: Config) -> str:
    found = ", ".join(name[:40] for name in islice(names, 20)) or "none"
    error = LogError if len(columns) > 1 else NotALogError
    for ours, theirs in ({"doc_id": "doc_id"} | config.columns).items():
        if ours not in columns:
            raise error(f"it has no column '{theirs}' (found: {found}). Set {ours} under [columns]")
    if not any(name in columns for name in _ENGAGEMENT):
        raise error(f"it has no column action, clicked or clicks (found: {found}). Set one under [columns]")
    return "events" if "action" in columns else "impressions" if "clicked" in columns else "counts"
