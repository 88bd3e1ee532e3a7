"""`es-rank update` against rewriting every document that has a signal, on twin indices."""

import argparse
import json
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from opensearchpy import helpers

import es_rank
from es_rank import Config
from scripts.benchmarks import common

OURS, THEIRS = "bench-update", "bench-update-baseline"
START, MONTH, ACTIVE = date(2026, 1, 1), 30, 0.05
BATCH = 2000


def days(documents, folder):
    """Writes one more day of simulated counts each time: 5% of documents, at three positions each."""
    rng = np.random.default_rng(0)
    weight, appeal = rng.pareto(1.1, documents) + 0.05, rng.beta(2, 8, documents)
    ids = pa.array(map(common.doc_id, range(documents)))
    for day in range(1000):
        active = np.repeat(np.argsort(rng.exponential(size=documents) / weight)[: int(documents * ACTIVE)], 3)
        positions = rng.integers(1, 11, len(active))
        shown = 1 + rng.poisson(np.minimum(weight[active], 1e4))
        table = {
            "date": pa.repeat(pa.scalar(START + timedelta(day)), len(active)),
            "query": [f"query {n}" for n in (active * 7 + rng.integers(2, size=len(active))) % (documents // 50)],
            "doc_id": ids.take(active),
            "position": positions,
            "impressions": shown,
            "clicks": rng.binomial(shown, appeal[active] / positions),
        }
        pq.write_table(pa.table(table), folder / f"{day:03}.parquet")
        yield


def rewrite_everything(client, folder, order):
    """It does no more than sum, and has our reader, serialiser, two threads, and order of writing."""
    rows = duckdb.sql(
        f"""SELECT doc_id, sum(clicks * pow(0.5, (DATE '{START}' - date) / 30))
            FROM '{folder}/*.parquet' JOIN "order" USING (doc_id) GROUP BY doc_id, place ORDER BY place"""
    ).fetchall()

    def send(start):
        lines = (
            orjson.dumps(line)
            for key, value in rows[start : start + BATCH]
            for line in ({"update": {"_id": key}}, {"doc": {"clicks": value}})
        )
        assert not client.bulk(index=THEIRS, body=b"\n".join(lines) + b"\n", filter_path="errors")["errors"]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(0, len(rows), BATCH)))
    client.indices.refresh(index=THEIRS)
    return len(rows)


def lifts_in(client, index):
    body = {"_source": False, "docvalue_fields": ["_es_rank.lift"]}
    hits = helpers.scan(client, body, index=index, size=10_000)
    return {hit["_id"]: hit.get("fields", {}).get("_es_rank.lift", [1])[0] for hit in hits}


def worst_error(client, folder, result):
    """What skipped writes cost: the largest gap in a multiplier, against a first update of the twin that skips none."""
    config = Config(category_field="category", tolerance=0.0)
    fresh = es_rank.update(client, THEIRS, folder, config=config, now=result["date"]).fit
    held, wanted = lifts_in(client, OURS), lifts_in(client, THEIRS)
    held_k, wanted_k = result["fit"]["k"] / result["fit"]["prior"], fresh.k / fresh.prior
    return config.w * max(
        abs(held[key] / (held[key] + held_k) - lift / (lift + wanted_k)) for key, lift in wanted.items()
    )


def search(client, number):
    client.search(index=OURS, body={"query": {"match": {"title": f"w{number % 200}"}}, "size": 20})


def search_times(client, stop):
    times = []
    while not stop.wait(0.02):
        times.append(common.timed(search, client, len(times))[0] * 1000)
    return f"{np.median(times):.1f} ms (p95 {np.percentile(times, 95):.1f})"


def while_searching(client, work):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        latency = pool.submit(search_times, client, stop)
        try:
            work()
        finally:
            stop.set()
        return latency.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    common.engine_options(parser)
    parser.add_argument("--documents", type=int, default=1_000_000)
    options = parser.parse_args()
    with common.engine(options) as client, tempfile.TemporaryDirectory() as name:
        folder, url = Path(name), client.transport.get_connection().host
        for index in (OURS, THEIRS):
            common.load_catalogue(client, index, options.documents)
        calendar, settings = days(options.documents, folder), folder / ".es-rank.toml"
        settings.write_text('category_field = "category"')
        numbers = range(options.documents)
        order = pa.table({"doc_id": list(map(common.doc_id, numbers)), "place": numbers})

        def update(*flags):
            common.settle(client, THEIRS)
            seconds, gigabytes, output = common.measured(
                "-m", "es_rank", "update", folder, "--url", url, "--index", OURS, "--config", settings, "--json", *flags
            )
            return seconds, gigabytes, json.loads(output)

        def compare(case, *flags, baseline=True):
            seconds, gigabytes, result = update(*flags)
            common.settle(client, OURS)
            theirs, sent = common.timed(rewrite_everything, client, folder, order) if baseline else (None, None)
            against = (f"{theirs:.1f}", f"{sent:,}", f"{theirs / seconds:.1f}×") if baseline else ("",) * 3
            common.print_row(case, f"{seconds:.1f}", f"{result['written']:,}", f"{gigabytes:.2f}", *against)
            return result

        common.print_header("Run", "es_rank, s", "Written", "Peak GB", "Baseline, s", "Sent", "Faster")
        for _ in range(MONTH):
            next(calendar)
        compare("first run")
        # Skipped writes pile up over a few days, so the days that are compared are not the first.
        for day in range(1, 5):
            next(calendar)
            compare(f"day {day} after", baseline=day > 2)
        for _ in range(2):
            compare("no new events", baseline=False)
        result = compare("the same, aged to the next day", "--now", START + timedelta(MONTH + 4), baseline=False)
        print(
            f"\nLargest multiplier error: {worst_error(client, folder, result):.4f}; "
            f"allowed: {Config().w * Config().tolerance:.4f}"
        )
        next(calendar)
        for n in range(3000):  # so that the engine has compiled its search code
            search(client, n)
        print("Search latency at rest:", while_searching(client, lambda: threading.Event().wait(5)))
        print("Search latency during an update:", while_searching(client, update))


if __name__ == "__main__":
    main()
