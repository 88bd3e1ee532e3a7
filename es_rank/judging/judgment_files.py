"""Write judgments in the forms that other tools take."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from es_rank.dsl import Json, without
from es_rank.tuning.querying import body_for

# Where a formula could begin: at the start of a cell, or after what some spreadsheets take for the end of one.
_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@＝＋－＠])')  # noqa: RUF001
_PLAIN_ID = re.compile(r"[\w-]+")
_REFUSED_BY_RANK_EVAL = ("aggs", "aggregations", "highlight", "suggest", "explain", "profile")

# The `_index` and `_id` of each logged id's documents.
Places = Mapping[str, list[Json]]


def _inert(name: str, cell: Any) -> Any:
    """Text that a spreadsheet would run gets an apostrophe. An id such as -5 is harmless, and stays whole."""
    is_risky = isinstance(cell, str) and (name == "query" or not _PLAIN_ID.fullmatch(cell))
    return _FORMULA.sub("'", cell) if is_risky else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(header) + "\r\n")
        writer.writerows(map(_inert, header, row) for row in rows)


def fits_quepid(query: str, doc_id: str) -> bool:
    """Quepid reads line by line, and takes one with a comma in a cell only if it has exactly two quotation marks."""
    text = query + doc_id
    is_one_line = "\n" not in text and "\r" not in text
    return is_one_line and ("," not in text or ('"' not in text and ("," in query) != ("," in doc_id)))


def write_quepid(path: Path, table: pa.Table) -> None:
    header = ("query", "docid", "rating")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_MINIMAL, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_inert, header, (row["query"], row["doc_id"], row["grade"])) for row in rows_of(table))


def rows_of(table: pa.Table) -> Iterator[Json]:
    for batch in table.to_batches(10_000):
        yield from batch.to_pylist()


def _by_query(table: pa.Table) -> Iterator[tuple[str, Iterator[Json]]]:
    return groupby(rows_of(table), itemgetter("query"))


def write_workbench(path: Path, table: pa.Table, places: Places | None) -> None:
    """Workbench compares `_id`. Without `places`, that is the logged id."""

    def rated(rows: Iterator[Json]) -> list[Json]:
        relevance = {
            place["_id"]: row["relevance"]
            for row in rows
            for place in ([{"_id": row["doc_id"]}] if places is None else places[row["doc_id"]])
        }
        return [{"docId": key, "rating": f"{value:.3f}"} for key, value in relevance.items()]

    ratings = [{"query": query, "ratings": rated(rows)} for query, rows in _by_query(table)]
    about = {"name": "es_rank", "description": "Estimated from clicks", "type": "IMPORT_JUDGMENT"}
    path.write_bytes(orjson.dumps(about | {"judgmentRatings": ratings}))


def write_rank_eval(path: Path, table: pa.Table, body: Any, places: Places) -> None:
    requests = [
        {
            "id": query,
            "request": without(body_for(body, query), *_REFUSED_BY_RANK_EVAL),
            "ratings": [place | {"rating": row["grade"]} for row in rows for place in places.get(row["doc_id"], ())],
        }
        for query, rows in _by_query(table)
    ]
    path.write_bytes(orjson.dumps({"requests": requests, "metric": {"dcg": {"k": 10, "normalize": True}}}))


def write_svmlight(path: Path, table: pa.Table, vectors: np.ndarray | None) -> None:
    """A document's vector, if it has one, is its features."""
    features = iter(vectors if vectors is not None else ())
    with path.open("w", encoding="utf-8") as file:
        for number, (query, rows) in enumerate(_by_query(table), 1):
            for row in rows:
                values = "".join(
                    f" {n}:{value:.6g}" for n, value in enumerate(next(features, ()), 1) if not np.isnan(value)
                )
                file.write(f"{row['grade']} qid:{number}{values} # {' '.join(row['doc_id'].split())} {query}\n")
