"""One search for a window of the engine's result, within which hits are promoted.

It serves the bodies that a second search would score differently, or at a price. Where the engine fuses rankings or
runs inference, its own final scores are multiplied here, so what it finds never depends on the model. Other bodies
have the engine multiply every match.
"""

import math

from es_rank.dsl import Json, address_of, filter_for, without
from es_rank.page import candidates, fused
from es_rank.page.compose import REACH, Composer, promotes
from es_rank.page.hit import Hit
from es_rank.page.hit_reader import HitReader
from es_rank.page.personal import Personal, personalised
from es_rank.page.request import Request, Way
from es_rank.page.source import (
    AGGREGATIONS,
    MAIN,
    OF_A_WHOLE_HIT,
    ONCE,
    PAGING,
    Found,
    Searches,
    Step,
    aggregations_apart,
    merged,
    with_best_score,
)
from es_rank.scoring.body import closed_window, rewrite
from es_rank.scoring.boost import Boost

UNBOOSTED = "unboosted"


class WindowSource:
    """With `sources_apart`, only the page's own sources are fetched, which saves most where they hold vectors."""

    def __init__(
        self, request: Request, way: Way, boost: Boost, seed: str, personal: Personal | None, *, sources_apart: bool
    ) -> None:
        self._request, self._way, self._boost, self._seed, self._personal = request, way, boost, seed, personal
        self.reader = window_reader(request, boost, personal, is_own=way is Way.OWN_WINDOW)
        self._most = min(fused.most_hits(request.body), boost.model.max_window)
        window = min(boost.config.window, closed_window(request.body) or self._most, self._most)
        self.reach = 0 if way is Way.BOOSTED else window
        self._found, self._sources_apart = Found({}, []), sources_apart

    def top(self, end: int) -> Step[list[Hit]]:
        # Fusion and reranking depend on the size, so every page asks for the same, unless the first is larger.
        is_fixed = self._way is Way.OWN_WINDOW and self._request.hits_before != 0
        size = self.reach if is_fixed else min(max(end, self.reach), self._most)
        self._found = yield from self._search({"size": size} | ({"_source": False} if self._sources_apart else {}))
        return self._found.hits

    def page(self, start: int, size: int) -> Step[Found]:
        response, hits = self._found
        window, rest = hits[: self.reach], hits[self.reach :]
        if self._way is Way.OWN_WINDOW:
            window = fused.multiplied(window, self.reader)
            rest = fused.unmultiplied(rest, self.reader)
        page = composed(window, rest, self._boost, self.reader, self._seed, self._personal).page(start, size)
        if self._sources_apart and page:
            page = yield from self._with_sources(page)
        return Found(with_best_score(response, window), page)

    def is_cut(self) -> bool:
        response, hits = self._found
        if self._way is not Way.OWN_WINDOW:
            return len(hits) == self._most
        # A pipeline may have dropped some, however many were asked for.
        total = response["hits"].get("total", math.inf)
        return bool(len(hits) < (total["value"] if isinstance(total, dict) else total) or len(hits) >= self.reach)

    def past_reach(self, paging: Json) -> Step[Found]:
        response, hits = yield from self._search(paging)
        return Found(response, fused.unmultiplied(hits, self.reader) if self._way is Way.OWN_WINDOW else hits)

    def _with_sources(self, page: list[Hit]) -> Step[list[Hit]]:
        """Less any document that has been deleted since the window was read."""
        kept = {name: value for name, value in self._request.body.items() if name in ("_source", "pit")}
        search = {"query": filter_for([hit.raw for hit in page]), "size": len(page), "track_total_hits": False}
        found = (yield {MAIN: kept | search})[MAIN]["hits"]["hits"]
        by_address = {address_of(raw): raw for raw in found}
        for hit in page:
            if "_source" in (raw := by_address.get(address_of(hit.raw), {})):
                hit.raw["_source"] = raw["_source"]
        return [hit for hit in page if address_of(hit.raw) in by_address]

    def _search(self, changes: Json) -> Step[Found]:
        body = without(self._request.body, *PAGING) | changes
        if self._way is Way.OWN_WINDOW:
            replies = yield {MAIN: self.reader.asking(fused.with_own_candidates(body, self._request, self.reach))}
            return Found(merged(replies), self.reader.hits(replies[MAIN], boosted=False))

        apart = self._aggregations()
        boosted = rewrite(without(body, "aggs", "aggregations") if apart else body, self._boost)
        scores = {"track_scores": True} if self._way is Way.BOOSTED else {}
        replies = yield {MAIN: self.reader.asking(boosted | scores)} | apart | self._unboosted(body)
        hits = self.reader.hits(replies[MAIN], boosted=True)
        if UNBOOSTED in replies:
            own = {hit.identity: hit.relevance for hit in self.reader.hits(replies[UNBOOSTED], boosted=False)}
            fused.unmultiplied([hit for hit in hits if own.get(hit.identity) == hit.score], self.reader, own)
        return Found(merged(replies), hits)

    def _aggregations(self) -> Searches:
        request = self._request
        if not request.is_indivisible(self._boost.model):
            return aggregations_apart(request)
        # With `size` kept, since a vector query may take its number of neighbours from it.
        return {AGGREGATIONS: without(request.body, *ONCE)} if request.aggregates_scores else {}

    def _unboosted(self, body: Json) -> Searches:
        """A page that runs past a closed rescore window may hold hits that no multiplier reached. This tells which."""
        end = Request.of(body, {}).end
        if end <= (closed_window(body) or end):
            return {}
        bare = without(body, *PAGING, *OF_A_WHOLE_HIT, *ONCE, "aggs", "aggregations")
        return {UNBOOSTED: self.reader.asking(bare) | {"size": end, "_source": False}}


def window_reader(request: Request, boost: Boost, personal: Personal | None, *, is_own: bool) -> HitReader:
    config, model = boost.config, boost.model
    tests = {candidates.PROMOTABLE: config.promote_filter} if config.promote_filter and promotes(config) else {}
    fields = [*model.value_fields.names("settled", "new_until"), *(model.interest_fields if personal else [])]
    return HitReader(request, boost, tests, fields, tells_new=bool(config.explore), has_own_scores=is_own)


def composed(
    window: list[Hit], rest: list[Hit], boost: Boost, reader: HitReader, seed: str, personal: Personal | None
) -> Composer:
    lists = candidates.among(window, boost, reader)
    return Composer([*personalised(window, personal), *rest], lists, boost, seed, min(len(window), REACH))
