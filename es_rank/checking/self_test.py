"""Try every engine behaviour that es_rank relies on, on a scratch index of the user's own cluster."""

import math
import random
import uuid
from collections.abc import Iterator
from typing import Any

import orjson

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine import bulk, scan
from es_rank.engine.client import Engine, path
from es_rank.engine.index import describe
from es_rank.engine.rewriting import Change, Rewriter
from es_rank.engine.safety import Way
from es_rank.errors import EngineError
from es_rank.page import candidates, exact
from es_rank.page.eligibility import Kind
from es_rank.page.hit_reader import HitReader
from es_rank.page.request import Request
from es_rank.scoring.body import rewrite
from es_rank.scoring.boost import Boost
from es_rank.stored.model import Fit, Model
from es_rank.stored.names import PREFIX
from es_rank.stored.queries import QueryEvidence
from es_rank.stored.values import MAPPING, Values

PAINLESS = "Painless runs"
_DOCUMENTS, _DEPTH = 300, 10
_BODY: Json = {"query": {"match": {"title": "shoe"}}}
_FIT = Fit("rate", 0.1, 30, 0.12, 0.4, 0.1, 10, [1.0])


def self_test(client: Any) -> dict[str, bool]:
    """Each behaviour, and whether the engine showed it."""
    engine, name = Engine(client), f"{PREFIX}self-test-{uuid.uuid4().hex[:8]}"
    mappings = {"properties": {"title": {"type": "text"}} | MAPPING}
    engine.once("PUT", path(name), {"mappings": mappings})
    try:
        return dict(_checks(engine, name))
    finally:
        engine.call("DELETE", path(name))


def _checks(engine: Engine, name: str) -> Iterator[tuple[str, bool]]:
    def add(sources: dict[str, Json]) -> None:
        bulk.post(
            engine, name, [bulk.action("index", {"_id": key}, orjson.dumps(each)) for key, each in sources.items()]
        )
        engine.call("POST", path(name, "_refresh"))

    def hits(body: Json) -> list[Json]:
        found: list[Json] = scan.search(engine, name, body | {"size": _DOCUMENTS})["hits"]["hits"]
        return found

    rng = random.Random(0)
    titles = {str(n): "shoe" + " lace" * (n % 30) for n in range(_DOCUMENTS)}
    lifts = {key: round(rng.lognormvariate(0, 0.7), 2) for key in list(titles)[::2]}
    add({key: {"title": title} for key, title in titles.items()})
    (index,) = describe(engine, name)
    Rewriter(engine, index, Way.SAME_VERSION).send([Change(key, None, Values(lift)) for key, lift in lifts.items()])
    engine.call("POST", path(name, "_refresh"))
    plain = hits(_BODY | {"version": True})
    kept = {hit["_id"]: hit["_source"].get("title") for hit in plain if hit["_version"] == 1}
    yield "A write keeps the document and its version", kept == titles

    reached = scan.written_up_to(engine, index)
    spans = {name: [[reached, reached + _DOCUMENTS * 2]]}
    model = Model("self-test", 0, _FIT, shards=index.shards, new_spans=spans)
    evidence = QueryEvidence(["29", "1"], [9.0, 0.0], [10.0, 40.0])
    boost = Boost(Config(), model, evidence)
    try:
        everything = hits(rewrite(_BODY, boost))
    except EngineError as error:
        if error.status != 400:
            raise
        boost = Boost(Config(w=0), model, evidence)
        everything = hits(rewrite(_BODY, boost))
    yield PAINLESS, boost.config.w > 0
    multipliers = {key: boost.multiplier(boost.parts([key], lifts.get(key, 1))) for key in titles}
    expected = {hit["_id"]: hit["_score"] * multipliers[hit["_id"]] for hit in plain}
    is_stated = all(math.isclose(hit["_score"], expected[hit["_id"]], rel_tol=1e-5) for hit in everything)
    yield "The engine gives the stated score", is_stated

    plan, reader = exact.WindowPlan(60, _DEPTH, _DEPTH), HitReader(Request.of(_BODY, {}), boost, {})
    window, champions = (
        scan.search(engine, name, reader.asking(search(_BODY, plan, boost) or {}))
        for search in (exact.window_search, exact.champion_search)
    )
    outcome = exact.prove(window, champions, _DEPTH, plan, boost, reader)
    proved = [hit.key for hit in outcome.hits] if isinstance(outcome, exact.Proved) else []
    has_edge = len(plain) < plan.window * index.shards or window["hits"]["hits"][0]["_score"] > exact.LEAST_EDGE
    yield "The rescore pass finds the exact page", has_edge and proved == [hit["_id"] for hit in everything[:_DEPTH]]

    add({"new": {"title": "shoe"}})
    found = hits(candidates.search(Kind.FAVOURED, _BODY, _DOCUMENTS, boost))
    yield "Sequence numbers reveal a new document", "new" in [hit["_id"] for hit in found]
