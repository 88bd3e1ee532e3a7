"""Hybrid search on the real plugins: what ranking a window costs, and what the caps earn on fused scores."""

import argparse
import random
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from es_rank import Config, Scenario
from es_rank.local.node import free_port, launched, new_folder
from es_rank.simulation.collection import Matches
from es_rank.simulation.comparison import KIT, compare
from scripts.benchmarks import common
from scripts.benchmarks.quality import collection_of
from tests.support import distributions, semantic
from tests.support.logs import count
from tests.support.nodes import OpenSearchNode
from tests.support.shop import Shop

VERSION, SIZE, ROUNDS = "2.19.1", 20, 2


def bodies_for(text, model_id):
    fused = {
        name: semantic.hybrid(text, model_id) | {"search_pipeline": {"phase_results_processors": [fusion]}}
        for name, fusion in semantic.FUSIONS.items()
    }
    return {"BM25": {"query": {"match": {"title": text}}, "_source": False}} | fused


def windows_of(shop, queries, model_id):
    """The engine's own hits, by kind of score and query."""
    windows = defaultdict(dict)
    for text in queries:
        for name, body in bodies_for(text, model_id).items():
            windows[name][text] = shop.search(body | {"size": Config().window})["hits"]["hits"]
    return windows


def print_speed(shop, windows, model_id):
    rng = np.random.default_rng(0)
    shown = [(text, hit["_id"]) for text, hits in windows["rrf"].items() for hit in hits[:40]]
    shop.update([count(key, 200, rng.binomial(200, rng.beta(1, 6)), query=text) for text, key in shown])
    ranker = shop.ranker()
    common.print_header("Mean ms", "Unranked", "es_rank", "Against unranked")
    for fusion in semantic.FUSIONS:
        for source, fields in {"titles": ["title"], "vectors too": True}.items():
            times = defaultdict(list)
            for turn in range(-ROUNDS, ROUNDS):
                for text in windows[fusion]:
                    body = bodies_for(text, model_id)[fusion] | {"size": SIZE, "_source": fields}
                    for name in random.sample(["unranked", "ranked"], 2):
                        if name == "ranked":
                            seconds, page = common.timed(ranker.search, body, query=text, session_id=str(turn))
                            assert page.ranked, page.reason
                        else:
                            seconds, _ = common.timed(shop.search, body)
                        times[name] += [1000 * seconds] * (turn >= 0)
            unranked, ranked = np.mean(times["unranked"]), np.mean(times["ranked"])
            common.print_row(f"{fusion}, {source}", f"{unranked:.1f}", f"{ranked:.1f}", f"{ranked / unranked:.2f}×")


def simulated(data, window, seed):
    collection = collection_of("esci", data)
    places = {product.id: place for place, product in enumerate(collection.products)}
    matches = {
        text: Matches(np.array([places[hit["_id"]] for hit in hits]), np.array([hit["_score"] for hit in hits]))
        for text, hits in window.items()
        if hits
    }
    standings = compare(replace(collection, matches=matches), Scenario(days=30), Config(), seed).standings
    return {each.name: each for each in standings}


def print_quality(data, windows, seeds):
    names = {"Unranked": "BM25", "Usual recipe": "Usual recipe", "Corrected rate": "Corrected rate", KIT: KIT}
    common.print_header("nDCG@10 (coverage)", "First over hundredth", *names)
    with ProcessPoolExecutor(2) as pool:
        jobs = {
            kind: [pool.submit(simulated, data, each, seed) for seed in range(seeds)] for kind, each in windows.items()
        }
        for kind, window in windows.items():
            runs = [job.result() for job in jobs[kind]]
            spread = np.median([hits[0]["_score"] / hits[-1]["_score"] for hits in window.values() if hits])
            means = [np.mean([(run[name].ndcg, run[name].coverage) for run in runs], axis=0) for name in names.values()]
            common.print_row(kind, f"{spread:.1f}×", *(f"{ndcg:.3f} ({coverage:.2f})" for ndcg, coverage in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds esci/")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    node = OpenSearchNode(VERSION, free_port(), new_folder(), plugins=distributions.PLUGINS[VERSION])
    node.configure(2000, {})
    with launched(node), tempfile.TemporaryDirectory() as folder:
        node.wait()
        client, documents = node.client(), semantic.products(options.data)
        shop = Shop(
            client, "bench-hybrid", Path(folder), documents, fields=semantic.FIELDS, settings={"index.knn": True}
        )
        with semantic.connected_model(client) as (model_id, _):
            windows = windows_of(shop, collection_of("esci", options.data).matches, model_id)
            print_speed(shop, windows, model_id)
    print_quality(options.data, windows, options.seeds)


if __name__ == "__main__":
    main()
