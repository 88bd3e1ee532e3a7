"""The exact best hits by final score, and a search for each list that hits are promoted from."""

from collections.abc import Hashable
from typing import NamedTuple

from es_rank.dsl import Json, without
from es_rank.page import candidates, cursor, exact, shortlist
from es_rank.page.compose import BLOCK, REACH, Composer, ShortListError, StandIns, organic_depth, promotes
from es_rank.page.eligibility import Kind
from es_rank.page.exact import SCORE_EVERY_MATCH, Method, Proved, WindowPlan
from es_rank.page.hit import Hit, Ranked
from es_rank.page.hit_reader import HitReader
from es_rank.page.parts import CHAMPIONS, Parts
from es_rank.page.personal import PERSONAL_DEPTH, Personal, personalised
from es_rank.page.request import Request
from es_rank.page.source import MAIN, ONCE, Found, Searches, Step, aggregations_apart, merged, with_best_score
from es_rank.scoring.boost import Boost

PAST_REACH = "past reach"
_SPARE_DEPTH = 2


class SearchPlan(NamedTuple):
    """What a search needed last time. It changes the cost of a page, and never the page."""

    method: Method
    length: int  # of the list that is proved, which for a shortlist is more than the page needs
    depths: dict[Kind, int]


class ProvedSource:
    """`plan` is kept up to date, for the next search like this one."""

    def __init__(
        self, request: Request, boost: Boost, seed: str, personal: Personal | None, plan: SearchPlan | None
    ) -> None:
        self._request, self._boost, self._seed, self._personal, self.plan = request, boost, seed, personal, plan
        self.reader = HitReader(request, boost, {}, boost.model.interest_fields if personal else [])
        self.reach = min(REACH, boost.model.max_window // BLOCK * BLOCK)
        self._whole = self._parts = Parts(request, boost, self.reader, are_shown=True)
        self._replies: Searches = {}
        self._organic: list[Hit] = []
        self._depth = 0

    def top(self, end: int, beside: Searches | None = None) -> Step[list[Hit]]:
        places = organic_depth(self._boost.config, end)
        self._depth = min(max(places, PERSONAL_DEPTH if self._personal else 0), self._boost.model.max_window)
        if self.plan is None or self.plan.length < self._depth:
            length = shortlist.first_length(self._depth) if self._request.bars_a_rescore else self._depth
            self.plan = self._first_plan(length, candidates.first_depths(self._boost, min(places, self.reach)))
        lists: Searches = {kind: self._parts.candidates(kind, count) for kind, count in self.plan.depths.items()}
        self._replies = (
            yield self._searches(self.plan.method) | aggregations_apart(self._request) | lists | (beside or {})
        )
        self._organic, self.plan = yield from self._best(self.plan)
        return self._organic

    def page(self, start: int, size: int) -> Step[Found]:
        hits, _ = yield from self._composed(start, size)
        if "inner_hits" in self._request.body.get("collapse", {}):
            yield from self._add_inner_hits([hit for hit in hits if hit.slot != "organic"])
        return Found(with_best_score(merged(self._replies), self._organic), hits)

    def is_cut(self) -> bool:
        return len(self._organic) == self._boost.model.max_window

    def past_reach(self, paging: Json) -> Step[Found]:
        """The engine's own page, but a hit that was promoted from here gives its place to one that it pushed out."""
        search = {PAST_REACH: self._whole.every_match(paging)}
        if not promotes(self._boost.config):
            replies = yield search | aggregations_apart(self._request)
            return Found(merged(replies, PAST_REACH), self.reader.hits(replies[PAST_REACH], boosted=True))

        self._parts = Parts(self._request, self._boost, self.reader, are_shown=False)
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

    def _first_plan(self, length: int, depths: dict[Kind, int]) -> SearchPlan:
        return SearchPlan(exact.first_method(self._parts.body, length, self._boost), length, depths)

    def _searches(self, method: Method) -> Searches:
        if method is SCORE_EVERY_MATCH:
            return {MAIN: self._parts.every_match({"size": self._depth})}
        return self._parts.proof(method)

    def _best(self, plan: SearchPlan) -> Step[tuple[list[Hit], SearchPlan]]:
        """The exact best hits, and the plan for next time. The replies to `plan` have come."""
        replies, is_shortlist = self._replies, self._request.bars_a_rescore
        while isinstance(plan.method, WindowPlan):
            champions = replies[CHAMPIONS] if exact.has_champions(plan.method, self._boost) else None
            outcome = exact.prove(
                replies[MAIN], champions, plan.length, plan.method, self._boost, self.reader, in_order=not is_shortlist
            )
            tried = plan.method
            if not isinstance(outcome, Proved):
                plan = plan._replace(method=outcome.next_try)
            elif not is_shortlist:
                return outcome.hits, plan._replace(method=outcome.next_time)
            elif (listed := shortlist.enough_of(outcome.hits, self._depth, plan.length)) is not None:
                return (yield from self._ordered(listed)), plan._replace(method=outcome.next_time)
            elif (
                2 * plan.length <= shortlist.MOST_PER_PLACE * self._depth and outcome.next_time is not SCORE_EVERY_MATCH
            ):
                plan = self._first_plan(2 * plan.length, plan.depths)
            else:
                plan = plan._replace(method=SCORE_EVERY_MATCH)
            sent = self._searches(tried)
            replies |= yield {
                name: each for name, each in self._searches(plan.method).items() if each != sent.get(name)
            }
        return self.reader.hits(replies[MAIN], boosted=True), plan

    def _ordered(self, listed: list[Hit]) -> Step[list[Hit]]:
        """A shortlist, as the user's body sorts and collapses it. The totals stay those of all matches."""
        counted = self._replies[MAIN]
        reply = (yield {MAIN: self._parts.among(listed, self._depth)})[MAIN]
        self._replies[MAIN] = reply | {"hits": counted["hits"] | without(reply["hits"], "total")}
        return self.reader.hits(reply, boosted=True)

    def _composed(self, start: int, size: int) -> Step[tuple[list[Hit], StandIns]]:
        assert self.plan
        organic, depths = personalised(self._organic, self._personal), self.plan.depths
        while True:
            lists = {kind: self._list(self._replies[kind], count) for kind, count in depths.items()}
            composer = Composer(organic, candidates.from_lists(lists), self._boost, self._seed, self.reach)
            try:
                hits = composer.page(start, size)
            except ShortListError as short:
                enough = candidates.full_depth(short.kind, self._boost.config, min(self._depth, self.reach))
                depths = depths | {short.kind: max(enough, 2 * depths.get(short.kind, 0))}
                self._replies |= yield {short.kind: self._parts.candidates(short.kind, depths[short.kind])}
            else:
                # Each session's picks shift what the later blocks need.
                spare = _SPARE_DEPTH * max((start + size) // BLOCK - 1, 1)
                wanted = [kind for kind in depths if kind is not Kind.TAIL or composer.depths[kind]]
                self.plan = self.plan._replace(depths={kind: composer.depths[kind] + spare for kind in wanted})
                return hits, composer.stand_ins()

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
        replies = yield {MAIN: without(self._whole.among(hits, len(hits)), *ONCE)}
        return {hit.identity: hit for hit in self.reader.hits(replies[MAIN], boosted=True)}
