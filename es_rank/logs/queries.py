"""Number the normalised queries and scopes, so that the large tables carry no text."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from es_rank.logs.rows import Rows
from es_rank.stored.queries import normalise_query, normalise_scope
from es_rank.tables.database import Table


@dataclass(frozen=True)
class Numbered[Handle]:
    spellings: Handle  # each `spelling` in the logs, and its `number`, which is NULL if it normalises to nothing
    texts: Handle  # each `number`, and its normalised `text`


@dataclass(frozen=True)
class Wording[Handle]:
    queries: Numbered[Handle]
    scopes: Numbered[Handle]


def number_wording(rows: Rows) -> Wording[Table]:
    return Wording(
        queries=_numbered("query", normalise_query, rows.events, rows.hits, rows.tallies),
        scopes=_numbered("scope", normalise_scope, rows.events, rows.hits, rows.tallies),
    )


def _numbered(column: str, normalise: Callable[[str | None], str | None], *tables: Table) -> Numbered[Table]:
    database = tables[0].database
    spellings = database.arrow(
        " UNION ".join(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL" for table in tables)
    )[column]
    normalised = [normalise(spelling) or "" for spelling in spellings.to_pylist()]
    # Numbered in sorted order, so that the order of the logs changes nothing.
    texts = sorted(set(normalised) - {""})
    numbers = {text: number for number, text in enumerate(texts)}
    by_spelling = {"spelling": spellings, "number": pa.array([numbers.get(text) for text in normalised], pa.int32())}
    by_number = {"number": pa.array(numbers.values(), pa.int32()), "text": pa.array(texts, pa.string())}
    return Numbered(database.put("spellings", by_spelling), database.put("texts", by_number))
