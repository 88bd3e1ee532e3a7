"""From a request to its hits, without I/O: yield named search bodies, and receive their replies."""

from collections.abc import Generator
from typing import NamedTuple, TypeVar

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

T = TypeVar("T")
Searches = dict[str, Json]
Step = Generator[Searches, Searches, T]


class Approach(NamedTuple):
    """What a search needed last time. It changes the cost of a page, and never the page."""

    shortcut: Shortcut | None
    depths: dict[str, int]


class Found(NamedTuple):
    response: Json
    hits: list[Hit]
    approach: Approach | None = None


Flow = Step[Found]


class PageFlow:
    def __init__(self, request: Request, config: Config, boost: Boost, seed: str, personal: Personal | None) -> None:
        self._request, self._config, self._boost, self._seed = request, config, boost, seed
        self._mode = request.mode(boost.model)
        is_nearby = self._mode is Mode.NEARBY
        tests = {candidates.PROMOTABLE: config.promote_filter} if is_nearby and config.promote_filter else {}
        fields = [*([SETTLED] if is_nearby else []), *(boost.model.interest_fields if personal else [])]
        self._reader = Reader(request.body, boost, tests, fields)
        self._personal = personal
        self._depth = max(request.end, HEAD if personal else 0)
        self._body = without(request.body, "from", "size", "sort", "aggs", "aggregations")
        self._is_deep = request.start >= DEEP and not any("source" in name for name in request.params)
        listing = without(self._body, *_FETCHED) | {"_source": False} if self._is_deep else self._body
        # What the main search, and those beside it, keep of the user's body.
        self._main = self._reader.asking(without(listing, "min_score"))
        self._aside = without(self._main, *_ONCE) | {"track_total_hits": False}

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
        depth = max(request.end + (candidates.NEARBY_PAGES * request.size if promotes else 0), self._depth)
        depth = min(depth, self._boost.model.max_window)
        main = self._reader.asking(rewrite(self._body, self._boost)) | {"size": depth}
        replies = yield {MAIN: main} | self._aggregations()
        organic = self._personalised(self._reader.hits(replies[MAIN], boosted=True))
        lists = candidates.nearby(organic, request.size, self._boost, self._reader)
        hits = Composer(organic, lists, self._config, self._boost, self._seed).page(request.start, request.size)
        return Found(_merged(replies, organic), hits)

    def _full(self, approach: Approach | None) -> Flow:
        request = self._request
        shortcut, depths = approach or (
            exact.first_shortcut(self._body, self._depth, self._boost),
            candidates.first_depths(self._config, self._boost, request.size, request.end),
        )
        lists = {name: self._list_search(name, count) for name, count in depths.items()}
        sent = self._organic_searches(shortcut)
        replies = yield sent | self._aggregations() | lists
        organic, shortcut = yield from self._proved(replies, sent, shortcut)
        hits, needed = yield from self._composed(replies, self._personalised(organic), depths)
        if self._is_deep and hits:
            hits = yield from self._fetched(hits)
        return Found(_merged(replies, organic), hits, Approach(shortcut, needed))

    def _proved(
        self, replies: Searches, sent: Searches, shortcut: Shortcut | None
    ) -> Step[tuple[list[Hit], Shortcut | None]]:
        """The exact best hits, and the shortcut for next time. Further replies are added to `replies`."""
        while shortcut:
            champions = replies[CHAMPIONS] if CHAMPIONS in sent else None
            hits, shortcut = exact.prove(replies[MAIN], champions, self._depth, shortcut, self._boost, self._reader)
            if hits is not None:
                return hits, shortcut
            earlier, sent = sent, self._organic_searches(shortcut)
            replies |= yield {name: search for name, search in sent.items() if search != earlier.get(name)}
        return self._reader.hits(replies[MAIN], boosted=True), None

    def _composed(
        self, replies: Searches, organic: list[Hit], depths: dict[str, int]
    ) -> Step[tuple[list[Hit], dict[str, int]]]:
        """The page, and how much of each list to ask for next time."""
        request = self._request
        while True:
            lists = {name: self._list(replies[name], count) for name, count in depths.items()}
            composer = Composer(organic, candidates.fetched(lists), self._config, self._boost, self._seed)
            try:
                hits = composer.page(request.start, request.size)
            except ShortListError as short:
                enough = candidates.full_depth(short.name, self._config, request.size, request.end)
                depths = depths | {short.name: max(enough, 2 * depths.get(short.name, 0))}
                replies |= yield {short.name: self._list_search(short.name, depths[short.name])}
            else:
                # Only a first page needs the same depths in every session.
                return hits, depths if request.start else {
                    name: composer.depths[name] + _SPARE_DEPTH for name in depths
                }

    def _organic_searches(self, shortcut: Shortcut | None) -> Searches:
        if shortcut is None:
            return {MAIN: self._main | {"query": self._boost.wrap(matching(self._body)), "size": self._depth}}
        searches = {MAIN: self._main | exact.window_search(self._body, shortcut, self._boost)}
        if champions := exact.champion_search(self._body, shortcut, self._boost):
            searches[CHAMPIONS] = self._aside | champions
        return searches

    def _list_search(self, name: str, count: int) -> Json:
        depth = min(count, self._boost.model.max_window)
        return self._aside | self._reader.asking(candidates.search(name, self._body, depth, self._config, self._boost))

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

    def _fetched(self, hits: list[Hit]) -> Step[list[Hit]]:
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
