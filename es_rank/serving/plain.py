"""The user's own search, for a page that is not ranked."""

from dataclasses import replace

from es_rank.dsl import Json, listed
from es_rank.engine.client import status_of
from es_rank.page import cursor
from es_rank.page.hiding import drop_fields, suggestions
from es_rank.page.request import Request
from es_rank.page.result import Answer, Reason, unranked_hits
from es_rank.serving import searches
from es_rank.serving.calls import Calls, Pause
from es_rank.serving.load import Load
from es_rank.stored.model import Model

# After one of these, the next page might be ranked.
_PASSING = (Reason.MODEL_UNREADABLE, Reason.OVERLOADED, Reason.TIMED_OUT, Reason.FAILED, Reason.UNRANKED_CURSOR)


class PlainSearch:
    def __init__(self, index: str, load: Load) -> None:
        self._index, self._load = index, load

    def answer(self, request: Request, model: Model | None, id_field: str | None, reason: Reason) -> Calls[Answer]:
        answer = yield from self._asked(replace(request, body=cursor.unmarked(request.body)), model, id_field, reason)
        if reason in _PASSING and answer.hits and request.is_by_score:
            cursor.mark_unranked(answer.hits[-1])
        return answer

    def _asked(self, request: Request, model: Model | None, id_field: str | None, reason: Reason) -> Calls[Answer]:
        """Only impressions need the logged id, so it is asked for aside and taken out again."""
        body = request.body
        if (
            id_field in (None, "_id")
            or request.size <= 0
            or request.returns(id_field, model)
            or request.shows(id_field)
        ):
            response = yield from self._sent(body, request.params)
            return Answer(response, unranked_hits(response, id_field), reason)
        try:
            asking = body | {"docvalue_fields": [*listed(body.get("docvalue_fields")), id_field]}
            response = yield from self._sent(asking, request.params)
        except Exception as error:
            if status_of(error) not in (400, 500):
                raise
            response = yield from self._sent(body, request.params)
        hits = unranked_hits(response, id_field)
        for raw in (*(hit.raw for hit in hits), *suggestions(response)):
            drop_fields(raw, [id_field])
        return Answer(response, hits, reason)

    def _sent(self, body: Json, params: Json) -> Calls[Json]:
        pauses = iter(self._load.retry_pauses())
        while True:
            rejection = None
            try:
                reply: Json = yield searches.search(self._index, body, params)
                if not searches.has_rejected_shard(reply):
                    return reply
            except Exception as error:
                if not searches.is_rejection(error):
                    raise
                rejection = error
            self._load.note_overload()
            if (pause := next(pauses, None)) is not None:
                yield Pause(pause)
            elif rejection:
                raise rejection
            else:
                return reply
