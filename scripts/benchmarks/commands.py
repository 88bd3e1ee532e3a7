"""Every command, from a cold start, on a small shop and on one with ten and a hundred times the documents and logs."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scripts.benchmarks import common

INDEX, DAYS, PAGE = "bench-commands", 10, 10


def write_log(path, documents, searches):
    """Simulated impressions: Zipf queries, each showing ten of its own thirty documents."""
    rng = np.random.default_rng(0)
    search, position = np.divmod(np.arange(searches * PAGE), PAGE)
    query = np.repeat(rng.zipf(1.2, searches) % (documents // 10), PAGE)
    document = (query * 31 + position + np.repeat(rng.integers(20, size=searches), PAGE)) % documents
    table = {
        "timestamp": 1_780_000_000 + search * DAYS * 86_400 // searches,
        "search_id": search,
        "query": pa.array([f"w{n}" for n in range(documents // 10)]).take(query),
        "doc_id": pa.array(map(common.doc_id, range(documents))).take(document),
        "position": position + 1,
        "clicked": rng.random(len(search)) < (document % 10) / 20 / (position + 1),
    }
    pq.write_table(pa.table(table), path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    common.engine_options(parser)
    parser.add_argument("--documents", type=int, nargs="+", default=[2000, 20_000, 200_000])
    options, seconds = parser.parse_args(), defaultdict(list)
    with common.engine(options) as client:
        index = ("--url", client.transport.get_connection().host, "--index", INDEX)
        for documents in options.documents:
            with tempfile.TemporaryDirectory() as name:
                log, out = Path(name, "log.parquet"), ("--output", Path(name, "out"))
                common.load_catalogue(client, INDEX, documents)
                write_log(log, documents, searches=2 * documents)
                commands = {
                    "--help": ("--help",),
                    "init": ("init", *index, *out),
                    "check": ("check", log, *index),
                    "rollup": ("rollup", log, "--output", Path(name, "rolled.parquet")),
                    "update": ("update", log, *index),
                    "update, a week on": ("update", log, *index, "--now", "2026-06-15"),
                    "search": ("search", "w1", *index),
                    "export --values": ("export", *index, "--values", out[1]),
                    "report": ("report", log, *index, *out),
                    "tune": ("tune", log, *index),
                    "judgments": ("judgments", log, *out),
                    "rollback": ("rollback", *index),
                    "uninstall": ("uninstall", *index),
                }
                for label, arguments in commands.items():
                    seconds[label].append(common.measured("-m", "es_rank", *arguments)[0])
    common.print_header("Seconds", *(f"{each:,} documents, {20 * each:,} rows" for each in options.documents))
    for label, times in seconds.items():
        common.print_row(f"`{label}`", *(f"{each:.2f}" if each < 1 else f"{each:.1f}" for each in times))
    took = common.measured("-m", "es_rank", "simulate", "--days", 60, "--searches-per-day", 3334)[0]
    print(f"\nsimulate, 200,000 searches for each of five rankings: {took:.0f} s in all")


if __name__ == "__main__":
    main()
