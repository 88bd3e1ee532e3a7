"""A page with the shop's pins and burials around it: see page/merchandising.py."""

from collections.abc import Callable
from typing import Any

from es_rank.dsl import MAX_DEPTH, Json, with_given_ids
from es_rank.log import log
from es_rank.page import merchandising
from es_rank.page.merchandising import BURIED, NOTHING_PLACED, PINNED, Merchandising, Place, Placed
from es_rank.page.request import Request
from es_rank.page.result import Answer, Reason
from es_rank.serving.calls import Calls
from es_rank.serving.families import families_of
from es_rank.serving.plain import PlainSearch
from es_rank.stored.model import Model

Answering = Callable[[Request], Calls[Answer]]


class Merchandised:
    def __init__(self, index: str, plain: PlainSearch, model: Model | None, id_field: str | None) -> None:
        self._index, self._plain, self._model, self._id_field = index, plain, model, id_field

    def answer(self, request: Request, widened: Request, wanted: Merchandising, answering: Answering) -> Calls[Answer]:
        """`widened` is the request with its learned matches."""
        found, fault = NOTHING_PLACED, None
        try:
            found = (yield from self._found(widened, wanted)) if wanted.ids else found
        except Exception as error:
            fault = error
        answer = yield from self._around(request, found, answering)  # which raises any fault of the user's own
        if fault:
            log.warning("The pins and burials of a search of '%s' could not be applied: %s", self._index, fault)
        return answer

    def _around(self, request: Request, found: Placed, answering: Answering) -> Calls[Answer]:
        place, pins = Place.of(request, len(found.pinned)), len(found.pinned)
        hits = merchandising.marked(found.pinned[place.pinned : place.pinned + request.size], PINNED, place.pinned)
        start, room = max(request.start - pins, 0), request.size - len(hits)
        # Even with no room, it brings the totals and aggregations.
        answer = yield from answering(merchandising.others(request, found, start, max(room, 1)))
        hits += answer.hits[:room] if place.buried is None else []

        if found.buried and (room := request.size - len(hits)):
            shown = place.buried
            if shown is None:
                shown = 0 if answer.hits or not start else (yield from self._past_the_end(request, found, answering))
            hits += merchandising.marked(found.buried[shown : shown + room], BURIED, shown)
        if hits and hits[-1].cursor:
            hits[-1].raw["sort"] = hits[-1].cursor
        answer.response["hits"]["hits"] = [hit.raw for hit in hits]
        _add_to_total(answer.response["hits"], found.total)
        return answer._replace(hits=hits)

    def _found(self, request: Request, wanted: Merchandising) -> Calls[Placed]:
        field, named = request.family_field, with_given_ids(self._id_field, wanted.ids)
        family_of: dict[str, Any] = {}
        if field:
            family_of = yield from families_of(self._index, named, field, self._id_field, self._model)
            named = {"bool": {"should": [named, {"terms": {field: list(family_of.values())}}]}}
        lookup = merchandising.only(request, named, self._model.max_window if self._model else MAX_DEPTH)
        answer = yield from self._plain.answer(lookup, self._model, self._id_field, Reason.DISABLED)
        return merchandising.placed(answer, wanted, field, family_of)

    def _past_the_end(self, request: Request, found: Placed, answering: Answering) -> Calls[int]:
        """How many buried hits came before a page that starts after every other match. Totals may not tell."""
        start, buried = request.start - len(found.pinned), len(found.buried)
        back = min(start, buried)
        last = yield from answering(merchandising.others(request, found, start - back, back))
        return back - len(last.hits)


def _add_to_total(hits: Json, more: int) -> None:
    if isinstance(total := hits.get("total"), dict):
        total["value"] += more if total["relation"] == "eq" else 0
    elif isinstance(total, int) and total >= 0:
        hits["total"] = total + more
