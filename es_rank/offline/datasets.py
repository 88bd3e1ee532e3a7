"""Read a catalogue, and graded judgments of it."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import orjson

from es_rank.errors import LogError
from es_rank.logs.paths import plain_name
from es_rank.logs.sources import File
from es_rank.stored.queries import normalise_query, normalise_scope
from es_rank.tables.database import Database

Grades = dict[str, dict[str, float]]  # by normalised query and id, from 0 to 1

MAX_RATING = 1e9
# Amazon's ESCI labels come as 100, 10, 1 and 0, which overstates how far apart they are.
_ESCI_GRADES = {100.0: 1.0, 10.0: 0.4, 1.0: 0.1, 0.0: 0.0}


@dataclass(frozen=True)
class Records:
    file: File
    rows: list[dict[str, Any]]

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    def column(self, *names: str) -> str:
        """The first of these columns that the rows have, however it is spelt."""
        by_plain_name = {plain_name(name): name for name in reversed(self.columns)}
        for name in names:
            if name in self.columns:
                return name
            if plain_name(name) in by_plain_name:
                return by_plain_name[plain_name(name)]
        found = ", ".join(by_plain_name.values()) or "no rows"
        raise LogError(f"{self.file} has no column {' or '.join(names)} (found: {found}).")


def read_records(database: Database, file: File) -> Records:
    """The rows of a CSV, JSON Lines or Parquet file, less the empty ones."""
    try:
        result = database.execute(f"FROM {_reader(file)}", os.fspath(file))
        names, rows = [column[0] for column in result.description], result.fetchall()
    except duckdb.Error as error:
        raise LogError(f"Cannot read {file}: {str(error).splitlines()[0]}") from error
    return Records(file, [dict(zip(names, row, strict=True)) for row in rows if any(cell is not None for cell in row)])


def is_workbench(file: File) -> bool:
    return Path(file).suffix.lower() == ".json"


def read_grades(database: Database, file: File) -> Grades:
    """Whatever their scope."""
    grades: Grades = defaultdict(dict)
    for (query, _), graded in read_scoped_grades(database, file).items():
        grades[query] |= graded
    return dict(grades)


def read_scoped_grades(database: Database, file: File) -> dict[tuple[str, str | None], dict[str, float]]:
    """By query and scope, from a table or from Search Relevance Workbench's JSON."""
    records = _workbench_records(file) if is_workbench(file) else read_records(database, file)
    query, doc_id = records.column("query", "query_text"), records.column("doc_id")
    rating = records.column("relevance", "grade", "rating")
    scope = next((name for name in records.columns if plain_name(name) == "scope"), "")
    grades: dict[tuple[str, str | None], dict[str, float]] = defaultdict(dict)
    rated = [row for row in records.rows if str(row[rating]).strip() not in ("None", "")]
    if not rated:
        raise LogError(f"No row of {file} has a grade. Fill in its column {rating}.")
    for row, grade in zip(rated, _scaled([_number(row[rating], file) for row in rated]), strict=True):
        grades[normalise_query(str(row[query])), normalise_scope(row.get(scope))][str(row[doc_id]).strip()] = grade
    return dict(grades)


def _reader(file: File) -> str:
    suffixes = {suffix.lower() for suffix in Path(file).suffixes}
    if ".parquet" in suffixes:
        return "read_parquet(?)"
    if suffixes & {".json", ".jsonl", ".ndjson"}:
        return "read_json(?)"
    return "read_csv(?, all_varchar = true, header = true)"


def _workbench_records(file: File) -> Records:
    try:
        lists = orjson.loads(Path(file).read_bytes())["judgmentRatings"]
        return Records(file, [{"query": each["query"]} | rating for each in lists for rating in each["ratings"]])
    except ValueError, LookupError, TypeError:
        raise LogError(f"{file} is not a judgment list with `judgmentRatings`. Give that, or a CSV.") from None


def _scaled(ratings: list[float]) -> list[float]:
    """To the range from 0 to 1."""
    top = max(ratings)
    if top == max(_ESCI_GRADES) and set(ratings) <= _ESCI_GRADES.keys():
        return [_ESCI_GRADES[rating] for rating in ratings]
    return [rating / top for rating in ratings] if top else ratings


def _number(value: Any, file: File) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(str(value).replace(",", "."))) < MAX_RATING:
            return number
    raise LogError(f"{file} has the grade '{value}'. Grades are numbers from 0 up.")
