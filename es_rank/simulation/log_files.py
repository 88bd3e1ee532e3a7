"""A simulated day as the log that a search app would have written."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from es_rank.simulation.collection import Collection
from es_rank.simulation.policy import USER_PREFIX, Day, Served
from es_rank.simulation.world import NO_HIT
from es_rank.stored.days import MS_PER_DAY
from es_rank.stored.model import SLOTS


def write_log(
    folder: Path, collection: Collection, day: Day, served: Served, products: np.ndarray, clicks: np.ndarray
) -> Path:
    """A row for each impression. `products` and `clicks` are searches × positions."""
    searches, places = np.nonzero(products != NO_HIT)
    queries = day.queries[searches]
    time_of_day = searches * MS_PER_DAY // len(day.queries)
    table = {
        "timestamp": pa.array(day.since_1970 * MS_PER_DAY + time_of_day, pa.timestamp("ms")),
        "search_id": _prefixed(day.search_prefix, searches),
        "query": pa.array(list(collection.matches)).take(queries),
        "doc_id": pa.array([each.id for each in collection.products]).take(products[searches, places]),
        "position": places + 1,
        "clicked": clicks[searches, places],
        "user_id": _prefixed(USER_PREFIX, day.people[searches]),
        "slot": pa.array(SLOTS).take(served.slots[searches, places]),
        "relevance": _relevance(collection, queries, served.candidates[searches, places]),
        "model_version": pa.repeat(pa.scalar(served.version, pa.string()), len(searches)),
    }
    path = folder / f"simulated-{day.number:04}.parquet"
    pq.write_table(pa.table(table), path)
    return path


def _prefixed(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pc.cast(pa.array(numbers), pa.string()), "")


def _relevance(collection: Collection, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    by_query = [each.relevance for each in collection.matches.values()]
    starts = np.cumsum([0, *map(len, by_query)])
    return np.asarray(np.concatenate(by_query)[starts[queries] + candidates])
