"""What the rankers do, as calls for them to carry out."""

import copy
import hashlib
import threading
import time
from typing import Any

import orjson
from cachetools import TTLCache

from es_rank.config import Config
from es_rank.engine.client import Json, status_of
from es_rank.errors import BodyError, EngineError, RefusedError
from es_rank.model import Model
from es_rank.page.compose import seed_for
from es_rank.page.flow import Approach, Found, PageFlow
from es_rank.page.personal import Personal
from es_rank.page.request import Request
from es_rank.page.result import Page, Visit, page_of, unranked
from es_rank.progress import log
from es_rank.scoring import body as bodies
from es_rank.scoring.boost import Boost
from es_rank.serving import calls, people
from es_rank.serving.calls import Calls
from es_rank.serving.people import Recent
from es_rank.serving.published import Published

REMEMBERED_SEARCHES = 20_000
REMEMBERED_SECONDS = 3600


class Searching:
    def __init__(self, index: str, config: Config) -> None:
        self.index, self.config, self.published = index, config, Published(index, config)
        self._approaches: TTLCache[int, Approach] = TTLCache(REMEMBERED_SEARCHES, REMEMBERED_SECONDS)
        self._lock = threading.Lock()

    def rewrite(self, given: Any, query: str | None) -> Calls[Json]:
        _check_text(query)
        request = Request.of(given, {})
        request.check()
        body = request.body
        if request.is_ranked and (model := (yield from self.published.model())):
            body = bodies.rewrite(body, (yield from self.published.boost(model, query)))
        return copy.deepcopy(body)

    def search(self, given: Any, visit: Visit, recent: Recent, enabled: bool, params: Json) -> Calls[Page]:
        _check_text(visit.query)
        request = Request.of(given, params)
        if enabled:
            request.check()
        model = (yield from self.published.model()) if enabled else None
        id_field = (self.published.last_model or self.config).id_field
        if model and request.is_ranked:
            try:
                found = yield from self._ranked(request, visit, recent, model)
                return page_of(found.response, found.hits, request, visit, model.version, id_field)
            except Exception as error:
                if _engine_is_unreachable(error):
                    raise
                fault = error
            # If the user's own body is at fault, this raises their error and nothing is logged.
            page = yield from self._plain(request, visit, id_field)
            log.warning("A ranked search of '%s' failed, so it was sent as it came: %s", self.index, fault)
            return page
        return (yield from self._plain(request, visit, id_field))

    def _plain(self, request: Request, visit: Visit, id_field: str | None) -> Calls[Page]:
        body, theirs = request.body, bodies.listed(request.body.get("fields"))
        is_bare = "_none_" in bodies.listed(body.get("stored_fields"))
        asks_id = id_field not in (None, "_id", *theirs) and request.size > 0 and not is_bare
        response = yield calls.search(
            self.index, body | {"fields": [*theirs, id_field]} if asks_id else body, request.params
        )
        drop_id = asks_id and not {"fields", "docvalue_fields", "collapse"} & body.keys()
        return page_of(response, unranked(response, id_field, drop_id=drop_id), request, visit, None, id_field)

    def _ranked(self, request: Request, visit: Visit, recent: Recent, model: Model) -> Calls[Found]:
        boost = yield from self.published.boost(model, visit.query)
        personal = yield from self._personal(visit, recent, boost)
        body, params = request.body, request.params
        selection = orjson.dumps(
            [body.get("query"), body.get("post_filter")], default=str, option=orjson.OPT_NON_STR_KEYS
        )
        visitor = visit.session_id or visit.user_id
        if visitor and "preference" not in params and "pit" not in body:
            # Replicas order ties differently, so a session keeps to one.
            params = params | {"preference": hashlib.sha256(str(visitor).encode(errors="replace")).hexdigest()[:8]}
        # With no visitor, everyone shares a page for the hour, so that paging still holds.
        seed = seed_for(visitor or f"{time.time() // 3600}", visit.query)
        key = hash((model.version, visit.query, selection, request.start, request.size, personal is None))
        with self._lock:
            approach = self._approaches.get(key)

        flow = PageFlow(request, self.config, boost, seed, personal).run(approach)
        try:
            searches = next(flow)
            while True:
                searches = flow.send((yield from calls.search_all(self.index, searches, params)))
        except StopIteration as done:
            found: Found = done.value
        if found.approach and found.approach != approach:
            with self._lock:
                self._approaches[key] = found.approach
        return found

    def _personal(self, visit: Visit, recent: Recent, boost: Boost) -> Calls[Personal | None]:
        strength = self.config.lambda_max * boost.ambiguity
        if not (strength and boost.model.interest_fields and self.published.is_answering):
            return None
        try:
            liked = yield from people.interests(self.published, boost.model, visit.user_id, recent)
        except RefusedError as error:
            log.warning("The search was not personalised. %s", error)
            return None
        except Exception as error:
            self.published.note_fault(error)
            return None
        return Personal(strength, self.config.personal_band, liked) if liked else None


def _check_text(query: object) -> None:
    if not isinstance(query, str | None):
        raise BodyError("`query` is the text that the person typed. Put the engine's query in the body.")


def _engine_is_unreachable(error: Exception) -> bool:
    """Then sending the plain query too would only double the wait."""
    names = {kind.__name__ for kind in type(error).__mro__}
    return (
        not isinstance(error, EngineError)
        and status_of(error) is None
        and bool(names & {"ConnectionError", "ConnectionTimeout"})
    )
