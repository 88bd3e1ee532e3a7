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

from es_rank.engine.client import Json
from es_rank.jobs.querying import body_for

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")  # noqa: RUF001
_PLAIN_ID = re.compile(r"[\w-]+")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run gets a leading apostrophe. An id such as -5 is harmless, and stays whole."""

    def safe(name: str, cell: Any) -> Any:
        is_risky = isinstance(cell, str) and _FORMULA.match(cell) and (name == "query" or not _PLAIN_ID.fullmatch(cell))
        return f"'{cell}" if is_risky else cell

    with path.open("w", newline="", encoding="utf-8") as file:
        # Text is quoted, so that a spreadsheet which splits on semicolons finds no formula after one.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(header) + "\r\n")
        writer.writerows(map(safe, header, row) for row in rows)


def rows_of(table: pa.Table) -> Iterator[Json]:
    for batch in table.to_batches(10_000):
        yield from batch.to_pylist()


def _by_query(table: pa.Table) -> Iterator[tuple[str, Iterator[Json]]]:
    return groupby(rows_of(table), itemgetter("query"))


def write_workbench(path: Path, table: pa.Table) -> None:
    ratings = [
        {
            "query": query,
            "ratings": [{"docId": row["doc_id"], "rating": f"{row['relevance']:.3f}"} for row in rows],
        }
        for query, rows in _by_query(table)
    ]
    about = {"name": "es_rank", "description": "Estimated from clicks", "type": "IMPORT_JUDGMENT"}
    path.write_bytes(orjson.dumps(about | {"judgmentRatings": ratings}))


def write_rank_eval(path: Path, table: pa.Table, body: Any, places: Mapping[str, list[Json]]) -> None:
    """`places` has the `_index` and `_id` of each logged id's documents."""
    requests = [
        {
            "id": query,
            "request": body_for(body, query),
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
