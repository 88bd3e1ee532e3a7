"""A shop's mix of searches, replayed from several clients at once, under es_rank and under the usual recipe."""

import argparse
import random
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from es_rank import Config, Ranker
from scripts.benchmarks import common
from scripts.benchmarks.search import COLLAPSE, FACETS, SIZE, TIE_BREAK, prepare, with_recipe

KNOWN_QUERIES, FIRST_SEEN_SHARE, TURNS = 600, 1 / 3, 6
# The share of searches that have each. A shop that collapses or breaks ties does so for a whole query.
FILTERED, FACETED, LATER_PAGE, COLLAPSED, TIE_BROKEN = 0.3, 0.5, 0.15, 0.2, 0.2


class Search(NamedTuple):
    text: str
    body: dict


def typed(rng):
    """One to three words, each as common in queries as it is in the catalogue, up to the 5,000th."""
    words = rng.choices(range(5000), [1 / (n + 20) for n in range(5000)], k=rng.choice([1, 1, 2, 2, 3]))
    return " ".join(f"w{n}" for n in words)


def matching(text):
    return {"multi_match": {"query": text, "fields": ["title^2", "description"]}}


def traffic(known, number, seed):
    rng, zipf = random.Random(seed), [1 / rank for rank in range(1, len(known) + 1)]
    for _ in range(number):
        if rng.random() < FIRST_SEEN_SHARE:
            text = f"{typed(rng)} w{rng.randrange(5000, common.VOCABULARY)}"
        else:
            (text,) = rng.choices(known, zipf)
        body = {"query": matching(text), "size": SIZE}
        if rng.random() < FILTERED:
            categories = {"terms": {"category": [f"c{(rng.randrange(3) * 10 + n)}" for n in range(10)]}}
            body["query"] = {"bool": {"must": body["query"], "filter": categories}}
        if rng.random() < LATER_PAGE:
            body["from"] = SIZE * rng.choice([1, 1, 1, 2, 2, 3, 6])
        shape = random.Random(text)
        extras = [(FACETS, rng, FACETED), (COLLAPSE, shape, COLLAPSED), (TIE_BREAK, shape, TIE_BROKEN)]
        for extra, chooser, share in extras:
            body |= extra if chooser.random() < share else {}
        yield Search(text, body)


def replay(client, send, searches, clients):
    """Each search's milliseconds, the seconds that all took, and the engine's milliseconds of CPU."""
    before = common.engine_cpu_ms(client)
    with ThreadPoolExecutor(clients) as pool:
        seconds, times = common.timed(lambda: list(pool.map(lambda each: common.timed(send, each)[0], searches)))
    return [1000 * each for each in times], seconds, common.engine_cpu_ms(client) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    common.engine_options(parser)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--searches", type=int, default=3000, help="timed, after half as many to warm up")
    parser.add_argument("--reuse", action="store_true", help="keep the index of the last run on --url")
    options = parser.parse_args()
    index, rng = f"bench-replay-{options.documents}-{options.shards}", random.Random(0)
    known = list(dict.fromkeys(typed(rng) for _ in range(KNOWN_QUERIES)))

    with common.engine(options) as client:
        if not options.reuse:
            prepare(client, index, options.documents, options.shards, {text: matching(text) for text in known})

        def ranking_with(config):
            ranker = Ranker(client, index, config=config)

            def ranked(search):
                page = ranker.search(search.body, query=search.text, session_id=str(id(search)))
                assert page.ranked, page.reason

            return ranked

        contenders = {
            "Plain": lambda search: client.search(index=index, body=search.body),
            "field_value_factor": lambda search: client.search(index=index, body=with_recipe(search.body)),
            "es_rank": ranking_with(None),
            "es_rank, with no floor or exploration": ranking_with(Config(explore=0, tail_floor=0)),
        }
        turns = {name: [] for name in contenders}
        for turn in range(-TURNS // 2, TURNS):
            searches = list(traffic(known, options.searches // TURNS, seed=f"turn {turn}"))
            for name in random.Random(turn).sample(list(contenders), len(contenders)):
                turns[name] += [replay(client, contenders[name], searches, options.clients)] * (turn >= 0)

    common.print_header("", "Searches a second", "Mean ms", "Median", "p95", "p99", "Engine CPU, ms a search")
    for name, results in turns.items():
        times, seconds, cpu = zip(*results, strict=True)
        times = np.concatenate(times)
        latencies = (f"{each:.1f}" for each in (times.mean(), *np.percentile(times, [50, 95, 99])))
        common.print_row(name, f"{len(times) / sum(seconds):.0f}", *latencies, f"{sum(cpu) / len(times):.1f}")


if __name__ == "__main__":
    main()
