"""Simulated searches as event logs, and what an update would learn from them."""

import itertools
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from es_rank import Config
from es_rank.catalogue.catalogue import Catalogue
from es_rank.logs.sources import count
from es_rank.offline.ranking import learn
from es_rank.signals.weigh import weigh
from es_rank.tables.database import scratch_database

TODAY = datetime.now(UTC).date()
_numbers = itertools.count()


def date_at(age):
    return str(TODAY - timedelta(age))


def visits(chances, ages, per_day, *, seed=0, first=1, examined=None, users=None, actions=("click",), **columns):
    """`per_day` searches on each day that show the page `chances`, from position `first`, examined at 1/position."""
    rng = np.random.default_rng(seed)
    # Ids decide which group a person falls in, so they must not depend on the tests that ran before.
    tag = zlib.crc32(repr((chances, ages, per_day, seed, first, examined, users, actions, columns)).encode())
    ids, size = np.array(list(chances)), len(chances)
    positions = np.arange(first, first + size)
    searches = np.repeat(np.arange(len(ages) * per_day), size)
    places = np.tile(np.arange(size), len(ages) * per_day)
    chance = np.array(list(chances.values())) * (examined or 1 / positions)
    clicked = np.flatnonzero(rng.random(len(places)) < chance[places])
    rows = np.concatenate([np.arange(len(places)), *[clicked] * len(actions)])
    searches, places = searches[rows], places[rows]
    search_ids = np.char.add(f"{tag}-", searches.astype(str))
    table = {
        "timestamp": np.array([f"{date_at(age)}T00:00:00Z" for age in ages])[searches // per_day],
        "search_id": search_ids,
        "user_id": np.char.add(users, (searches % per_day).astype(str)) if users else np.char.add("u", search_ids),
        "doc_id": ids[places],
        "position": positions[places],
        "action": np.repeat(
            ["impression", *actions], [len(rows) - len(clicked) * len(actions), *[len(clicked)] * len(actions)]
        ),
    }
    return pa.table(table | {name: [value] * len(rows) for name, value in ({"query": "shoes"} | columns).items()})


def written(folder, *tables):
    paths = [folder / f"log-{next(_numbers)}.parquet" for _ in tables]
    for table, path in zip(tables, paths, strict=True):
        pq.write_table(table, path)
    return paths


def as_counts(table):
    """The same traffic, as a file of counts has it."""
    is_click = pa.array(np.array(table["action"]) == "click")
    table = table.append_column("clicks", is_click.cast(pa.int64()))
    table = table.append_column("impressions", pa.array(np.array(table["action"]) == "impression").cast(pa.int64()))
    keys = ["timestamp", "query", "doc_id", "position"]
    summed = table.group_by(keys).aggregate([("impressions", "sum"), ("clicks", "sum")])
    return summed.rename_columns([*keys, "impressions", "clicks"])


def learned_from(paths, **settings):
    """With no engine, for a catalogue of d0 to d299."""
    config, ids = Config(**settings), [f"d{n}" for n in range(300)]
    with scratch_database() as database:
        weighed = weigh(count(database, paths, config), config)
        return learn(weighed, Catalogue.listed(database, ids, [None] * len(ids), category_priors=False), config)
