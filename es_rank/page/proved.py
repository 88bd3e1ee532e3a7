"""The exact best hits by final score, and a search for each list that hits are promoted from."""

from collections.abc import Hashable
from typing import NamedTuple

from es_rank.dsl import Json, filter_for, without
from es_rank.page import candidates, cursor, exact
from es_rank.page.compose import BLOCK, REACH, Composer, ShortListError, StandIns, organic_depth, promotes
from es_rank.page.eligibility import Kind
from es_rank.page.exact import SCORE_EVERY_MATCH, Method, Proved, WindowPlan
from es_rank.page.hit import Hit, Ranked
from es_rank.page.hit_reader import HitReader
from es_rank.page.personal import PERSONAL_DEPTH, Personal, personalised
from es_rank.page.request import Request
from es_rank.page.source import (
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
from es_rank.scoring.body import matching
from es_rank.scoring.boost import Boost

CHAMPIONS, PAST_REACH = "champions", "past reach"
_SPARE_DEPTH = 2


class SearchPlan(NamedTuple):
    """What a search needed last time. It changes the cost of a page, and never the page."""

    method: Method
    depths: dict[Kind, int]


class ProvedSource:
    """`plan` is kept up to date, for the next search like this one."""

    def __init__(
        self, request: Request, boost: Boost, seed: str, personal: Personal | None, plan: SearchPlan | None
    ) -> None:
        self._request, self._boost, self._seed, self._personal, self.plan = request, boost, seed, personal, plan
        self.reader = HitReader(request, boost, {}, boost.model.interest_fields if personal else [])
        self.reach = min(REACH, boost.model.max_window // BLOCK * BLOCK)
        # The engine's own sort by score alone would bar a rescore.
        self._body = without(
            request.body, *PAGING, "aggs", "aggregations", *([] if request.has_tie_break else ["sort"])
        )
        self._whole = self.reader.asking(without(self._body, "min_score"))
        self._main = self._whole  # what the searches for the top keep of the user's body
        self._replies: Searches = {}
        self._organic: list[Hit] = []
        self._depth = 0

    def top(self, end: int, beside: Searches | None = None) -> Step[list[Hit]]:
        boost = self._boost
        places = organic_depth(boost.config, end)
        self._depth = min(max(places, PERSONAL_DEPTH if self._personal else 0), boost.model.max_window)
        method, depths = self.plan or (
            exact.first_method(self._body, self._depth, boost),
            candidates.first_depths(boost, min(places, self.reach)),
        )
        lists: Searches = {kind: self._list_search(kind, count) for kind, count in depths.items()}
        sent = self._organic_searches(method)
        self._replies = yield sent | aggregations_apart(self._request) | lists | (beside or {})
        self._organic, next_time = yield from self._proved(sent, method)
        self.plan = SearchPlan(next_time, depths)
        return self._organic

    def page(self, start: int, size: int) -> Step[Found]:
        hits, _ = yield from self._composed(start, size)
        if "inner_hits" in self._body.get("collapse", {}):
            yield from self._add_inner_hits([hit for hit in hits if hit.slot != "organic"])
        return Found(with_best_score(merged(self._replies), self._organic), hits)

    def is_cut(self) -> bool:
        return len(self._organic) == self._boost.model.max_window

    def past_reach(self, paging: Json) -> Step[Found]:
        """The engine's own page, but a hit that was promoted from here gives its place to one that it pushed out."""
        search = {PAST_REACH: self._whole | paging | {"query": self._boost.wrap(matching(self._body))}}
        if not promotes(self._boost.config):
            replies = yield search | aggregations_apart(self._request)
            return Found(merged(replies, PAST_REACH), self.reader.hits(replies[PAST_REACH], boosted=True))

        self._main = self._bare()
        yield from self.top(self.reach, search)
        _, stand_ins = yield from self._composed(0, self.reach)
        theirs = self.reader.hits(self._replies[PAST_REACH], boosted=True)
        whole = yield from self._in_full([stand_ins[hit.identity] for hit in theirs if hit.identity in stand_ins])
        hits = []
        for hit in theirs:
            if hit.identity not in stand_ins:
                hits.append(hit)
            elif stand_in := whole.get(stand_ins[hit.identity].identity):
                cursor.hand_on(hit, stand_in)
                hits.append(stand_in)
        return Found(merged(self._replies, PAST_REACH), hits)

    def _bare(self) -> Json:
        """For hits that will not be shown. A source filter in the URL would clash with turning the source off."""
        body: Json = without(self._whole, *OF_A_WHOLE_HIT, *ONCE) | {"track_total_hits": False}
        if field := self._request.collapse_field:
            body["collapse"] = {"field": field}
        return body if any("source" in name for name in self._request.params) else body | {"_source": False}

    def _aside(self) -> Json:
        """What the searches beside the main one keep of the user's body."""
        return self.reader.highlighting_theirs(without(self._main, *ONCE)) | {"track_total_hits": False}

    def _proved(self, sent: Searches, method: Method) -> Step[Proved]:
        replies = self._replies
        while isinstance(method, WindowPlan):
            champions = replies[CHAMPIONS] if CHAMPIONS in sent else None
            outcome = exact.prove(replies[MAIN], champions, self._depth, method, self._boost, self.reader)
            if isinstance(outcome, Proved):
                return outcome
            method = outcome.next_try
            earlier, sent = sent, self._organic_searches(method)
            replies |= yield {name: search for name, search in sent.items() if search != earlier.get(name)}
        return Proved(self.reader.hits(replies[MAIN], boosted=True), SCORE_EVERY_MATCH)

    def _composed(self, start: int, size: int) -> Step[tuple[list[Hit], StandIns]]:
        assert self.plan
        method, depths = self.plan
        organic = personalised(self._organic, self._personal)
        while True:
            lists = {kind: self._list(self._replies[kind], count) for kind, count in depths.items()}
            composer = Composer(organic, candidates.from_lists(lists), self._boost, self._seed, self.reach)
            try:
                hits = composer.page(start, size)
            except ShortListError as short:
                enough = candidates.full_depth(short.kind, self._boost.config, min(self._depth, self.reach))
                depths = depths | {short.kind: max(enough, 2 * depths.get(short.kind, 0))}
                self._replies |= yield {short.kind: self._list_search(short.kind, depths[short.kind])}
            else:
                if self._request.hits_before == 0:  # only a first page needs the same depths in every session
                    wanted = [kind for kind in depths if kind is not Kind.TAIL or composer.depths[kind]]
                    depths = {kind: composer.depths[kind] + _SPARE_DEPTH for kind in wanted}
                self.plan = SearchPlan(method, depths)
                return hits, composer.stand_ins()

    def _organic_searches(self, method: Method) -> Searches:
        if method is SCORE_EVERY_MATCH:
            return {MAIN: self._main | {"query": self._boost.wrap(matching(self._body)), "size": self._depth}}
        searches = {MAIN: self._main | exact.window_search(self._body, method, self._boost)}
        if champions := exact.champion_search(self._body, method, self._boost):
            searches[CHAMPIONS] = self._aside() | champions
        return searches

    def _list_search(self, kind: Kind, count: int) -> Json:
        depth = min(count, self._boost.model.max_window)
        # Learned matches are never promoted, so these searches are spared them.
        body = self._body | {"query": self._request.own_query or self._body.get("query")}
        search = self._aside() | self.reader.asking(candidates.search(kind, body, depth, self._boost))
        return without(search, "collapse", "track_scores")  # either would stop the engine skipping matches

    def _list(self, reply: Json, asked: int) -> Ranked:
        hits = self.reader.hits(reply, boosted=False)
        if self._request.has_tie_break:
            for hit in hits:
                hit.raw["sort"][0] = hit.score
        return Ranked(hits, complete=len(hits) < asked)

    def _add_inner_hits(self, promoted: list[Hit]) -> Step[None]:
        """Those of their families, which the searches for the lists leave out."""
        whole = yield from self._in_full(promoted)
        for hit in promoted:
            if hit.identity in whole:
                hit.raw["inner_hits"] = whole[hit.identity].raw["inner_hits"] | hit.raw.get("inner_hits", {})

    def _in_full(self, hits: list[Hit]) -> Step[dict[Hashable, Hit]]:
        """By identity, as the user's own search would give them."""
        if not hits:
            return {}
        field = self._request.collapse_field
        wanted = _families_of(hits, field) if field else filter_for([hit.raw for hit in hits])
        query = self._boost.wrap({"bool": {"must": matching(self._body), "filter": wanted}})
        body = without(self._whole, *ONCE) | {"query": query, "size": len(hits), "track_total_hits": False}
        replies = yield {MAIN: self.reader.highlighting_theirs(body)}
        return {hit.identity: hit for hit in self.reader.hits(replies[MAIN], boosted=True)}


def _families_of(hits: list[Hit], field: str) -> Json:
    """The engine collapses the documents with no value into one family too."""
    values = [hit.identity for hit in hits]
    unnamed = [{"bool": {"must_not": {"exists": {"field": field}}}}] if None in values else []
    return {"bool": {"should": [{"terms": {field: [value for value in values if value is not None]}}, *unnamed]}}
