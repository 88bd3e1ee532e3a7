"""The proof on its own, against brute force on generated shards.

The shards answer the two searches as the engine does, in 32-bit floats, and know nothing of the proof. A fall back to
scoring every match is always right, so the tests also count how often the proof succeeds.
"""

import math
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from es_rank import Config
from es_rank.page import exact
from es_rank.page.exact import SCORE_EVERY_MATCH, Proved, WindowPlan
from es_rank.page.hit_reader import HitReader
from es_rank.page.request import Request
from es_rank.scoring.boost import Boost
from es_rank.stored.model import Fit, Model
from es_rank.stored.queries import QueryEvidence

BODY = {"query": {"match": {"title": "shoes"}}}
FIT = Fit("rate", prior=0.1, strength=30, k=0.12, p99=0.4, pair_prior=0.1, pair_strength=10, examination=[1.0])
RELEVANCE = {
    "spread": lambda rng: rng.lognormvariate(0, 0.5),
    "narrow": lambda rng: rng.uniform(1, 1.3),
    "few values": lambda rng: rng.choice([1, 1.1, 1.25, 1.5, 2]),
    "flat": lambda rng: 1,
}
f32 = np.float32


class Document(NamedTuple):
    id: str
    shard: int
    place: int
    relevance: f32
    lift: float | None


class Shards:
    def __init__(self, documents, count):
        self.documents, self.count = documents, count

    def search(self, body):
        if "rescore" in body:
            scored = [each for shard in range(self.count) for each in self._rescored(shard, body["rescore"])]
        else:
            boosted = body["query"]["function_score"]
            wanted = innermost(body["query"]).get("bool", {}).get("filter")
            matches = [each for each in self.documents if not wanted or passes(wanted, each)]
            scored = [(score_of(boosted, each), each) for each in matches]
        hits = [
            {
                "_index": "i",
                "_id": each.id,
                "_score": float(score),
                "fields": {"_es_rank.lift": [each.lift]} if each.lift else {},
            }
            for score, each in in_order(scored)[: body["size"]]
        ]
        return {"_shards": {"total": self.count}, "hits": {"hits": hits}}

    def _rescored(self, shard, rescorers):
        scored = in_order((each.relevance, each) for each in self.documents if each.shard == shard)
        scored = scored[: max(each["window_size"] for each in rescorers)]
        for rescorer in rescorers:
            how = rescorer["query"]
            rescored = []
            for place, (score, each) in enumerate(scored):
                score *= f32(how.get("query_weight", 1))
                if place < rescorer["window_size"] and how["score_mode"] == "max":
                    score = max(score, f32(how["rescore_query"]["match_all"]["boost"]))
                elif place < rescorer["window_size"]:
                    score *= multiplier(how["rescore_query"]["function_score"], each) * f32(how["rescore_query_weight"])
                rescored.append((score, each))
            scored = in_order(rescored)
        return scored


def in_order(scored):
    return sorted(scored, key=lambda pair: (-pair[0], pair[1].shard, pair[1].place))


def passes(query, document):
    ((kind, inner),) = query.items()
    if kind == "bool" and "must_not" in inner:
        return not passes(inner["must_not"], document)
    if kind == "bool":
        return any(passes(each, document) for each in inner["should"])
    if kind == "exists":
        return document.lift is not None
    if kind == "ids":
        return document.id in inner["values"]
    return document.lift is not None and document.lift > inner["_es_rank.lift"]["gt"]


def innermost(query):
    return innermost(query["function_score"]["query"]) if "function_score" in query else query


def score_of(boosted, document):
    inner = boosted["query"].get("function_score")
    return (score_of(inner, document) if inner else document.relevance) * multiplier(boosted, document)


def multiplier(boosted, document):
    product = 1.0
    for function in boosted["functions"]:
        if "filter" in function and not passes(function["filter"], document):
            continue
        if script := function.get("script_score"):
            params, lift = script["script"]["params"], document.lift or 1
            product *= float(f32(params["scale"] * (1 + params["w"] * lift / (lift + params["k_lift"]))))
        else:
            product *= float(f32(function["weight"]))
        if boosted["score_mode"] == "first":
            break
    return f32(product)


def generated(seed, relevance, scale=1.0):
    rng = random.Random(seed)
    count = rng.choice([1, 1, 3])
    documents = [
        Document(
            f"d{n}",
            rng.randrange(count),
            n,
            f32(scale * RELEVANCE[relevance](rng)),
            float(f32(round(rng.lognormvariate(0, 0.8), 1) + 0.1)) if rng.random() < 0.4 else None,
        )
        for n in range(rng.choice([450, 900]))
    ]
    known = [each.id for each in rng.sample(documents, rng.choice([0, 5, 40]))]
    evidence = QueryEvidence(known, [rng.uniform(0, 9) for _ in known], [rng.uniform(1, 40) for _ in known])
    boost = Boost(Config(w=rng.choice([0, 0.3, 0.3, 2])), Model("v", 0, FIT, shards=count), evidence)
    return Shards(documents, count), boost, rng.choice([1, 10, 25])


def attempt(shards, boost, depth, plan):
    champions = exact.champion_search(BODY, plan, boost)
    replies = shards.search(exact.window_search(BODY, plan, boost)), champions and shards.search(champions)
    return exact.prove(*replies, depth, plan, boost, HitReader(Request.of(BODY, {}), boost, {}))


def assert_exact(outcome, shards, boost, depth):
    everything = shards.search({"query": boost.wrap(BODY["query"]), "size": depth})["hits"]["hits"]
    assert [(hit.key, hit.score) for hit in outcome.hits] == [(hit["_id"], hit["_score"]) for hit in everything]


def tries_needed(shards, boost, depth):
    """None if the proof gives way to scoring every match."""
    method = exact.first_method(BODY, depth, boost)
    for tries in range(1, 10):
        if method is SCORE_EVERY_MATCH:
            return None
        if isinstance(outcome := attempt(shards, boost, depth, method), Proved):
            assert_exact(outcome, shards, boost, depth)
            if outcome.next_time is not SCORE_EVERY_MATCH:
                assert_exact(attempt(shards, boost, depth, outcome.next_time), shards, boost, depth)
            return tries
        method = outcome.next_try
    raise AssertionError("the proof neither succeeds nor gives up")


@pytest.mark.parametrize(
    ("relevance", "at_first_try", "in_the_end"),
    [("spread", 0.95, 1), ("narrow", 0.75, 1), ("few values", 0.85, 1), ("flat", 0.65, 0.9)],
)
def test_proved_pages_are_exact_and_most_are_proved(relevance, at_first_try, in_the_end):
    cases = 60
    tries = Counter(tries_needed(*generated(seed, relevance)) for seed in range(cases))
    assert tries[1] >= at_first_try * cases
    assert cases - tries[None] >= in_the_end * cases


@pytest.mark.parametrize("relevance", RELEVANCE)
def test_no_plan_proves_a_wrong_page(relevance):
    outcomes = Counter()
    for seed in range(80):
        shards, boost, depth = generated(seed, relevance)
        rng = random.Random(seed)
        window, threshold = depth + shards.count + rng.choice([1, 5, 60]), rng.choice([1, 2, 4, math.inf])
        outcome = attempt(
            shards, boost, depth, WindowPlan(window, rng.randint(1, depth), rng.choice([1, depth]), threshold)
        )
        outcomes[type(outcome)] += 1
        if isinstance(outcome, Proved):
            assert_exact(outcome, shards, boost, depth)
    assert outcomes[Proved] and outcomes[exact.Unproved]


@pytest.mark.parametrize(
    ("scale", "is_provable"), [(1e-30, False), (1e-15, False), (1e-12, True), (1e3, True), (1e6, False), (1e30, False)]
)
def test_scores_on_any_scale_are_proved_rightly_or_not_at_all(scale, is_provable):
    with np.errstate(over="ignore"):
        proved = [tries_needed(*generated(seed, "spread", scale)) is not None for seed in range(10)]
    assert proved == [is_provable] * 10
