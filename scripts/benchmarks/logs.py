"""Logs to signals, against a straightforward pandas script that does the same job, on simulated events."""

import argparse
import tempfile
from pathlib import Path

import duckdb

from scripts.benchmarks import common

DOCUMENTS = 1_000_000
ROWS_PER_SEARCH = 10.83
# Ten hits a search. Some searches are logged twice, and some people repeat a query.
EVENTS = """
WITH searches AS (
  SELECT n, hash(n) AS luck, floor(pow(200000, (hash(n, 1) % 1000000) / 1e6))::INTEGER AS query,
    TIMESTAMP '2026-01-01' + to_milliseconds(n * 30 * 86400000 // {searches}) AS time
  FROM range({searches}) AS numbers(n)
), shown AS (
  SELECT *, hash(query, CASE WHEN luck % 50 = position THEN position + 1 WHEN luck % 50 = position - 1 AND position > 1
    THEN position - 1 ELSE position END) % {documents} AS doc
  FROM searches, range(1, 11) AS places(position)
)
SELECT time AS timestamp, md5(n::VARCHAR) AS search_id, 'Query ' || query AS query, 'doc-' || doc AS doc_id,
  position::INTEGER AS position, 'user-' || hash(n, 2) % ({searches} // 8) AS user_id,
  unnest(['impression'] || CASE WHEN hash(n, position) % 1000 < (doc % 500) / position THEN ['click'] ELSE [] END
    || CASE WHEN luck % 100 = 99 THEN ['impression'] ELSE [] END) AS action
FROM shown
"""
# The same events as GA4 exports them, with a row for each page of results and for each click.
NESTED = """
SELECT epoch_us(timestamp) AS event_timestamp, user_id AS user_pseudo_id,
  CASE action WHEN 'click' THEN 'select_item' ELSE 'view_item_list' END AS event_name,
  [{{'key': name, 'value': {{'string_value': query, 'int_value': NULL::BIGINT}}}} FOR name IN {keys}] AS event_params,
  list({{'item_id': doc_id, 'item_list_name': 'Search results', 'item_list_index': position::VARCHAR}}) AS items
FROM ({events}) GROUP BY timestamp, search_id, query, user_id, action, CASE action WHEN 'click' THEN doc_id END
"""
GA4_KEYS = ["page_title", "page_location", "search_term", "page_referrer", "source"]


def with_es_rank(file):
    from es_rank import Config
    from es_rank.catalogue.catalogue import Catalogue
    from es_rank.logs.sources import count
    from es_rank.signals.shrink import fit_signals
    from es_rank.signals.weigh import weigh
    from es_rank.tables.database import scratch_database

    config = Config()
    with scratch_database() as database:
        counts = count(database, file, config)
        weighed = weigh(counts, config)
        products = database.create(
            "products",
            f"""SELECT doc_id, NULL::VARCHAR AS category, []::VARCHAR[] AS interests, 1 AS copies
                FROM (SELECT DISTINCT doc_id FROM {weighed.pairs.sums})""",
        )
        fit_signals(weighed, Catalogue(products, size=DOCUMENTS), config)
        return counts.totals.clicks


def with_pandas(file):
    """Duplicates, bots, votes, decay, position and shrinkage. It is spared estimating the curve and the priors."""
    import pandas as pd

    events = (
        pd.read_parquet(file)
        if file.endswith("parquet")
        else pd.read_csv(file, parse_dates=["timestamp"], date_format="ISO8601")
    )
    events = events.drop_duplicates(["search_id", "doc_id", "action"])
    clicks = events.loc[events.action == "click", ["search_id", "doc_id"]].assign(clicked=1)
    shown = events[events.action == "impression"].merge(clicks, how="left").fillna({"clicked": 0})
    shown["query"] = shown["query"].str.lower().str.strip()
    shown["day"] = shown.timestamp.dt.floor("D")
    activity = shown.groupby(["user_id", "day"]).clicked
    shown = shown[(activity.transform("size") <= 2000) & (activity.transform("sum") <= 100)]
    votes = shown.sort_values("clicked", ascending=False).drop_duplicates(["user_id", "query", "doc_id", "day"])
    decay = 0.5 ** ((votes.day.max() - votes.day).dt.days / 30)
    votes = votes.assign(clicks=decay * votes.clicked, examinations=decay / votes.position)
    pairs = votes.groupby(["query", "doc_id"])[["clicks", "examinations"]].sum()
    documents = pairs.groupby("doc_id").sum()
    for table in (pairs, documents):
        table["rate"] = (table.clicks + 10 * table.clicks.sum() / table.examinations.sum()) / (table.examinations + 10)
    pairs[votes.groupby("query").user_id.nunique().reindex(pairs.index, level="query") >= 3]
    return len(clicks)


def written(selection, file):
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
        return connection.execute(f"COPY ({selection}) TO '{file}'").fetchone()[0]


def events_of(rows):
    return EVENTS.format(searches=int(rows / ROWS_PER_SEARCH), documents=DOCUMENTS)


def best_of(repeats, *runs):
    """For each reader and file, its least seconds, its gigabytes and its clicks. They take turns."""
    turns = [[common.measured("-m", __spec__.name, "--run", *run) for run in runs] for _ in range(repeats)]
    return [min(each) for each in zip(*turns, strict=True)]


def against_pandas(options, folder):
    common.print_header("Rows", "Format", "es_rank, s", "Peak GB", "pandas, s", "Peak GB", "Faster")
    for rows in options.rows:
        for kind in options.formats:
            count, against = written(events_of(rows), file := folder / f"events.{kind}"), ("",) * 3
            readers = ("es_rank", "pandas")[: 1 + (rows <= options.pandas_up_to)]
            (seconds, gigabytes, clicks), *others = best_of(options.repeats, *((name, file) for name in readers))
            for theirs, their_gigabytes, their_clicks in others:
                assert clicks == their_clicks
                against = f"{theirs:.1f}", f"{their_gigabytes:.1f}", f"{theirs / seconds:.1f}×"
            common.print_row(f"{count:,}", kind, f"{seconds:.1f}", f"{gigabytes:.2f}", *against)


def nested_against_flat(options, folder):
    common.print_header("Events", "Format", "As GA4 exports them, s", "Flat, s", "Against flat")
    events = events_of(options.nested_rows)
    for kind in ("jsonl", "parquet"):
        written(NESTED.format(events=events, keys=GA4_KEYS), nested_file := folder / f"nested.{kind}")
        count = written(events, flat_file := folder / f"flat.{kind}")
        (nested, *_), (flat, *_) = best_of(options.repeats, ("es_rank", nested_file), ("es_rank", flat_file))
        common.print_row(f"{count:,}", kind, f"{nested:.1f}", f"{flat:.1f}", f"{nested / flat:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, nargs="*", default=[1e5, 1e6, 1e7])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--pandas-up-to", type=float, default=1e7)
    parser.add_argument("--nested-rows", type=float, default=2e6)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        print({"es_rank": with_es_rank, "pandas": with_pandas}[options.run[0]](options.run[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        against_pandas(options, Path(folder))
        if options.nested_rows:
            nested_against_flat(options, Path(folder))


if __name__ == "__main__":
    main()
