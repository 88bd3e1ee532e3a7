"""Read a catalogue, and graded judgments of it."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import duckdb
import orjson

from es_rank.errors import LogError
from es_rank.logs.layout import plain_name
from es_rank.stored.queries import normalise_query
from es_rank.tables.database import Database

Grades = dict[str, dict[str, float]]
# Amazon's ESCI labels come as 100, 10, 1 and 0, which overstates how far apart they are.
_ESCI_GRADES = {100.0: 1.0, 10.0: 0.4, 1.0: 0.1, 0.0: 0.0}


def records(database: Database, file: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The rows of a CSV, JSON Lines or Parquet file."""
    suffixes = {suffix.lower() for suffix in Path(file).suffixes}
    options = "read_csv(?, all_varchar = true, header = true)"
    reader = (
        "read_parquet(?)"
        if ".parquet" in suffixes
        else "read_json(?)"
        if suffixes & {".json", ".jsonl", ".ndjson"}
        else options
    )
    try:
        result = database.execute(f"FROM {reader}", os.fspath(file))
        names = [column[0] for column in result.description]
        return [
            dict(zip(names, row, strict=True)) for row in result.fetchall() if any(cell is not None for cell in row)
        ]
    except duckdb.Error as error:
        raise LogError(f"Cannot read {file}: {str(error).splitlines()[0]}") from error


def column(rows: list[dict[str, Any]], file: object, *names: str) -> str:
    """The first of these columns that the rows have, however it is spelt."""
    found = {plain_name(name): name for name in reversed(rows[0] if rows else {})}
    for name in names:
        if name in (rows[0] if rows else ()):
            return name
        if plain_name(name) in found:
            return found[plain_name(name)]
    raise LogError(f"{file} has no column {' or '.join(names)} (found: {', '.join(found.values()) or 'no rows'}).")


def is_workbench(file: str | os.PathLike[str]) -> bool:
    return Path(file).suffix.lower() == ".json"


def grades(database: Database, file: str | os.PathLike[str]) -> Grades:
    """By normalised query and id, from 0 to 1. Takes a table, or Search Relevance Workbench's JSON."""
    if is_workbench(file):
        try:
            lists = orjson.loads(Path(file).read_bytes())["judgmentRatings"]
            rows = [{"query": each["query"]} | rating for each in lists for rating in each["ratings"]]
        except (ValueError, LookupError, TypeError):
            raise LogError(f"{file} is not a judgment list with `judgmentRatings`. Give that, or a CSV.") from None
    else:
        rows = records(database, file)
    query, doc = column(rows, file, "query", "query_text"), column(rows, file, "doc_id")
    grade = column(rows, file, "relevance", "grade", "rating")
    ratings = [_number(row[grade], file) for row in rows]
    scale = _ESCI_GRADES if 100 in ratings and set(ratings) <= _ESCI_GRADES.keys() else {}
    top = max(*ratings, 1e-9)
    graded: Grades = defaultdict(dict)
    for row, rating in zip(rows, ratings, strict=True):
        graded[normalise_query(str(row[query]))][str(row[doc]).strip()] = scale.get(rating, rating / top)
    return dict(graded)


def _number(value: Any, file: object) -> float:
    try:
        if 0 <= (number := float(str(value).replace(",", "."))) < 1e9:
            return number
    except ValueError:
        pass
    raise LogError(f"{file} has the grade '{value}'. Grades are numbers from 0 up.")
