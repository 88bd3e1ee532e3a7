"""The searches that a proved page is made from, each with as much of the user's body as it needs."""

from es_rank.dsl import Json, filter_for, without
from es_rank.page import candidates, exact
from es_rank.page.eligibility import Kind
from es_rank.page.exact import WindowPlan
from es_rank.page.hit import Hit
from es_rank.page.hit_reader import HitReader
from es_rank.page.request import Request
from es_rank.page.source import MAIN, OF_A_WHOLE_HIT, ONCE, PAGING, Searches
from es_rank.scoring.body import matching
from es_rank.scoring.boost import Boost

CHAMPIONS = "champions"


class Parts:
    """Without `are_shown`, the searches fetch only what tells and ranks their hits."""

    def __init__(self, request: Request, boost: Boost, reader: HitReader, *, are_shown: bool) -> None:
        self._request, self._boost, self._reader = request, boost, reader
        # The engine's own sort by score alone would bar a rescore.
        self.body = without(request.body, *PAGING, "aggs", "aggregations", *([] if request.has_tie_break else ["sort"]))
        self._main = reader.asking(without(self.body, "min_score"))
        # Where it need not count, OpenSearch 3 stops a `range` early, and so tells few hits that they matched it.
        self._uncounted = {} if request.names_a_range else {"track_total_hits": False}
        if not are_shown:
            self._main = self._bare(self._main) | self._uncounted

    def every_match(self, paging: Json) -> Json:
        return self._main | paging | {"query": self._boost.wrap(matching(self.body))}

    def proof(self, plan: WindowPlan) -> Searches:
        """If the body bars a rescore, these only list the hits that `among` then sorts or collapses."""
        main = without(self._bare(self._main), "sort", "collapse") if self._request.bars_a_rescore else self._main
        searches = {MAIN: main | exact.window_search(self.body, plan, self._boost)}
        if champions := exact.champion_search(self.body, plan, self._boost):
            searches[CHAMPIONS] = self._aside(main) | champions
        return searches

    def candidates(self, kind: Kind, count: int) -> Json:
        depth = min(count, self._boost.model.max_window)
        # Learned matches are never promoted, so these searches are spared them.
        body = self.body | {"query": self._request.own_query or self.body.get("query")}
        search = self._aside(self._main) | self._reader.asking(candidates.search(kind, body, depth, self._boost))
        return without(search, "collapse", "track_scores")  # either would stop the engine skipping matches

    def among(self, hits: list[Hit], size: int) -> Json:
        """The user's search, over only these hits, or their families if it collapses."""
        field = self._request.family_field
        wanted = _in_families(hits, field) if field else filter_for([hit.raw for hit in hits])
        query = self._boost.wrap({"bool": {"must": matching(self.body), "filter": wanted}})
        return self._reader.highlighting_theirs(self._main) | self._uncounted | {"query": query, "size": size}

    def _aside(self, main: Json) -> Json:
        return self._reader.highlighting_theirs(without(main, *ONCE)) | self._uncounted

    def _bare(self, main: Json) -> Json:
        body = without(main, *OF_A_WHOLE_HIT, *ONCE)
        if field := self._request.family_field:
            body["collapse"] = {"field": field}
        # A source filter in the URL would clash with turning the source off.
        return body if any("source" in name for name in self._request.params) else body | {"_source": False}


def _in_families(hits: list[Hit], field: str) -> Json:
    """The engine collapses the documents with no value into one family too."""
    values = list(dict.fromkeys(hit.identity for hit in hits))
    unnamed = [{"bool": {"must_not": {"exists": {"field": field}}}}] if None in values else []
    return {"bool": {"should": [{"terms": {field: [value for value in values if value is not None]}}, *unnamed]}}
