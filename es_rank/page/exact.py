"""The best hits by final score, without scoring every match, and a proof that none was missed.

Two searches go out together. One rescores a window of the most relevant matches. The other scores the few
champions in full: documents with evidence for this query, a business filter's matches, and those with a lift
above a threshold. Any other document is less relevant than the window's edge and less popular than the threshold,
which bounds its score. This is the threshold algorithm of Fagin, Lotem and Naor (2001).
"""

import math
import struct
from itertools import pairwise
from typing import NamedTuple

from es_rank.model import LIFT, NEUTRAL
from es_rank.page.hit import Hit
from es_rank.page.reading import Reader
from es_rank.scoring.body import MATCH_ALL, clauses, matching, rescorer
from es_rank.scoring.boost import Boost, Json

WINDOW = 120
WIDE_WINDOW = 2000
# With fewer matches than this, scoring them all is the faster path.
FEW_MATCHES = 10_000
# A power of two, so that scaling by it and back changes no bit. Only the edge stays scaled.
EDGE_SCALE = 2.0**90
_SPARE_HITS = 2
_SCALED = 2.0**40
_ROUNDING = 1e-6
_TIED = 3e-7


class Shortcut(NamedTuple):
    window: int  # for each shard
    # How many hits to ask of each search.
    from_window: int
    from_champions: int
    threshold: float = math.inf


class Proof(NamedTuple):
    hits: list[Hit] | None  # None if unproved
    next: Shortcut | None  # what to try now, or next time; None means scoring every match


def first_shortcut(body: Json, depth: int, boost: Boost) -> Shortcut | None:
    # These score every match anyway, and on any scale, where the edge could pass for an ordinary hit.
    if not {"function_score", "script_score"}.isdisjoint(clauses(body.get("query"))):
        return None
    # The most popular 1% are few enough to score, and prove most pages at the first try.
    threshold = _threshold(boost.most(0.99 * boost.model.fit.p99 / boost.model.fit.prior), boost)
    return _fitting(Shortcut(max(WINDOW, 4 * depth), depth, depth, threshold), depth, boost)


def window_search(body: Json, shortcut: Shortcut, boost: Boost) -> Json:
    # The champions' search ranks the documents with evidence for this query, so here they sink.
    sunk = [{"filter": boost.model.documents(list(boost.weights)), "weight": 0}] if boost.weights else []
    multipliers = boost.wrap(MATCH_ALL, boost.document_functions + sunk)
    # The second rescorer only makes each shard keep one hit more than the first rescores: its edge.
    rescore = [
        rescorer(multipliers, shortcut.window - 1, query_weight=EDGE_SCALE, rescore_query_weight=1 / EDGE_SCALE),
        rescorer({"match_none": {}}, shortcut.window),
    ]
    return {
        "query": matching(body),
        "size": shortcut.from_window + boost.model.shards,
        "rescore": rescore,
    }


def champion_search(body: Json, shortcut: Shortcut, boost: Boost) -> Json | None:
    champions = [boost.model.documents(list(boost.weights))] if boost.weights else []
    champions += boost.filters.values()
    if shortcut.threshold < math.inf:
        champions.append({"range": {LIFT: {"gt": shortcut.threshold}}})
    if not champions:
        return None
    among = {
        "must": matching(body),
        "filter": {"bool": {"should": champions}},
    }
    return {"query": boost.wrap({"bool": among}), "size": shortcut.from_champions}


def prove(window: Json, champions: Json | None, depth: int, shortcut: Shortcut, boost: Boost, reader: Reader) -> Proof:
    raws = window["hits"]["hits"]
    edges = [float(raw["_score"]) / EDGE_SCALE for raw in raws if float(raw["_score"]) > _SCALED]
    inside = [reader.hit(raw, boosted=True) for raw in raws[len(edges) :]]
    others = [hit for hit in inside if not _is_champion(hit, shortcut, boost, reader)]
    best = reader.hits(champions, boosted=True) if champions else []
    hits = sorted(others + best, key=lambda hit: -hit.score)
    page = hits[:depth]
    lowest = page[-1].score if len(page) == depth else 0.0
    if len(edges) > boost.model.shards or _has_close_call(hits, set(best), lowest) or (page and page[-1].score <= 0):
        return Proof(None, None)

    # A reply that was cut short must reach down to the page's last score.
    cut = [inside] * (len(raws) == shortcut.from_window + boost.model.shards) + [best] * (
        len(best) == shortcut.from_champions
    )
    if any(each[-1].score > lowest for each in cut):
        whole = shortcut._replace(from_window=depth, from_champions=depth)
        return Proof(None, whole if whole != shortcut else None)
    if not edges:  # every match was in the window
        return Proof(page, None)
    if len(page) < depth:
        return Proof(None, None)

    last, edge = page[-1], edges[0]
    bound = edge * boost.most(shortcut.threshold)
    # Within one shard a tie goes to the earlier document, and the window holds the earliest.
    can_tie = window["_shards"]["total"] == 1 and last.relevance >= edge * (1 - _ROUNDING) and last in others
    threshold = _threshold(lowest / edge / (1 + 2 * _ROUNDING), boost)
    if lowest > bound * (1 + _ROUNDING) or (can_tie and lowest >= bound * (1 - _ROUNDING)):
        leaner = shortcut._replace(threshold=threshold)
        from_window = sum(hit.score >= lowest for hit in inside) + _SPARE_HITS
        from_champions = sum(_is_champion(hit, leaner, boost, reader) for hit in page) + _SPARE_HITS
        leaner = leaner._replace(from_window=min(from_window, depth), from_champions=min(from_champions, depth))
        return Proof(page, None if _has_few_matches(window) else leaner)
    if _has_few_matches(window):
        return Proof(None, None)
    if threshold < shortcut.threshold:
        return Proof(None, shortcut._replace(threshold=threshold, from_champions=depth))
    is_flat = bool(inside) and inside[0].relevance <= edge * (1 + _ROUNDING)
    if shortcut.window >= WIDE_WINDOW or is_flat:
        return Proof(None, None)
    return Proof(None, _fitting(Shortcut(WIDE_WINDOW, depth, depth, threshold), depth, boost))


def _is_champion(hit: Hit, shortcut: Shortcut, boost: Boost, reader: Reader) -> bool:
    if hit.lift > shortcut.threshold or hit.parts["query"] != boost.neutral:
        return True
    return any(reader.passes(hit, name) for name in boost.filters)


def _fitting(shortcut: Shortcut, depth: int, boost: Boost) -> Shortcut | None:
    return shortcut if depth + boost.model.shards < shortcut.window <= boost.model.max_window else None


def _has_few_matches(response: Json) -> bool:
    total = response["hits"].get("total")
    return isinstance(total, dict) and total["relation"] == "eq" and total["value"] < FEW_MATCHES


def _has_close_call(hits: list[Hit], champions: set[Hit], lowest: float) -> bool:
    """Scores that meet across the two replies, or by coincidence: only one search over both knows their order."""
    return any(
        a.score - b.score <= _TIED * a.score and (a.multiplier != b.multiplier or (a in champions) != (b in champions))
        for a, b in pairwise(hits)
        if a.score >= lowest
    )


def _threshold(multiplier: float, boost: Boost) -> float:
    """A lift at which a document stays under `multiplier`, rounded as the engine will round it."""
    lift = max(0.99 * boost.lift_needed(multiplier), NEUTRAL)
    return float(struct.unpack("f", struct.pack("f", lift))[0]) if lift < 1e30 else math.inf
