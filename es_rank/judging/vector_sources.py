"""Each document's vector or text, from a file or from the index."""

from typing import Any

import numpy as np

from es_rank.catalogue.target import Target, lookups
from es_rank.dsl import first, listed
from es_rank.engine import scan
from es_rank.errors import LogError
from es_rank.offline import datasets as judged
from es_rank.tables.database import Database


def from_file(database: Database, file: str) -> dict[str, Any]:
    rows = judged.records(database, file)
    key, content = (
        judged.column(rows, file, "doc_id", "_id", "id"),
        judged.column(rows, file, "vector", "embedding", "text", "title"),
    )
    return {str(row[key]).strip(): row[content] for row in rows}


def from_index(target: Target, field: str | None, ids: list[str]) -> dict[str, Any]:
    """A vector field's values, or else the documents' text."""
    texts = sorted(
        {name for index in target.indices for name, spec in index.fields.items() if spec.get("type") == "text"}
    )
    wanted, contents = [field] if field else texts, {}
    for named in lookups(target, ids):
        body = {"query": named, "_source": wanted, "docvalue_fields": listed(target.id_field)}
        for hits in scan.pages(target.engine, target.name, target.indices, body, min(500, target.max_window)):
            for hit in hits:
                values = [value for name in wanted for value in _values_at(hit.get("_source", {}), name)]
                is_text = any(isinstance(value, str) for value in values)
                contents[str(first(hit.get("fields", {}), target.id_field, hit["_id"]))] = (
                    " ".join(map(str, values)) if is_text else values
                )
    return contents


def _values_at(source: Any, name: str) -> list[Any]:
    head, _, rest = name.partition(".")
    if not isinstance(source, dict) or name in source or not rest:
        return listed(source.get(name)) if isinstance(source, dict) else []
    return [value for part in listed(source.get(head)) for value in _values_at(part, rest)]


def as_vectors(contents: dict[str, Any], ids: list[str]) -> np.ndarray:
    known = {key: contents[key] for key in dict.fromkeys(ids) if contents.get(key)}
    if not known:
        raise LogError("No logged document has a vector or any text. Check --vectors, --field and id_field.")
    try:
        # A CSV holds a vector as text.
        rows = np.array(
            [each.strip("[] ").replace(",", " ").split() if isinstance(each, str) else each for each in known.values()],
            float,
        )
    except ValueError:
        if not all(isinstance(each, str) for each in known.values()):
            raise LogError("The vectors are not all lists of numbers of one length.") from None
        from es_rank.judging.similarity import text_vectors

        rows = text_vectors(list(known.values()))
    places = {key: place for place, key in enumerate(known)}
    return np.asarray(
        np.vstack([rows, np.full(rows.shape[1], np.nan)]).astype(np.float32)[[places.get(key, -1) for key in ids]]
    )
