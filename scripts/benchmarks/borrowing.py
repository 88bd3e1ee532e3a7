"""What borrowing costs with very many stored queries: an update, a ranker's memory, and a first-seen search."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from es_rank import Ranker
from es_rank.simulation.wording import unseen_wording
from scripts.benchmarks import common

WITH, WITHOUT = "bench-borrowing", "bench-no-borrowing"
DOCUMENTS, SHOWN, SEARCHES = 100_000, 3, 1000
SYLLABLES = [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"]

UPDATE = """
import sys, es_rank, opensearchpy
from es_rank.logs import votes
from es_rank.signals import queries

url, index, logs, borrows = sys.argv[1:]
if borrows == "False":
    sql = votes.logs_sql
    votes.logs_sql = lambda name, **values: sql(name, **values) + " LIMIT 0" * name.endswith("dead_ends")
    queries.find_lenders = lambda known, *_: known.database.empty("lenders", "place INT, text TEXT, loan TEXT")
es_rank.update(opensearchpy.OpenSearch(url, timeout=300), index, logs)
"""
SERVE = """
import sys, time, es_rank, opensearchpy, psutil

ranker = es_rank.Ranker(opensearchpy.OpenSearch(sys.argv[1]), sys.argv[2])
start = time.perf_counter()
ranker.refresh()
print(time.perf_counter() - start, psutil.Process().memory_info().rss / 1e6)
"""


def invented_queries(count, rng):
    """Two to four words from a Zipf vocabulary, in so few syllables that most runs of letters are common."""
    words = np.array(["".join(rng.choice(SYLLABLES, rng.integers(2, 5))) for _ in range(common.VOCABULARY)], object)
    frequency = 1 / (np.arange(len(words)) + 20.0)
    drawn = rng.choice(words, (2 * count, 4), p=frequency / frequency.sum())
    texts = (" ".join(row[:length]) for row, length in zip(drawn, rng.integers(2, 5, len(drawn)), strict=True))
    return list(dict.fromkeys(texts))[:count]


def write_log(path, queries, rng):
    """Simulated: three people or more search for each query, see three results, and click the first."""
    searches = np.repeat(np.arange(len(queries)), 3 + (rng.pareto(1.5, len(queries)) / 4).astype(int).clip(max=2000))
    rows = np.repeat(np.arange(len(searches)), SHOWN)
    places = np.tile(np.arange(SHOWN), len(searches))
    ids = pa.array([common.doc_id(n) for n in range(DOCUMENTS)])
    times = int(time.time() * 1000) - rng.integers(1, 30 * 86_400_000, len(searches))
    table = {
        "timestamp": pa.array(times[rows], pa.timestamp("ms")),
        "search_id": rows,
        "user_id": rng.integers(1, len(searches) // 3, len(searches))[rows],
        "query": pa.array(queries).take(searches[rows]),
        "doc_id": ids.take((searches[rows] * 7 + places) % DOCUMENTS),
        "position": places + 1,
        "clicked": places == 0,
    }
    pq.write_table(pa.table(table), path)
    return len(rows)


def time_searches(client, queries):
    """Mean ms, for a misspelt query's first search and for its second. The body matches the same for all."""
    rankers = {index: Ranker(client, index) for index in (WITH, WITHOUT)}
    cases = [(WITHOUT, {}), (WITH, {}), (WITH, {"_name": "es_rank"})]
    times = {(case, turn): [] for case in range(len(cases)) for turn in (0, 1)}
    for number in range(-SEARCHES, SEARCHES):
        for case, (index, mark) in random.Random(number).sample(list(enumerate(cases)), len(cases)):
            typed = unseen_wording(queries[number * 97], f"{number} {case}")
            body = {"query": {"match": {"title": {"query": f"w{100 + number % 200}", **mark}}}}
            for turn in (0, 1):
                seconds, page = common.timed(rankers[index].search, body, query=typed, session_id=str(number))
                assert page.ranked
                times[case, turn] += [1000 * seconds] * (number >= 0)
    return [[statistics.mean(times[case, turn]) for turn in (0, 1)] for case in range(len(cases))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    common.engine_options(parser)
    parser.add_argument("--queries", type=int, default=1_000_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    queries = invented_queries(options.queries, rng)
    with common.engine(options) as client, tempfile.TemporaryDirectory() as folder:
        url, rows = client.transport.get_connection().host, write_log(Path(folder, "log.parquet"), queries, rng)
        common.print_header(
            f"{len(queries):,} queries, {rows:,} rows", "Update, s", "Peak GB", "Refresh, s", "Ranker, MB", "Its peak"
        )
        for name, index in (("Without borrowing", WITHOUT), ("With it", WITH)):
            common.load_catalogue(client, index, DOCUMENTS)
            seconds, peak, _ = common.measured("-c", UPDATE, url, index, folder, index == WITH)
            common.settle(client, f"es_rank-{index}")
            _, ranker_peak, output = common.measured("-c", SERVE, url, index)
            refresh, megabytes = map(float, output.split())
            common.print_row(
                name, f"{seconds:.1f}", f"{peak:.2f}", f"{refresh:.2f}", f"{megabytes:.0f}", f"{1000 * ranker_peak:.0f}"
            )
        common.print_header("A misspelt query, mean ms", "First seen", "Again")
        for name, means in zip(
            ("Without borrowing", "With it", "With the mark too"), time_searches(client, queries), strict=True
        ):
            common.print_row(name, *(f"{each:.2f}" for each in means))


if __name__ == "__main__":
    main()
