"""What the benchmarks share: an engine, a generated catalogue, and tables."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import orjson
import psutil
from opensearchpy import OpenSearch
from scipy import stats

from es_rank.choices import OPENSEARCH_VERSIONS
from es_rank.local.node import Node, launched

VOCABULARY = 50_000
_BATCH = 5000


def engine_options(parser):
    parser.add_argument("--url", help="use this cluster instead of a local node")
    parser.add_argument("--opensearch", choices=OPENSEARCH_VERSIONS, default=OPENSEARCH_VERSIONS[0])


@contextmanager
def engine(options):
    if options.url:
        yield OpenSearch(options.url, timeout=300, pool_maxsize=16)
        return
    with launched(Node.create(options.opensearch, heap_mb=3000)) as node:
        node.wait()
        yield OpenSearch(node.url, timeout=300, pool_maxsize=16)


def doc_id(number):
    """Scattered, as real ids are."""
    return f"{int(number) * 2654435761 % 2**32:08x}"


def load_catalogue(client, index, documents, shards=1, clicks=None):
    """Titles of 3 to 12 words and descriptions of 10 to 40, drawn from a Zipf vocabulary.

    With `clicks`, it is for searching: each document also has a sku, and three in a row are a family.
    """
    for name in (index, f"es_rank-{index}"):
        client.indices.delete(index=name, ignore_unavailable=True)
    text, number = {"type": "text"}, {"type": "float"}
    fields = {
        "title": text,
        "description": text,
        "category": {"type": "keyword"},
        "clicks": number,
        "margin": number,
        "sku": {"type": "keyword"},
        "family": {"type": "keyword"},
    }
    # The request cache would answer only the facets that es_rank sends apart, and a live index keeps emptying it.
    settings = {"number_of_shards": shards, "number_of_replicas": 0, "requests.cache.enable": False}
    client.indices.create(index=index, body={"settings": settings, "mappings": {"properties": fields}})
    words = np.array([f"w{n}" for n in range(VOCABULARY)], dtype=object)
    frequency = 1 / (np.arange(VOCABULARY) + 20.0)

    def send(start):
        rng, lines = np.random.default_rng(start), []
        drawn = words[rng.choice(VOCABULARY, (_BATCH, 52), p=frequency / frequency.sum())]
        sizes = rng.integers((3, 22, 0, 0), (13, 53, 30, 100), (_BATCH, 4)).tolist()
        for n, row, (title, end, category, margin) in zip(range(start, documents), drawn, sizes, strict=False):
            source = {"title": " ".join(row[:title]), "description": " ".join(row[12:end])}
            source |= {"category": f"c{category}", "margin": margin / 100}
            if clicks is not None:
                source |= {"sku": doc_id(n), "family": f"f{n // 3}"} | ({"clicks": int(clicks[n])} if clicks[n] else {})
            lines += [orjson.dumps({"index": {"_index": index, "_id": doc_id(n)}}), orjson.dumps(source)]
        assert not client.bulk(body=b"\n".join(lines) + b"\n", filter_path="errors")["errors"]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(0, documents, _BATCH)))
    settle(client, index)


def settle(client, index):
    """Wait for background merges, which would slow whatever is timed next."""
    client.indices.refresh(index=index)
    client.indices.flush(index=index)
    while client.indices.stats(index=index, metric="merge")["_all"]["total"]["merges"]["current"]:
        time.sleep(0.5)
    client.indices.refresh(index=index)


def engine_cpu_ms(client):
    nodes = client.nodes.stats(metric="process")["nodes"].values()
    return sum(node["process"]["cpu"]["total_in_millis"] for node in nodes)


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def measured(*arguments):
    """Run Python in a process of its own. Returns its seconds, its peak gigabytes and its output."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors)
        # Sampled, because a child's own record of its peak starts from its parent's size.
        watched, peak = psutil.Process(process.pid), 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, watched.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        for file in (output, errors):
            file.seek(0)
        assert process.returncode == 0, errors.read().decode()
        return seconds, peak / 1e9, output.read()


def interval(values, places=3):
    """The mean, with the half-width of its 95% t-interval."""
    values = [value for value in values if value is not None]
    if len(values) < 2:
        return f"{values[0]:.{places}f}" if values else "n/a"
    return f"{np.mean(values):.{places}f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.{places}f}"
