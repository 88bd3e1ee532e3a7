"""What the rankers do, as calls for them to carry out."""

import copy
import hashlib
import threading
from typing import Any

import orjson
from cachetools import TTLCache

from es_rank.config import Config
from es_rank.dsl import Json, listed
from es_rank.engine.client import is_elasticsearch, status_of
from es_rank.errors import BodyError, RefusedError
from es_rank.log import log
from es_rank.page import ubi
from es_rank.page.compose import seed_for
from es_rank.page.flow import ComposedPage, PageFlow, SearchPlan
from es_rank.page.hiding import drop_fields, suggestions
from es_rank.page.personal import Personal
from es_rank.page.request import Request
from es_rank.page.result import Answer, Page, Reason, Visit, page_of, unranked_hits
from es_rank.scoring import body as bodies
from es_rank.scoring.boost import Boost
from es_rank.scoring.marked import has_mark, typed_text, with_learned_matches
from es_rank.serving import people, searches
from es_rank.serving.calls import Calls, Pause
from es_rank.serving.load import Load
from es_rank.serving.people import Recent
from es_rank.serving.point_in_time import PointsInTime
from es_rank.serving.published import Published
from es_rank.serving.searches import CutShortError, Sender
from es_rank.stored.model import Model
from es_rank.stored.queries import NO_EVIDENCE

REMEMBERED_SEARCHES = 20_000
REMEMBERED_SECONDS = 3600
# Of the time that the user will wait for a search. Their own body then has all of it again.
SHARE_OF_TIMEOUT = 0.5


class Searching:
    def __init__(self, client: Any, index: str, config: Config | None) -> None:
        self.index, self.published = index, Published(index, config)
        self._timeout, self._is_elasticsearch = searches.client_timeout(client), is_elasticsearch(client)
        self._load, self._points = Load(index), PointsInTime(self.published)
        self._plans: TTLCache[int, SearchPlan] = TTLCache(REMEMBERED_SEARCHES, REMEMBERED_SECONDS)
        self._lock = threading.Lock()

    def rewrite(self, given: Any, query: str | None, scope: str | None) -> Calls[Json]:
        _check_text(query)
        request = Request.of(given, {})
        body, query = request.body, _typed(query, request)
        if not (request.is_by_score or has_mark(body)):
            return copy.deepcopy(body)
        if problem := request.why_unsupported():
            raise BodyError(f"{problem}. Send it as it is, or restate it as one `query`.")
        if model := (yield from self.published.model()):
            boost = yield from self.published.boost(model, query, scope)
            boost = boost or Boost(self.published.settings(model), model, NO_EVIDENCE)
            body = with_learned_matches(body, query, boost)
            body = bodies.rewrite(body, boost) if request.is_by_score else body
        return copy.deepcopy(body)

    def search(
        self, given: Any, visit: Visit, recent: Recent, offset: int | None, enabled: bool, params: Json
    ) -> Calls[Page]:
        _check_text(visit.query)
        _check_offset(offset)
        request = Request.of(given, params, offset)
        visit = visit._replace(query=_typed(visit.query, request))
        model = yield from self.published.model()
        id_field = (model or self.published.settings(None)).id_field
        fault = None
        try:
            answer = (yield from self._ranked(request, visit, recent, model)) if enabled else Reason.DISABLED
        except Exception as error:
            answer, fault = self._reason_for(error, request), error
        if isinstance(answer, Reason):
            # If the user's own body is at fault, this raises their error and nothing is logged.
            answer = yield from self._plain(request, model, id_field, answer)
            if fault and answer.ranking is not Reason.OVERLOADED:
                log.warning("A ranked search of '%s' failed, so it was sent as it came: %s", self.index, fault)
        return page_of(answer, request, visit, id_field, is_elasticsearch=self._is_elasticsearch)

    def _ranked(self, request: Request, visit: Visit, recent: Recent, model: Model | None) -> Calls[Answer | Reason]:
        if not (request.is_by_score or has_mark(request.body)):
            return Reason.NOT_BY_SCORE
        if request.why_unsupported():
            return Reason.UNSUPPORTED_BODY
        if self._load.is_shedding:
            return Reason.OVERLOADED
        if "pit" in request.body:
            model = yield from self._points.model_for(request.body["pit"])
        if model is None:
            return Reason.NO_MODEL if self.published.state else Reason.MODEL_UNREADABLE
        if (boost := (yield from self.published.boost(model, visit.query, visit.scope))) is None:
            return Reason.MODEL_UNREADABLE

        request = request.with_learned_matches(visit.query, boost)
        if not request.is_by_score:  # sorting or counting must find what the ranked page does
            answer = yield from self._plain(request, model, model.id_field, Reason.NOT_BY_SCORE)
            return answer._replace(learned=boost.learned)

        self._load.note_ranking()
        personal = yield from self._personal(visit, recent, boost)
        sender = self._sender(request, visit)
        if ubi.parameters(request.body) is None:
            found = yield from self._composed(request, visit, boost, personal, sender)
        else:
            found = yield from self._composed(ubi.unrecorded(request), visit, boost, personal, sender)
            yield from self._record(request, found)
        self._load.note_success()
        return Answer(found.response, found.hits, model, boost.learned)

    def _sender(self, request: Request, visit: Visit) -> Sender:
        params, visitor = request.params, visit.session_id or visit.user_id
        if visitor and "preference" not in params and "pit" not in request.body:
            # Replicas order ties differently, so a session keeps to one.
            params = params | {"preference": hashlib.sha256(str(visitor).encode(errors="replace")).hexdigest()[:8]}
        seconds = SHARE_OF_TIMEOUT * float(params.get("request_timeout", self._timeout))
        return Sender(self.index, params, seconds, one_at_a_time=self._load.is_careful)

    def _composed(
        self, request: Request, visit: Visit, boost: Boost, personal: Personal | None, sender: Sender
    ) -> Calls[ComposedPage]:
        body, version = request.body, boost.model.version
        selection = orjson.dumps(
            [body.get("query"), body.get("post_filter")], default=str, option=orjson.OPT_NON_STR_KEYS
        )
        key = hash((version, visit.query, visit.scope, selection, request.start, request.size, personal is None))
        with self._lock:
            plan = self._plans.get(key)

        # With no visitor, everyone shares a sequence until the next model, so that paging still holds.
        seed = seed_for(visit.session_id or visit.user_id or version, visit.query)
        flow = PageFlow(request, boost, seed, personal).run(plan)
        try:
            wanted = next(flow)
            while True:
                wanted = flow.send((yield from sender.send(wanted)))
        except StopIteration as done:
            found: ComposedPage = done.value
        if found.plan and found.plan != plan:
            with self._lock:
                self._plans[key] = found.plan
        return found

    def _personal(self, visit: Visit, recent: Recent, boost: Boost) -> Calls[Personal | None]:
        strength = boost.config.lambda_max * boost.ambiguity
        if not (strength and boost.model.interest_fields):
            return None
        try:
            liked = yield from people.interests(self.published, boost.model, visit.user_id, recent)
        except RefusedError as error:
            log.warning("The search was not personalised. %s", error)
            return None
        return Personal(strength, boost.config.personal_band, liked) if liked else None

    def _record(self, request: Request, found: ComposedPage) -> Calls[None]:
        """Have the UBI plugin record the final page, once."""
        params: Json = {name: request.params[name] for name in ("routing", "headers") if name in request.params}
        body = ubi.recording_search(request.body, found.hits)
        reply = yield searches.search(self.index, body, params, SHARE_OF_TIMEOUT * self._timeout)
        if "ext" in reply:
            found.response["ext"] = found.response.get("ext", {}) | reply["ext"]

    def _reason_for(self, error: Exception, request: Request) -> Reason:
        if searches.is_rejection(error):
            self._load.note_overload()
            return Reason.OVERLOADED
        # A limit that one caller chose says nothing about the engine.
        if searches.is_timeout(error) and "request_timeout" not in request.params:
            self._load.note_timeout()
        return Reason.TIMED_OUT if searches.is_timeout(error) or isinstance(error, CutShortError) else Reason.FAILED

    def _plain(self, request: Request, model: Model | None, id_field: str | None, reason: Reason) -> Calls[Answer]:
        """The user's own search. Only impressions need the logged id, so it is asked for aside and taken out again."""
        body = request.body
        if (
            id_field in (None, "_id")
            or request.size <= 0
            or request.returns(id_field, model)
            or request.shows(id_field)
        ):
            response = yield from self._send_plain(body, request.params)
            return Answer(response, unranked_hits(response, id_field), reason)
        try:
            asking = body | {"docvalue_fields": [*listed(body.get("docvalue_fields")), id_field]}
            response = yield from self._send_plain(asking, request.params)
        except Exception as error:
            if status_of(error) not in (400, 500):
                raise
            response = yield from self._send_plain(body, request.params)
        hits = unranked_hits(response, id_field)
        for raw in (*(hit.raw for hit in hits), *suggestions(response)):
            drop_fields(raw, [id_field])
        return Answer(response, hits, reason)

    def _send_plain(self, body: Json, params: Json) -> Calls[Json]:
        pauses = iter(self._load.retry_pauses())
        while True:
            rejection = None
            try:
                reply: Json = yield searches.search(self.index, body, params)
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


def _typed(query: str | None, request: Request) -> str | None:
    return typed_text(request.body) if query is None else query


def _check_text(query: object) -> None:
    if not isinstance(query, str | None):
        raise BodyError("`query` is the text that the person typed. Put the engine's query in the body.")


def _check_offset(offset: object) -> None:
    if offset is not None and (type(offset) is not int or offset < 0):
        raise BodyError(f"`offset` is {offset!r}. Give the number of hits that came before this page.")
