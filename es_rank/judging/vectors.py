"""Each document's vector, from a file or from the index. Where either holds text, vectors are made from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from es_rank.catalogue.target import Target, lookups
from es_rank.dsl import first, listed
from es_rank.engine import scan
from es_rank.errors import LogError
from es_rank.logs.sources import File
from es_rank.offline.datasets import read_records
from es_rank.tables.database import Database

PAGE_SIZE = 500  # vectors make large hits

ByDocument = dict[str, Any]  # by logged id, a list of numbers or a text


@dataclass(frozen=True)
class Vectors:
    """Where to find them. A file comes before the index. Nothing is read until they are asked for."""

    database: Database
    file: File | None
    target: Target | None
    field: str | None  # with none, all the index's text fields

    def of(self, ids: list[str]) -> np.ndarray:
        """A row for each id, which is NaN where a document has no vector."""
        if self.file:
            return _as_matrix(_from_file(self.database, self.file), ids)
        return _as_matrix(_from_index(self.target, self.field, sorted(set(ids))) if self.target else {}, ids)


def _from_file(database: Database, file: File) -> ByDocument:
    records = read_records(database, file)
    doc_id, content = records.column("doc_id", "_id", "id"), records.column("vector", "embedding", "text", "title")
    return {str(row[doc_id]).strip(): row[content] for row in records.rows}


def _from_index(target: Target, field: str | None, ids: list[str]) -> ByDocument:
    wanted, found = [field] if field else _text_fields(target), {}
    for named in lookups(target, ids):
        body = {"query": named, "_source": wanted, "docvalue_fields": listed(target.id_field)}
        for hits in scan.pages(target.engine, target.name, target.indices, body, min(PAGE_SIZE, target.max_window)):
            for hit in hits:
                doc_id = str(first(hit.get("fields", {}), target.id_field, hit["_id"]))
                values = [value for name in wanted for value in _values_at(hit.get("_source", {}), name)]
                is_text = any(isinstance(value, str) for value in values)
                found[doc_id] = " ".join(map(str, values)) if is_text else values
    return found


def _text_fields(target: Target) -> list[str]:
    return sorted(
        {name for index in target.indices for name, spec in index.fields.items() if spec.get("type") == "text"}
    )


def _values_at(source: Any, name: str) -> list[Any]:
    """A dotted name may be one key, or a path through objects and lists of them."""
    if not isinstance(source, dict):
        return []
    if name in source or "." not in name:
        return listed(source.get(name))
    outer, inner = name.split(".", 1)
    return [value for part in listed(source.get(outer)) for value in _values_at(part, inner)]


def _as_matrix(found: ByDocument, ids: list[str]) -> np.ndarray:
    known = {doc_id: found[doc_id] for doc_id in dict.fromkeys(ids) if found.get(doc_id)}
    if not known:
        raise LogError("No logged document has a vector or any text. Check --vectors, --field and id_field.")
    vectors = _as_numbers(list(known.values()))
    with_blank = np.vstack([vectors, np.full(vectors.shape[1], np.nan)]).astype(np.float32)
    rows, blank = {doc_id: row for row, doc_id in enumerate(known)}, len(known)
    return np.asarray(with_blank[[rows.get(doc_id, blank) for doc_id in ids]])


def _as_numbers(contents: list[Any]) -> np.ndarray:
    try:
        # A CSV holds a vector as text.
        rows = [each.strip("[] ").replace(",", " ").split() if isinstance(each, str) else each for each in contents]
        return np.array(rows, float)
    except ValueError:
        if not all(isinstance(each, str) for each in contents):
            raise LogError("The vectors are not all lists of numbers of one length.") from None
    from es_rank.judging.similarity import text_vectors  # scikit-learn is an extra

    return text_vectors(contents)
