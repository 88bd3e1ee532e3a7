"""From a request to its hits, without I/O: yield named search bodies, and receive their replies."""

import math
from collections.abc import Generator
from typing import NamedTuple

from es_rank.dsl import Json, filter_for, without
from es_rank.page import candidates, exact
from es_rank.page.compose import Composer, ShortListError, organic_depth, promotes
from es_rank.page.eligibility import Kind
from es_rank.page.exact import SCORE_EVERY_MATCH, Method, Proved, WindowPlan
from es_rank.page.hiding import suggestions
from es_rank.page.hit import Hit, Ranked
from es_rank.page.hit_reader import HitReader
from es_rank.page.personal import PERSONAL_DEPTH, Personal, personalised
from es_rank.page.request import Mode, Request
from es_rank.scoring.body import closed_window, matching, rewrite
from es_rank.scoring.boost import Boost

MAIN, CHAMPIONS, AGGREGATIONS, UNBOOSTED = "main", "champions", "aggregations", "unboosted"
# From this offset, the earlier pages are listed bare and only the wanted hits are asked for in full.
DEEP = 100
_SPARE_DEPTH = 2
_ONCE = ("suggest", "ext", "stats")
_OF_A_WHOLE_HIT = ("_source", "highlight", "fields", "script_fields")

Searches = dict[str, Json]
type Step[T] = Generator[Searches, Searches, T]


class SearchPlan(NamedTuple):
    """What a search needed last time. It changes the cost of a page, and never the page."""

    method: Method
    depths: dict[Kind, int]


class ComposedPage(NamedTuple):
    response: Json
    hits: list[Hit]
    plan: SearchPlan | None = None


Flow = Step[ComposedPage]


class PageFlow:
    def __init__(self, request: Request, boost: Boost, seed: str, personal: Personal | None) -> None:
        config, model = boost.config, boost.model
        self._request, self._config, self._boost, self._seed, self._personal = request, config, boost, seed, personal
        self._mode = request.mode(model)
        is_nearby = self._mode is Mode.NEARBY
        tests = {candidates.PROMOTABLE: config.promote_filter} if is_nearby and config.promote_filter else {}
        fields = [
            *(model.value_fields.names("settled") if is_nearby else []),
            *(model.interest_fields if personal else []),
        ]
        self._reader = HitReader(request, boost, tests, fields)
        self._depth = min(max(organic_depth(config, request.end), PERSONAL_DEPTH if personal else 0), model.max_window)
        self._body = without(request.body, "from", "size", "sort", "aggs", "aggregations")
        needs_source = "suggest" in request.body or any("source" in name for name in request.params)
        self._is_deep = request.start >= DEEP and not needs_source
        listing = without(self._body, *_OF_A_WHOLE_HIT) | {"_source": False} if self._is_deep else self._body
        # What the main search, and those beside it, keep of the user's body.
        self._main = self._reader.asking(without(listing, "min_score"))
        self._aside = self._reader.highlighting_theirs(without(self._main, *_ONCE)) | {"track_total_hits": False}

    def run(self, plan: SearchPlan | None) -> Flow:
        if self._mode is Mode.BOOSTED:
            found = yield from self._boosted()
        elif self._mode is Mode.NEARBY:
            found = yield from self._nearby()
        else:
            found = yield from self._full(plan)
        if not all(math.isfinite(hit.score) for hit in found.hits):
            raise OverflowError("the scores are too large to multiply")
        for suggestion in suggestions(found.response):
            self._reader.tidy(suggestion)
        hits = found.response["hits"]
        hits["hits"] = [self._reader.finished(hit) for hit in found.hits]
        if hits.get("max_score"):
            hits["max_score"] = self._reader.unfloored(float(hits["max_score"]))
        return found

    def _boosted(self) -> Flow:
        request = self._request
        body, apart = rewrite(request.body, self._boost) | {"track_scores": True}, {}
        if not request.is_indivisible(self._boost.model):
            apart = self._aggregations()
        elif request.aggregates_scores:
            # With `size` kept, since a vector query may take its number of neighbours from it.
            apart = {AGGREGATIONS: without(request.body, *_ONCE)}
        main = self._reader.asking(without(body, "aggs", "aggregations") if apart else body)
        replies = yield {MAIN: main} | apart | self._unboosted()
        return ComposedPage(_merged(replies, []), self._scored(replies))

    def _nearby(self) -> Flow:
        request = self._request
        window = closed_window(request.body) or self._boost.model.max_window
        depth = self._depth + (candidates.NEARBY_HITS if promotes(self._config) else 0)
        main = self._reader.asking(rewrite(self._body, self._boost)) | {"size": max(min(depth, window), request.end)}
        replies = yield {MAIN: main} | self._aggregations() | self._unboosted()
        scored = self._scored(replies)
        organic = self._personalised(scored[:window])
        lists = candidates.nearby(organic, self._boost, self._reader)
        composer = Composer(organic, lists, self._boost, self._seed, beyond=scored[window:])
        return ComposedPage(_merged(replies, organic), composer.page(request.start, request.size))

    def _unboosted(self) -> Searches:
        """A page that runs past a closed rescore window may hold hits that no multiplier reached. This tells which."""
        request = self._request
        if request.end <= (closed_window(request.body) or request.end):
            return {}
        return {UNBOOSTED: without(self._body, *_OF_A_WHOLE_HIT, *_ONCE) | {"size": request.end, "_source": False}}

    def _scored(self, replies: Searches) -> list[Hit]:
        hits = self._reader.hits(replies[MAIN], boosted=True)
        if UNBOOSTED in replies:
            own = {hit.identity: hit.relevance for hit in self._reader.hits(replies[UNBOOSTED], boosted=False)}
            for hit in hits:
                if own.get(hit.identity) == hit.score:
                    hit.relevance, hit.multiplier, hit.parts = hit.score, 1.0, dict.fromkeys(hit.parts, 1.0)
        return hits

    def _full(self, plan: SearchPlan | None) -> Flow:
        request = self._request
        method, depths = plan or (
            exact.first_method(self._body, self._depth, self._boost),
            candidates.first_depths(self._boost, organic_depth(self._config, request.end)),
        )
        lists: Searches = {kind: self._list_search(kind, count) for kind, count in depths.items()}
        sent = self._organic_searches(method)
        replies = yield sent | self._aggregations() | lists
        organic, next_time = yield from self._proved(replies, sent, method)
        hits, needed = yield from self._composed(replies, self._personalised(organic), depths)
        if self._is_deep and hits:
            hits = yield from self._in_full(hits)
        return ComposedPage(_merged(replies, organic), hits, SearchPlan(next_time, needed))

    def _proved(self, replies: Searches, sent: Searches, method: Method) -> Step[Proved]:
        """The exact best hits. Further replies are added to `replies`."""
        while isinstance(method, WindowPlan):
            champions = replies[CHAMPIONS] if CHAMPIONS in sent else None
            outcome = exact.prove(replies[MAIN], champions, self._depth, method, self._boost, self._reader)
            if isinstance(outcome, Proved):
                return outcome
            method = outcome.next_try
            earlier, sent = sent, self._organic_searches(method)
            replies |= yield {name: search for name, search in sent.items() if search != earlier.get(name)}
        return Proved(self._reader.hits(replies[MAIN], boosted=True), SCORE_EVERY_MATCH)

    def _composed(
        self, replies: Searches, organic: list[Hit], depths: dict[Kind, int]
    ) -> Step[tuple[list[Hit], dict[Kind, int]]]:
        """The page, and how much of each list to ask for next time."""
        request = self._request
        while True:
            lists = {kind: self._list(replies[kind], count) for kind, count in depths.items()}
            composer = Composer(organic, candidates.from_lists(lists), self._boost, self._seed)
            try:
                hits = composer.page(request.start, request.size)
            except ShortListError as short:
                enough = candidates.full_depth(short.kind, self._config, self._depth)
                depths = depths | {short.kind: max(enough, 2 * depths.get(short.kind, 0))}
                replies |= yield {short.kind: self._list_search(short.kind, depths[short.kind])}
            else:
                if request.start:  # only a first page needs the same depths in every session
                    return hits, depths
                wanted = [kind for kind in depths if kind is not Kind.TAIL or composer.depths[kind]]
                return hits, {kind: composer.depths[kind] + _SPARE_DEPTH for kind in wanted}

    def _organic_searches(self, method: Method) -> Searches:
        if method is SCORE_EVERY_MATCH:
            return {MAIN: self._main | {"query": self._boost.wrap(matching(self._body)), "size": self._depth}}
        searches = {MAIN: self._main | exact.window_search(self._body, method, self._boost)}
        if champions := exact.champion_search(self._body, method, self._boost):
            searches[CHAMPIONS] = self._aside | champions
        return searches

    def _list_search(self, kind: Kind, count: int) -> Json:
        depth = min(count, self._boost.model.max_window)
        # Learned matches are never promoted, so these searches are spared them.
        body = self._body | {"query": self._request.own_query or self._body.get("query")}
        return self._aside | self._reader.asking(candidates.search(kind, body, depth, self._boost))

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

    def _in_full(self, hits: list[Hit]) -> Step[list[Hit]]:
        query = {"bool": {"must": matching(self._body, floor=0), "filter": filter_for([hit.raw for hit in hits])}}
        body = without(self._body, "min_score", *_ONCE) | {"query": query, "size": len(hits), "track_total_hits": False}
        replies = yield {MAIN: self._reader.highlighting_theirs(self._reader.asking(body))}
        whole = {hit.identity: hit.raw for hit in self._reader.hits(replies[MAIN], boosted=False)}
        for hit in hits:
            hit.raw = whole.get(hit.identity, {})
        return [hit for hit in hits if hit.raw]


def _merged(replies: Searches, organic: list[Hit]) -> Json:
    response = without(replies[MAIN], "status")
    response["took"] = max(reply["took"] for reply in replies.values())
    if organic:
        response["hits"]["max_score"] = max(hit.score for hit in organic)
    if aggregations := replies.get(AGGREGATIONS, {}).get("aggregations"):
        response["aggregations"] = aggregations
    return response
