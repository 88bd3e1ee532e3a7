"""Try every engine behaviour that es_rank relies on, on a scratch index of the user's own cluster."""

import math
import random
import uuid
from collections.abc import Iterator
from typing import Any

import orjson

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.client import Engine, Json, path
from es_rank.engine.index import describe
from es_rank.engine.side import PREFIX
from es_rank.jobs import arrivals
from es_rank.model import MAPPING, OBJECT, Fit, Model, QueryEvidence
from es_rank.page import candidates, exact
from es_rank.page.compose import NEW
from es_rank.page.reading import Reader
from es_rank.scoring.body import rewrite
from es_rank.scoring.boost import Boost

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
    def bulk(action: str, sources: dict[str, Json]) -> None:
        lines = [line for key, source in sources.items() for line in ({action: {"_index": name, "_id": key}}, source)]
        engine.once("POST", "/_bulk", b"".join(orjson.dumps(line) + b"\n" for line in lines), refresh=True)

    rng = random.Random(0)
    titles = {str(n): {"title": "shoe" + " lace" * (n % 30)} for n in range(_DOCUMENTS)}
    lifts = {key: round(rng.lognormvariate(0, 0.7), 2) for key in list(titles)[::2]}
    bulk("index", titles)
    bulk("update", {key: {"doc": {OBJECT: {"lift": lift}}} for key, lift in lifts.items()})
    plain = scan.search(engine, name, _BODY | {"size": _DOCUMENTS})["hits"]["hits"]
    yield (
        "A partial update keeps the document",
        {hit["_id"]: {"title": hit["_source"].get("title")} for hit in plain} == titles,
    )

    (index,) = describe(engine, name)
    spans = arrivals.new_spans(arrivals.advanced({}, engine, [index], 0, 1), [index])
    model = Model("self-test", 0, _FIT, shards=index.shards, new_spans=spans)
    boost = Boost(Config(), model, QueryEvidence(["29", "1"], [9.0, 0.0], [10.0, 40.0]))
    reader = Reader(_BODY, boost, {})
    everything = scan.search(engine, name, rewrite(_BODY, boost) | {"size": _DOCUMENTS})["hits"]["hits"]
    expected = {
        hit["_id"]: hit["_score"] * boost.multiplier(boost.parts([hit["_id"]], lifts.get(hit["_id"], 1)))
        for hit in plain
    }
    yield (
        "Painless gives the stated score",
        all(math.isclose(hit["_score"], expected[hit["_id"]], rel_tol=1e-5) for hit in everything),
    )

    shortcut = exact.Shortcut(60, _DEPTH, _DEPTH)
    window, champions = (
        scan.search(engine, name, reader.asking(search(_BODY, shortcut, boost) or {}))
        for search in (exact.window_search, exact.champion_search)
    )
    proved = exact.prove(window, champions, _DEPTH, shortcut, boost, reader).hits or []
    has_edge = (
        len(plain) < shortcut.window * index.shards or window["hits"]["hits"][0]["_score"] > exact.EDGE_SCALE / 1e6
    )
    yield (
        "The rescore pass finds the exact page",
        has_edge and [hit.key for hit in proved] == [hit["_id"] for hit in everything[:_DEPTH]],
    )

    bulk("index", {"new": {"title": "shoe"}})
    found = scan.search(engine, name, candidates.search(NEW, _BODY, _DOCUMENTS, Config(), boost))["hits"]["hits"]
    yield "Sequence numbers reveal a new document", "new" in [hit["_id"] for hit in found]
