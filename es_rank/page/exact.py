"""The best hits by final score, without scoring every match, and a proof that none was missed.

Two searches go out together. One rescores a window of the most relevant matches. The other scores the few
champions in full: documents with evidence for this query, a business filter's matches, and those with a lift
above a threshold. Any other document is less relevant than the window's edge and less popular than the threshold,
which bounds its score. This is the threshold algorithm of Fagin, Lotem and Naor (2001).
"""

import math
import struct
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import Final, Literal, NamedTuple

from es_rank.dsl import MATCH_ALL, Json
from es_rank.page.hit import Hit
from es_rank.page.hit_reader import HitReader
from es_rank.scoring.body import clauses, matching, rescorer
from es_rank.scoring.boost import Boost, multiplied
from es_rank.stored.values import NEUTRAL

WINDOW = 120
WIDE_WINDOW = 2000
# With fewer matches than this, scoring them all is the faster path.
FEW_MATCHES = 10_000

# Each shard's edge comes back scaled by a power of two, which changes no bit of it. To keep it apart from the other
# hits on any scale, relevance is first raised to at least LEAST_RELEVANCE. So an edge scores at least LEAST_EDGE,
# and any other hit less, or else infinity. Nothing is proved from a score outside that range.
EDGE_SCALE = 2.0**110
LEAST_RELEVANCE, MOST_RELEVANCE = 2.0**-46, 2.0**17
LEAST_EDGE = LEAST_RELEVANCE * EDGE_SCALE

_SUNK = 2.0**-12  # not 0, since infinity times 0 breaks the engine's sort
_SPARE_HITS = 2
_ROUNDING = 1e-6
_TIED = 3e-7


class WindowPlan(NamedTuple):
    window: int  # for each shard
    # How many hits to ask of each search.
    from_window: int
    from_champions: int
    threshold: float = math.inf


class Exhaustive(Enum):
    SCORE_EVERY_MATCH = auto()


SCORE_EVERY_MATCH: Final = Exhaustive.SCORE_EVERY_MATCH
Method = WindowPlan | Literal[Exhaustive.SCORE_EVERY_MATCH]


class Proved(NamedTuple):
    hits: list[Hit]
    next_time: Method


class Unproved(NamedTuple):
    next_try: Method


def first_method(body: Json, depth: int, boost: Boost) -> Method:
    scores_every_match_anyway = not {"function_score", "script_score"}.isdisjoint(clauses(body.get("query")))
    if scores_every_match_anyway or 2 * MOST_RELEVANCE * boost.cap >= LEAST_EDGE:
        return SCORE_EVERY_MATCH
    # The most popular 1% are few enough to score, and prove most pages at the first try.
    threshold = _threshold(boost.most(0.99 * boost.model.fit.p99 / boost.model.fit.prior), boost)
    return _if_it_fits(WindowPlan(max(WINDOW, 4 * depth), depth, depth, threshold), depth, boost)


def window_search(body: Json, plan: WindowPlan, boost: Boost) -> Json:
    # The champions' search ranks the documents with evidence for this query, so here they sink.
    sunk = [{"filter": boost.with_weights, "weight": _SUNK}] if boost.with_weights else []
    multipliers = multiplied(MATCH_ALL, boost.document_functions + sunk)
    # The second rescorer scales every hit, and scales back all but each shard's last: its edge.
    rescore = [
        rescorer({"match_all": {"boost": LEAST_RELEVANCE}}, plan.window, "max"),
        rescorer(multipliers, plan.window - 1, query_weight=EDGE_SCALE, rescore_query_weight=1 / EDGE_SCALE),
    ]
    return {"query": matching(body), "size": plan.from_window + boost.model.shards, "rescore": rescore}


def has_champions(plan: WindowPlan, boost: Boost) -> bool:
    return bool(boost.with_weights or boost.filters or plan.threshold < math.inf)


def champion_search(body: Json, plan: WindowPlan, boost: Boost) -> Json | None:
    if not has_champions(plan, boost):
        return None
    champions = [boost.with_weights] if boost.with_weights else []
    champions += boost.filters.values()
    if plan.threshold < math.inf:
        champions.append(boost.model.value_fields.are_above("lift", plan.threshold))
    among = {"must": matching(body), "filter": {"bool": {"should": champions}}}
    return {"query": boost.wrap({"bool": among}), "size": plan.from_champions}


def prove(
    window: Json,
    champions: Json | None,
    depth: int,
    plan: WindowPlan,
    boost: Boost,
    reader: HitReader,
    *,
    in_order: bool = True,
) -> Proved | Unproved:
    """The best `depth` hits, from the replies to `window_search` and `champion_search`.

    Without `in_order`, hits that are tied or nearly so may come either way round.
    """
    replies = _Replies.read(window, champions, depth, plan, boost, reader)
    if not replies.are_in_range() or (in_order and replies.have_close_call()):
        return Unproved(SCORE_EVERY_MATCH)
    if replies.stop_short():
        whole = plan._replace(from_window=depth, from_champions=depth)
        return Unproved(SCORE_EVERY_MATCH if whole == plan else whole)
    if not replies.edges:  # every match was in the window
        return Proved(replies.page, SCORE_EVERY_MATCH)
    if len(replies.page) < depth:
        return Unproved(SCORE_EVERY_MATCH)

    few_matches = _has_few_matches(window)
    if replies.beat_the_rest(shard_count=window["_shards"]["total"]):
        return Proved(replies.page, SCORE_EVERY_MATCH if few_matches else replies.leaner_plan())
    return Unproved(SCORE_EVERY_MATCH if few_matches else replies.stronger_plan())


@dataclass
class _Replies:
    plan: WindowPlan
    boost: Boost
    reader: HitReader
    depth: int
    edges: list[float]  # the relevance of each shard's edge, the highest first
    in_window: list[Hit]
    champions: list[Hit]
    merged: list[Hit]  # each once, the best first

    @classmethod
    def read(
        cls, window: Json, champions: Json | None, depth: int, plan: WindowPlan, boost: Boost, reader: HitReader
    ) -> _Replies:
        raws = window["hits"]["hits"]
        edges = [score / EDGE_SCALE for raw in raws if (score := float(raw["_score"])) >= LEAST_EDGE]
        in_window = [reader.hit(raw, boosted=True) for raw in raws[len(edges) :]]
        scored = reader.hits(champions, boosted=True) if champions else []
        others = [hit for hit in in_window if not _is_champion(hit, plan.threshold, boost, reader)]
        merged = sorted(others + scored, key=lambda hit: -hit.score)
        return cls(plan, boost, reader, depth, edges, in_window, scored, merged)

    @property
    def page(self) -> list[Hit]:
        return self.merged[: self.depth]

    @property
    def lowest(self) -> float:
        """The score that another document would have to reach."""
        return self.merged[self.depth - 1].score if len(self.merged) >= self.depth else 0.0

    def are_in_range(self) -> bool:
        highest = [*self.edges, *(hit.score for hit in self.merged[:1])]
        return (
            len(self.edges) <= self.boost.model.shards
            and all(score < MOST_RELEVANCE for score in highest)
            and all(hit.relevance > LEAST_RELEVANCE * (1 + _ROUNDING) for hit in self.page)
        )

    def have_close_call(self) -> bool:
        """Scores that meet across the two replies, or by coincidence: only one search over both knows their order."""
        champions = set(self.champions)
        return any(
            above.score - below.score <= _TIED * above.score
            and (above.multiplier != below.multiplier or (above in champions) != (below in champions))
            for above, below in pairwise(self.merged)
            if above.score >= self.lowest
        )

    def stop_short(self) -> bool:
        """Whether a reply that is as long as we allowed ends above the page's last score."""
        window_is_cut = len(self.edges) + len(self.in_window) == self.plan.from_window + self.boost.model.shards
        champions_are_cut = len(self.champions) == self.plan.from_champions
        return (window_is_cut and self.in_window[-1].score > self.lowest) or (
            champions_are_cut and self.champions[-1].score > self.lowest
        )

    def beat_the_rest(self, shard_count: int) -> bool:
        """Whether the page's last hit is ahead of every document that neither search scored."""
        edge, last = self.edges[0], self.page[-1]
        bound = edge * self.boost.most(self.plan.threshold)
        # Within one shard a tie goes to the earlier document, and the window holds the earliest.
        wins_ties = shard_count == 1 and last.relevance >= edge * (1 - _ROUNDING) and last not in self.champions
        return last.score >= bound * (1 - _ROUNDING) if wins_ties else last.score > bound * (1 + _ROUNDING)

    def leaner_plan(self) -> WindowPlan:
        """The least that would prove this page again."""
        threshold = max(self._threshold_needed(), self.plan.threshold)
        from_window = sum(hit.score >= self.lowest for hit in self.in_window) + _SPARE_HITS
        from_champions = sum(_is_champion(hit, threshold, self.boost, self.reader) for hit in self.page) + _SPARE_HITS
        return WindowPlan(self.plan.window, min(from_window, self.depth), min(from_champions, self.depth), threshold)

    def stronger_plan(self) -> Method:
        """More champions if that would do, or else a wider window if that could."""
        threshold = self._threshold_needed()
        if threshold < self.plan.threshold:
            return self.plan._replace(threshold=threshold, from_champions=self.depth)
        is_flat = bool(self.in_window) and self.in_window[0].relevance <= self.edges[0] * (1 + _ROUNDING)
        if is_flat or self.plan.window >= WIDE_WINDOW:
            return SCORE_EVERY_MATCH
        return _if_it_fits(WindowPlan(WIDE_WINDOW, self.depth, self.depth, threshold), self.depth, self.boost)

    def _threshold_needed(self) -> float:
        return _threshold(self.lowest / self.edges[0] / (1 + 2 * _ROUNDING), self.boost)


def _is_champion(hit: Hit, threshold: float, boost: Boost, reader: HitReader) -> bool:
    if hit.lift > threshold or hit.parts["query"] != boost.pairs.neutral:
        return True
    return any(reader.passes(hit, name) for name in boost.filters)


def _if_it_fits(plan: WindowPlan, depth: int, boost: Boost) -> Method:
    return plan if depth + boost.model.shards < plan.window <= boost.model.max_window else SCORE_EVERY_MATCH


def _has_few_matches(response: Json) -> bool:
    total = response["hits"].get("total")
    return isinstance(total, dict) and total["relation"] == "eq" and total["value"] < FEW_MATCHES


def _threshold(multiplier: float, boost: Boost) -> float:
    """A lift at which a document stays under `multiplier`, rounded as the engine will round it."""
    lift = max(0.99 * boost.lift_needed(multiplier), NEUTRAL)
    return float(struct.unpack("f", struct.pack("f", lift))[0]) if lift < 1e30 else math.inf
