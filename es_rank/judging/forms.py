"""Write judgments in the forms that other tools take."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from es_rank.catalogue.contents import Contents
from es_rank.dsl import Json, without
from es_rank.judging import csv_files
from es_rank.judging.request import Request
from es_rank.judging.sharing import Shareable
from es_rank.judging.vectors import Vectors
from es_rank.offline.bodies import body_for
from es_rank.tables.database import statement

_WEIGHT_COLUMNS = ("date", "query", "doc_id", "position", "clicked", "propensity", "weight", "pick_chance", "engaged")
_REFUSED_BY_RANK_EVAL = ("aggs", "aggregations", "highlight", "suggest", "explain", "profile")
_BATCH_ROWS = 10_000

# The `_index` and `_id` of each logged id's documents.
Addresses = Mapping[str, list[Json]]


class Written(NamedTuple):
    rows: pa.Table  # the judgments, less any that the form cannot hold
    notes: tuple[str, ...] = ()


def write_weights(path: Path, shareable: Shareable) -> None:
    impressions = statement("judging/impression_weights", cells=shareable.cells, has_scopes=shareable.has_scopes)
    header = (*_WEIGHT_COLUMNS, "scope") if shareable.has_scopes else _WEIGHT_COLUMNS
    csv_files.write_csv(path, header, shareable.cells.database.stream(impressions))


def write_graded(
    request: Request, rows: pa.Table, vectors: Vectors, contents: Contents | None, *, has_scopes: bool
) -> Written:
    """`contents` is for a form that names documents as the engine does."""
    match request.form:
        case "csv":
            written = rows if has_scopes else rows.drop_columns("scope")
            csv_files.write_csv(request.output, written.column_names, (row.values() for row in _each(written)))
        case "svmlight":
            has_features = request.vectors or request.field
            features = vectors.of(rows["doc_id"].to_pylist()) if has_features else np.empty((len(rows), 0))
            _write_svmlight(request.output, rows, features)
        case _:
            return _write_by_query(request, rows, _addresses(contents) if contents else None)
    return Written(rows)


def _write_by_query(request: Request, rows: pa.Table, addresses: Addresses | None) -> Written:
    """The forms that have one list for a query, and cannot say a scope."""
    kept = _in_busiest_scopes(rows)
    match request.form:
        case "quepid":
            written = _write_quepid(request.output, kept)
        case "workbench":
            written = _write_workbench(request.output, kept, addresses)
        case _:
            written = _write_rank_eval(request.output, kept, request.body, addresses or {})
    if len(kept) == len(rows):
        return written
    note = (
        "This form cannot say a scope, so each query is judged in the one where it has most clicks. "
        f"Results of other scopes, left out: {len(rows) - len(kept):,}. Choose a scope with --scope."
    )
    return Written(written.rows, (note, *written.notes))


def _in_busiest_scopes(rows: pa.Table) -> pa.Table:
    searches = list(zip(rows["query"].to_pylist(), rows["scope"].to_pylist(), strict=True))
    clicks: Counter[tuple[str, str | None]] = Counter()
    for search, earned in zip(searches, rows["clicks"].to_pylist(), strict=True):
        clicks[search] += earned
    busiest = dict(search for search, _ in reversed(clicks.most_common()))
    return rows.filter([busiest[query] == scope for query, scope in searches])


def _write_quepid(path: Path, rows: pa.Table) -> Written:
    kept = rows.filter([csv_files.fits_quepid(row["query"], row["doc_id"]) for row in _each(rows)])
    csv_files.write_quepid(path, ((row["query"], row["doc_id"], row["grade"]) for row in _each(kept)))
    if len(kept) == len(rows):
        return Written(rows)
    note = (
        "Results with commas and quotation marks that Quepid cannot import, left out: "
        f"{len(rows) - len(kept):,}. The csv form has them."
    )
    return Written(kept, (note,))


def _write_workbench(path: Path, rows: pa.Table, addresses: Addresses | None) -> Written:
    """Workbench compares `_id`. Without `addresses`, that is the logged id."""
    if addresses is not None:
        rows = rows.filter([doc_id in addresses for doc_id in rows["doc_id"].to_pylist()])

    def engine_ids(doc_id: str) -> list[str]:
        return [doc_id] if addresses is None else [each["_id"] for each in addresses[doc_id]]

    def ratings(judged: Iterator[Json]) -> list[Json]:
        # Two indices may hold the same `_id`, and it is rated once.
        relevance = {engine_id: row["relevance"] for row in judged for engine_id in engine_ids(row["doc_id"])}
        return [{"docId": engine_id, "rating": f"{value:.3f}"} for engine_id, value in relevance.items()]

    judgment_list = {
        "name": "es_rank",
        "description": "Estimated from clicks",
        "type": "IMPORT_JUDGMENT",
        "judgmentRatings": [{"query": query, "ratings": ratings(judged)} for query, judged in _by_query(rows)],
    }
    path.write_bytes(orjson.dumps(judgment_list))
    return Written(rows)


def _write_rank_eval(path: Path, rows: pa.Table, body: Any, addresses: Addresses) -> Written:
    requests = [
        {
            "id": query,
            "request": without(body_for(body, query), *_REFUSED_BY_RANK_EVAL),
            "ratings": [each | {"rating": row["grade"]} for row in judged for each in addresses.get(row["doc_id"], ())],
        }
        for query, judged in _by_query(rows)
    ]
    path.write_bytes(orjson.dumps({"requests": requests, "metric": {"dcg": {"k": 10, "normalize": True}}}))
    return Written(rows)


def _write_svmlight(path: Path, rows: pa.Table, features: np.ndarray) -> None:
    """`features` has a row for each judgment. A NaN is left out."""
    vectors = iter(features)
    with path.open("w", encoding="utf-8") as file:
        for number, ((query, scope), judged) in enumerate(groupby(_each(rows), itemgetter("query", "scope")), 1):
            search = query if scope is None else f"{query} [{scope}]"
            for row in judged:
                values = "".join(f" {n}:{value:.6g}" for n, value in enumerate(next(vectors), 1) if not np.isnan(value))
                one_line_id = " ".join(row["doc_id"].split())
                file.write(f"{row['grade']} qid:{number}{values} # {one_line_id} {search}\n")


def _addresses(contents: Contents) -> Addresses:
    rows = contents.documents.database.rows(
        f"""SELECT doc_id, list(struct_pack(_index, _id) ORDER BY _index, _id)
            FROM {contents.documents} GROUP BY doc_id"""
    )
    return dict(rows)


def _each(rows: pa.Table) -> Iterator[Json]:
    for batch in rows.to_batches(_BATCH_ROWS):
        yield from batch.to_pylist()


def _by_query(rows: pa.Table) -> Iterator[tuple[str, Iterator[Json]]]:
    return groupby(_each(rows), itemgetter("query"))
