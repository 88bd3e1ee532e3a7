"""Ranker.search, with default settings, against the usual recipes: 20 hits, interleaved, timed through the client."""

import argparse
import random
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import es_rank
from es_rank import Config, Ranker
from scripts.benchmarks import common

SIZE, QUERIES = 20, 40
PAINLESS = "double c = doc['clicks'].size() == 0 ? 0 : doc['clicks'].value; return 1 + params.w * c / (c + params.k);"
RECIPES = {
    "field_value_factor": {"field_value_factor": {"field": "clicks", "modifier": "log2p", "missing": 0}},
    "Painless": {"script_score": {"script": {"source": PAINLESS, "params": {"w": 0.3, "k": 5.0}}}},
}

FACETS = {"aggs": {"categories": {"terms": {"field": "category"}}, "margins": {"stats": {"field": "margin"}}}}
COLLAPSE, TIE_BREAK = {"collapse": {"field": "family"}}, {"sort": ["_score", "sku"]}


def with_recipe(body, name="field_value_factor"):
    return body | {"query": {"function_score": {"query": body["query"], "functions": [RECIPES[name]]}}}


def workloads(seed):
    rng = random.Random(seed)

    def typed(texts):
        return {text: {"multi_match": {"query": text, "fields": ["title^2", "description"]}} for text in texts}

    return {
        "broad": typed(f"w{n}" for n in rng.sample(range(45), QUERIES)),
        "multi-term": typed(
            " ".join(f"w{rng.randint(10, 150)}" for _ in range(rng.randint(2, 3))) for _ in range(QUERIES)
        ),
        "narrow": typed(f"w{n}" for n in rng.sample(range(2000, 4000), QUERIES)),
        "browse": {
            f"category {n}": {"bool": {"filter": {"terms": {"category": [f"c{(n + more) % 30}" for more in range(3)]}}}}
            for n in range(30)
        },
    }


def prepare(client, index, documents, shards, queries):
    """Simulated history: heavy-tailed traffic on a third of the catalogue, and on 60 hits of every timed query."""
    rng = np.random.default_rng(0)
    shown = (rng.pareto(0.9, documents) * 8 + 1).astype(int).clip(max=10**6) * (rng.random(documents) < 1 / 3)
    clicks = rng.binomial(shown, rng.beta(2, 12, documents))
    common.load_catalogue(client, index, documents, shards, clicks)
    rows = [(None, common.doc_id(n), 1, shown[n], clicks[n]) for n in np.flatnonzero(shown)]
    for text, query in queries.items():
        traffic = rng.pareto(1) * 100 + 20
        hits = client.search(index=index, body={"query": query, "size": 60, "_source": False})["hits"]["hits"]
        for rank, hit in enumerate(hits):
            times, position = int(traffic / (1 if rank < SIZE else 8)), rank % SIZE + 1
            rows.append((text, hit["_id"], position, times, rng.binomial(times, rng.beta(1, 4) / position)))
    with tempfile.TemporaryDirectory() as folder:
        columns = dict(
            zip(("query", "doc_id", "position", "impressions", "clicks"), zip(*rows, strict=True), strict=True)
        )
        pq.write_table(pa.table(columns), Path(folder, "counts.parquet"))
        es_rank.update(client, index, folder, config=Config(interest_fields=["category"]))
    common.settle(client, index)


class Counting:
    """A client that counts round trips and searches."""

    def __init__(self, client):
        self.client, self.trips, self.searches = client, 0, 0

    def __getattr__(self, name):
        found = getattr(self.client, name)
        self.trips += callable(found)
        self.searches += name == "search"
        return found

    def msearch(self, body, **params):
        self.trips, self.searches = self.trips + 1, self.searches + len(body) // 2
        return self.client.msearch(body=body, **params)


def measure(client, index, queries, rounds, *, extra=None, first_seen=False, rewritten=False, config=None, **visit):
    """Times by contender, and es_rank's mean round trips and searches."""
    counting, times, counts = Counting(client), defaultdict(list), []
    ranker = Ranker(counting, index, config=config)

    def ours(body, text, session):
        if rewritten:
            return counting.search(index=index, body=ranker.rewrite(body, query=text))
        page = ranker.search(body, query=text, session_id=session, **visit)
        assert page.ranked, page.reason
        return page

    for turn in range(-1, rounds):
        if first_seen:
            ranker = Ranker(counting, index, config=config)
        ranker.refresh()
        for text, query in queries.items():
            body = {"query": query, "size": SIZE} | (extra or {})
            bodies = {"plain": body} | {name: with_recipe(body, name) for name in RECIPES}
            for name in random.Random(f"{turn}{text}").sample([*bodies, "es_rank"], 4):
                counting.trips = counting.searches = 0
                if name == "es_rank":
                    seconds, _ = common.timed(ours, body, text, f"{turn}{text}")
                    counts += [(counting.trips, counting.searches)] * (turn >= 0)
                else:
                    seconds, _ = common.timed(client.search, index=index, body=bodies[name])
                times[name] += [seconds * 1000] * (turn >= 0)
    return times, np.mean(counts, axis=0)


def exact_share(client, index, queries, config=None, extra=None):
    ranker, same = (
        Ranker(client, index, config=(config or Config()).replace(explore=0, tail_floor=0, swap=0, lambda_max=0)),
        [],
    )
    for text, query in queries.items():
        for start, name in ((0, text), (0, text), (SIZE, text), (0, None)):
            body = {"query": query, "from": start, "size": SIZE, "_source": False} | (extra or {})
            everything = client.search(index=index, body=ranker.rewrite(body, query=name))["hits"]["hits"]
            same.append(
                [hit["_id"] for hit in ranker.search(body, query=name).hits] == [hit["_id"] for hit in everything]
            )
    return np.mean(same)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    common.engine_options(parser)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="chooses the queries")
    parser.add_argument("--reuse", action="store_true", help="keep the index of the last run on --url")
    parser.add_argument("--only", default="", help="the cases whose name matches this pattern")
    options = parser.parse_args()
    index, kinds = f"bench-search-{options.documents}-{options.shards}", workloads(options.seed)
    margin = Config(business={"margin": {"w": 0.1, "field": "margin"}})
    cases = {kind: (queries, {}) for kind, queries in kinds.items()}
    for kind in ("broad", "multi-term"):
        cases[f"{kind}, no history"] = ({f"{text}, never logged": query for text, query in kinds[kind].items()}, {})
    for kind in ("broad", "multi-term, no history", "narrow"):
        cases[f"{kind}, first seen"] = (cases[kind][0], {"first_seen": True})
    for shape, extra in {"facets": FACETS, "collapse": COLLAPSE, "a tie-break": TIE_BREAK}.items():
        cases[f"broad, {shape}"] = (kinds["broad"], {"extra": extra})
    for start in (200, 2000):
        cases[f"broad, from {start}"] = (kinds["broad"], {"extra": {"from": start}})
    cases["broad, `rewrite`"] = (kinds["broad"], {"rewritten": True})
    cases["broad, margin signal"] = (kinds["broad"], {"config": margin})
    cases["broad, personalised"] = (
        kinds["broad"],
        {"config": Config(lambda_max=0.3), "user_id": "u", "recent": [common.doc_id(1)]},
    )

    with common.engine(options) as client:
        if not options.reuse:
            prepare(
                client,
                index,
                options.documents,
                options.shards,
                {t: q for kind in kinds.values() for t, q in kind.items()},
            )
        # A production JVM has long since compiled its hot code, which takes some thousands of requests.
        for kind, queries in kinds.items():
            measure(client, index, queries, 60 if kind == "narrow" else 6)
        common.print_header(
            "Queries, mean ms (p95)",
            "Plain",
            *RECIPES,
            "es_rank",
            "Against plain",
            *(f"Faster than {name}" for name in RECIPES),
            "Round trips, searches",
            "Exact",
        )
        for case in filter(re.compile(options.only).search, cases):
            queries, how = cases[case]
            times, (trips, searches) = measure(client, index, queries, options.rounds, **how)
            mean = {name: np.mean(times[name]) for name in ("plain", *RECIPES, "es_rank")}
            common.print_row(
                case,
                *(f"{mean[name]:.1f} ({np.percentile(times[name], 95):.1f})" for name in mean),
                f"{mean['es_rank'] / mean['plain']:.1f}×",
                *(f"{mean[name] / mean['es_rank']:.1f}×" for name in RECIPES),
                f"{trips:.1f}, {searches:.1f}",
                f"{exact_share(client, index, queries, how.get('config'), how.get('extra')):.0%}",
            )


if __name__ == "__main__":
    main()
