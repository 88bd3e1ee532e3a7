"""Number the normalised queries, so that the large tables carry no text."""

from dataclasses import dataclass
from typing import Generic

import pyarrow as pa

from es_rank.logs.rows import Rows
from es_rank.logs.sql import Handle
from es_rank.stored.queries import normalise_query
from es_rank.tables.database import Table


@dataclass(frozen=True)
class Queries(Generic[Handle]):
    spellings: Handle  # each `spelling` in the logs, and its number, `query`, which is NULL if it normalises to nothing
    texts: Handle  # each number, and its normalised `text`


def number_queries(rows: Rows) -> Queries[Table]:
    database = rows.events.database
    spellings = database.arrow(
        f"SELECT query FROM {rows.events} UNION SELECT query FROM {rows.hits} UNION SELECT query FROM {rows.tallies}"
    )["query"]
    normalised = [normalise_query(spelling) or "" for spelling in spellings.to_pylist()]
    # Numbered in sorted order, so that the order of the logs changes nothing.
    texts = sorted(set(normalised) - {""})
    numbers = {text: number for number, text in enumerate(texts)}
    by_spelling = {"spelling": spellings, "query": pa.array([numbers.get(text) for text in normalised], pa.int32())}
    by_number = {"query": pa.array(numbers.values(), pa.int32()), "text": pa.array(texts, pa.string())}
    return Queries(database.put("spellings", by_spelling), database.put("query_texts", by_number))
