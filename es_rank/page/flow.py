"""From a request to its hits, without I/O: yield named search bodies, and receive their replies."""

from collections.abc import Generator
from typing import NamedTuple

from es_rank.config import Config
from es_rank.model import SETTLED
from es_rank.page import candidates, exact
from es_rank.page.compose import Composer, ShortListError
from es_rank.page.exact import Shortcut
from es_rank.page.hit import Hit, Ranked
from es_rank.page.personal import HEAD, Personal, personalised
from es_rank.page.reading import Reader
from es_rank.page.request import Mode, Request
from es_rank.scoring.body import matching, rewrite, without
from es_rank.scoring.boost import Boost, Json

MAIN, CHAMPIONS, AGGREGATIONS = "main", "champions", "aggregations"
# From this offset, the earlier pages are listed bare and only the wanted hits are fetched in full.
DEEP = 100
_SPARE_DEPTH = 2
_ONCE = ("suggest", "ext", "stats")
_FETCHED = ("_source", "highlight", "fields", "script_fields", "stored_fields")

Searches = dict[str, Json]


class Approach(NamedTuple):
    """What a search needed last time. It changes the cost of a page, and never the page."""

    shortcut: Shortcut | None
    depths: dict[str, int]


class Found(NamedTuple):
    response: Json
    hits: list[Hit]
    approach: Approach | None = None


Flow = Generator[Searches, Searches, Found]


class PageFlow:
    def __init__(self, request: Request, config: Config, boost: Boost, seed: str, personal: Personal | None) -> None:
        self._request, self._config, self._boost, self._seed = request, config, boost, seed
        self._mode = request.mode(boost.model)
        is_nearby = self._mode is Mode.NEARBY
        tests = {candidates.PROMOTABLE: config.promote_filter} if is_nearby and config.promote_filter else {}
        fields = [*([SETTLED] if is_nearby else []), *(boost.model.interest_fields if personal else [])]
        self._reader = Reader(request.body, boost, tests, fields)
        self._personal = personal
        self._least_depth = HEAD if personal else 0
        self._body = without(request.body, "from", "size", "sort", "aggs", "aggregations")

    def run(self, approach: Approach | None) -> Flow:
        if self._mode is Mode.BOOSTED:
            found = yield from self._boosted()
        elif self._mode is Mode.NEARBY:
            found = yield from self._nearby()
        else:
            found = yield from self._full(approach)
        hits = found.response["hits"]
        hits["hits"] = [self._reader.finished(hit) for hit in found.hits]
        if hits.get("max_score"):
            hits["max_score"] = self._reader.unfloored(float(hits["max_score"]))
        return found

    def _boosted(self) -> Flow:
        body = rewrite(self._request.body, self._boost) | {"track_scores": True}
        apart = {} if self._request.is_indivisible(self._boost.model) else self._aggregations()
        replies = yield {MAIN: self._reader.asking(without(body, "aggs", "aggregations") if apart else body)} | apart
        return Found(_merged(replies, []), self._reader.hits(replies[MAIN], boosted=True))

    def _nearby(self) -> Flow:
        request = self._request
        promotes = self._config.explore or self._config.tail_floor
        depth = max(request.end + (candidates.NEARBY_PAGES * request.size if promotes else 0), self._least_depth)
        depth = min(depth, self._boost.model.max_window)
        main = self._reader.asking(rewrite(self._body, self._boost)) | {"size": depth}
        replies = yield {MAIN: main} | self._aggregations()
        organic = self._personalised(self._reader.hits(replies[MAIN], boosted=True))
        lists = candidates.nearby(organic, request.size, self._boost, self._reader)
        hits = Composer(organic, lists, self._config, self._boost, self._seed).page(request.start, request.size)
        return Found(_merged(replies, organic), hits)

    def _full(self, approach: Approach | None) -> Flow:
        request, config, boost = self._request, self._config, self._boost
        depth = max(request.end, self._least_depth)
        shortcut, depths = approach or (
            exact.first_shortcut(self._body, depth, boost),
            candidates.first_depths(config, boost, request.size, request.end),
        )
        is_deep = request.start >= DEEP and not any(name.lstrip("_").startswith("source") for name in request.params)
        listing = without(self._body, *_FETCHED) | {"_source": False} if is_deep else self._body
        main = self._reader.asking(without(listing, "min_score"))
        aside = without(main, *_ONCE) | {"track_total_hits": False}

        def list_search(name: str, count: int) -> Json:
            return aside | candidates.search(name, self._body, min(count, boost.model.max_window), config, boost)

        sent = self._organic_searches(main, aside, depth, shortcut)
        replies = yield sent | self._aggregations() | {name: list_search(name, count) for name, count in depths.items()}
        while True:
            if shortcut is None:
                organic: list[Hit] | None = self._reader.hits(replies[MAIN], boosted=True)
            else:
                organic, shortcut = exact.prove(
                    replies[MAIN],
                    replies[CHAMPIONS] if CHAMPIONS in sent else None,
                    depth,
                    shortcut,
                    boost,
                    self._reader,
                )
            if organic is not None:
                break
            earlier, sent = sent, self._organic_searches(main, aside, depth, shortcut)
            replies |= yield {name: search for name, search in sent.items() if search != earlier.get(name)}

        organic, depths = self._personalised(organic), dict(depths)
        while True:
            lists = {name: self._list(replies[name], count) for name, count in depths.items()}
            composer = Composer(organic, candidates.fetched(lists), config, boost, self._seed)
            try:
                hits = composer.page(request.start, request.size)
                break
            except ShortListError as short:
                depths[short.name] = max(
                    candidates.full_depth(short.name, config, request.size, request.end),
                    2 * depths.get(short.name, 0),
                )
                replies |= yield {short.name: list_search(short.name, depths[short.name])}

        if is_deep and hits:
            hits = yield from self._fetched(hits)
        if not request.start:
            depths = {name: composer.depths[name] + _SPARE_DEPTH for name in depths}
        return Found(_merged(replies, organic), hits, Approach(shortcut, depths))

    def _organic_searches(self, main: Json, aside: Json, depth: int, shortcut: Shortcut | None) -> Searches:
        if shortcut is None:
            return {MAIN: main | {"query": self._boost.wrap(matching(self._body)), "size": depth}}
        searches = {MAIN: main | exact.window_search(self._body, shortcut, self._boost)}
        if champions := exact.champion_search(self._body, shortcut, self._boost):
            searches[CHAMPIONS] = aside | champions
        return searches

    def _personalised(self, organic: list[Hit]) -> list[Hit]:
        return personalised(organic, self._personal) if self._personal else organic

    def _list(self, reply: Json, asked: int) -> Ranked:
        hits = self._reader.hits(reply, boosted=False)
        return Ranked(hits, complete=len(hits) < asked)

    def _aggregations(self) -> Searches:
        """On their own, they see the user's scores, and the other searches can still skip matches."""
        body = self._request.body
        if "aggs" not in body and "aggregations" not in body:
            return {}
        return {AGGREGATIONS: without(body, "from", "collapse", "sort", "search_after", *_ONCE) | {"size": 0}}

    def _fetched(self, hits: list[Hit]) -> Generator[Searches, Searches, list[Hit]]:
        by_index: dict[str, list[str]] = {}
        for hit in hits:
            by_index.setdefault(hit.raw["_index"], []).append(hit.raw["_id"])
        named = [
            {"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": ids}}]}}
            for index, ids in by_index.items()
        ]
        query = {"bool": {"must": matching(self._body, floor=False), "filter": {"bool": {"should": named}}}}
        size = min(len(hits) * self._boost.model.shards, self._boost.model.max_window)  # routing lets ids repeat
        body = without(self._body, "min_score", *_ONCE) | {
            "query": query,
            "size": size,
            "track_total_hits": False,
        }
        replies = yield {MAIN: self._reader.asking(body)}
        whole = {hit.identity: hit.raw for hit in self._reader.hits(replies[MAIN], boosted=False)}
        for hit in hits:
            hit.raw = whole.get(hit.identity, {})
        return [hit for hit in hits if hit.raw]


def _merged(replies: Searches, organic: list[Hit]) -> Json:
    response = without(replies[MAIN], "status")
    response["took"] = max(reply["took"] for reply in replies.values())
    response["timed_out"] = any(reply["timed_out"] for reply in replies.values())
    if organic:
        response["hits"]["max_score"] = max(hit.score for hit in organic)
    if aggregations := replies.get(AGGREGATIONS, {}).get("aggregations"):
        response["aggregations"] = aggregations
    return response
