"""A simulated day as the log that a search app would have written."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from es_rank.simulation.collection import Collection
from es_rank.simulation.policy import NO_HIT, SCOPES, USER_PREFIX, Logged
from es_rank.stored.days import MS_PER_DAY
from es_rank.stored.model import SLOTS


def write_log(folder: Path, collection: Collection, logged: Logged) -> Path:
    """A row for each impression."""
    day, served, clicks = logged
    is_shown, texts = served.candidates != NO_HIT, list(collection.matches)
    searches, places = np.nonzero(is_shown)
    matches = day.searches.queries[searches], served.candidates[is_shown]
    typed = [day.typed(search, texts[query]) for search, query in enumerate(day.searches.queries.tolist())]
    time_of_day = searches * MS_PER_DAY // len(typed)
    table = {
        "timestamp": pa.array(day.since_1970 * MS_PER_DAY + time_of_day, pa.timestamp("ms")),
        "search_id": _prefixed(day.search_prefix, searches),
        "query": pa.array(typed).take(searches),
        "doc_id": pa.array(day.ids).take(collection.products_by_place[matches]),
        "position": places + 1,
        "clicked": clicks[is_shown],
        "user_id": _prefixed(USER_PREFIX, day.searches.people[searches]),
        "slot": pa.array(SLOTS).take(served.slots[is_shown]),
        "swapped": served.swapped[is_shown],
        "propensity": served.propensities[is_shown],
        "relevance": collection.relevance_by_place[matches],
        "model_version": pa.repeat(pa.scalar(served.version, pa.string()), len(searches)),
    }
    if day.has_scopes:
        table["scope"] = pa.array(SCOPES).take(day.searches.scopes[searches])
    path = folder / f"simulated-{day.number:04}.parquet"
    pq.write_table(pa.table(table), path)
    return path


def _prefixed(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pc.cast(pa.array(numbers), pa.string()), "")
