"""What the rankers do, as calls for them to carry out."""

import copy
import hashlib
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import orjson
from cachetools import TTLCache

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.client import is_elasticsearch
from es_rank.errors import BodyError, RefusedError
from es_rank.log import log
from es_rank.page import cursor, ubi
from es_rank.page import given as given_hits
from es_rank.page.compose import REACH, seed_for
from es_rank.page.flow import page_flow
from es_rank.page.merchandising import Merchandising
from es_rank.page.personal import Personal
from es_rank.page.proved import ProvedSource, SearchPlan
from es_rank.page.request import Request, Way
from es_rank.page.result import Answer, Page, Reason, Visit, page_of, unranked_hits
from es_rank.page.source import Found
from es_rank.page.window import WindowSource
from es_rank.scoring import body as bodies
from es_rank.scoring.boost import Boost
from es_rank.scoring.marked import has_mark, typed_text, with_learned_matches
from es_rank.serving import people, searches
from es_rank.serving.calls import Calls
from es_rank.serving.families import FamilyBoosts
from es_rank.serving.load import Load
from es_rank.serving.merchandised import Merchandised
from es_rank.serving.people import Recent
from es_rank.serving.pipelines import Pipelines
from es_rank.serving.plain import PlainSearch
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
        self._families, self._plain = FamilyBoosts(index), PlainSearch(index, self._load)
        self._pipelines = Pipelines()
        self._plans: TTLCache[int, SearchPlan] = TTLCache(REMEMBERED_SEARCHES, REMEMBERED_SECONDS)
        self._lock = threading.Lock()

    def rewrite(self, given: Any, query: str | None, scope: str | None) -> Calls[Json]:
        _check_text(query)
        request = Request.of(given, {})
        body, query = request.body, _typed(query, request)
        if not (request.is_by_score or has_mark(body)):
            return copy.deepcopy(body)
        if problem := request.why_unboostable():
            raise BodyError(f"{problem}. Send it as it is, or restate it as one `query`.")
        if model := (yield from self.published.model()):
            boost = yield from self.published.boost(model, query, scope)
            boost = boost or Boost(self.published.settings(model), model, NO_EVIDENCE)
            boost = yield from self._families.of(boost, request.family_field)
            body = with_learned_matches(body, query, boost)
            body = bodies.rewrite(body, boost) if request.is_by_score else body
        return copy.deepcopy(body)

    def search(
        self,
        given: Any,
        visit: Visit,
        recent: Recent,
        offset: int | None,
        enabled: bool,
        wanted: Merchandising,
        params: Json,
    ) -> Calls[Page]:
        _check_text(visit.query)
        if offset is not None:
            _check_count("offset", offset)
        request = Request.of(given, params, offset)
        visit = visit._replace(query=_typed(visit.query, request))
        model = yield from self.published.model()
        id_field = (model or self.published.settings(None)).id_field

        def answering(asked: Request) -> Calls[Answer]:
            fault = None
            try:
                answer = (yield from self._ranked(asked, visit, recent, model)) if enabled else Reason.DISABLED
            except Exception as error:
                answer, fault = self._reason_for(error, asked), error
            if isinstance(answer, Reason):
                # If the user's own body is at fault, this raises their error and nothing is logged.
                answer = yield from self._plain.answer(asked, model, id_field, answer)
                if fault and answer.ranking is not Reason.OVERLOADED:
                    log.warning("A ranked search of '%s' failed, so it was sent as it came: %s", self.index, fault)
            return answer

        if wanted.applies_to(request):
            is_marked = enabled and has_mark(request.body)
            boost = (yield from self._boost(model, visit)) if is_marked else None
            widened = request.with_learned_matches(visit.query, boost) if isinstance(boost, Boost) else request
            merchandised = Merchandised(self.index, self._plain, model, id_field)
            answer = yield from merchandised.answer(request, widened, wanted, answering)
        else:
            answer = yield from answering(request)
        return page_of(answer, request, visit, id_field, is_elasticsearch=self._is_elasticsearch)

    def rerank(self, given: Iterable[Any], visit: Visit, recent: Recent, offset: int, size: int) -> Calls[Page]:
        _check_text(visit.query)
        _check_count("offset", offset)
        _check_count("size", size)
        hits, request = given_hits.checked(given), Request({}, {}, offset, size)
        model = yield from self.published.model()
        id_field = (model or self.published.settings(None)).id_field
        try:
            answer = yield from self._reranked(hits, request, visit, recent, model)
        except Exception as error:
            answer = self._reason_for(error, request)
            log.warning("Hits of '%s' could not be reranked, so they keep their order: %s", self.index, error)
        if isinstance(answer, Reason):
            response = given_hits.as_they_came(hits, request)
            answer = Answer(response, unranked_hits(response, id_field), answer)
        return page_of(answer, request, visit, id_field, is_elasticsearch=self._is_elasticsearch)

    def _reranked(
        self, hits: list[Json], request: Request, visit: Visit, recent: Recent, model: Model | None
    ) -> Calls[Answer | Reason]:
        if isinstance(boost := (yield from self._boost(model, visit)), Reason):
            return boost
        personal = yield from self._personal(visit, recent, boost)
        steps = given_hits.reranked(hits, request, boost, _seed(visit, boost.model), personal)
        sender = self._sender(replace(request, params=searches.past_pipeline(boost.model)), visit)
        found = yield from sender.carry_out(steps)
        return Answer(found.response, found.hits, boost.model)

    def _boost(self, model: Model | None, visit: Visit) -> Calls[Boost | Reason]:
        if self._load.is_shedding:
            return Reason.OVERLOADED
        if model is None:
            return Reason.NO_MODEL if self.published.state else Reason.MODEL_UNREADABLE
        return (yield from self.published.boost(model, visit.query, visit.scope)) or Reason.MODEL_UNREADABLE

    def _ranked(self, request: Request, visit: Visit, recent: Recent, model: Model | None) -> Calls[Answer | Reason]:
        if not (request.is_by_score or has_mark(request.body)):
            return Reason.NOT_BY_SCORE
        if cursor.is_unranked(request.body):
            return Reason.UNRANKED_CURSOR
        if "pit" in request.body and not self._load.is_shedding:
            model = yield from self._points.model_for(request.body["pit"])
        if isinstance(boost := (yield from self._boost(model, visit)), Reason):
            return boost
        model = boost.model
        if (way := request.way(model)) is None:
            return Reason.UNSUPPORTED_BODY

        request = request.with_learned_matches(visit.query, boost)
        if not request.is_by_score:  # sorting or counting must find what the ranked page does
            answer = yield from self._plain.answer(request, model, model.id_field, Reason.NOT_BY_SCORE)
            return answer._replace(learned=boost.learned)

        self._load.note_ranking()
        boost = yield from self._families.of(boost, request.family_field)
        personal = yield from self._personal(visit, recent, boost)
        sender = self._sender(request, visit)
        if ubi.parameters(request.body) is None:
            found = yield from self._composed(request, way, visit, boost, personal, sender)
        else:
            found = yield from self._composed(ubi.unrecorded(request), way, visit, boost, personal, sender)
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
        self, request: Request, way: Way, visit: Visit, boost: Boost, personal: Personal | None, sender: Sender
    ) -> Calls[Found]:
        seed = _seed(visit, boost.model)
        if way is not Way.PROVED:
            is_apart = way is Way.OWN_WINDOW and request.can_fetch_sources_apart
            is_apart = is_apart and not (yield from self._pipelines.may_read_sources(request, boost.model))
            window = WindowSource(request, way, boost, seed, personal, sources_apart=is_apart)
            return (yield from sender.carry_out(page_flow(request, window)))

        selection = orjson.dumps(
            [request.body.get(name) for name in ("query", "post_filter", "collapse", "sort")],
            default=str,
            option=orjson.OPT_NON_STR_KEYS,
        )
        start = request.hits_before
        place = (start, request.size) if start is None or start < REACH else None  # all later pages need the same
        key = hash((boost.model.version, visit.query, visit.scope, selection, place, personal is None))
        with self._lock:
            plan = self._plans.get(key)
        source = ProvedSource(request, boost, seed, personal, plan)
        found = yield from sender.carry_out(page_flow(request, source))
        if source.plan and source.plan != plan:
            with self._lock:
                self._plans[key] = source.plan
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

    def _record(self, request: Request, found: Found) -> Calls[None]:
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


def _seed(visit: Visit, model: Model) -> str:
    """With no visitor, everyone shares a sequence until the next model, so that paging still holds."""
    return seed_for(visit.session_id or visit.user_id or model.version, visit.query)


def _typed(query: str | None, request: Request) -> str | None:
    return typed_text(request.body) if query is None else query


def _check_text(query: object) -> None:
    if not isinstance(query, str | None):
        raise BodyError("`query` is the text that the person typed. Put the engine's query in the body.")


def _check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 0:
        meaning = "that came before this page" if name == "offset" else "on a page"
        raise BodyError(f"`{name}` is {value!r}. Give the number of hits {meaning}.")
