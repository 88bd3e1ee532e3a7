"""Tell whether a search's pipeline does more than fuse scores, and so may read its hits' sources."""

import math
import time

from es_rank.dsl import Json
from es_rank.page.request import Request
from es_rank.serving.calls import Call, Calls
from es_rank.serving.published import REFRESH_SECONDS, TIMEOUT_SECONDS
from es_rank.stored.model import Model

RETRY_SECONDS = 3600  # a role that may not read pipelines only loses some speed


class Pipelines:
    def __init__(self) -> None:
        self._by_name: dict[str, Json] = {}
        self._due = -math.inf

    def may_read_sources(self, request: Request, model: Model) -> Calls[bool]:
        chosen = request.search_pipeline
        if chosen == "_none" or (chosen is None and not model.has_search_pipeline):
            return False
        if isinstance(chosen, dict):
            return not _only_fuses(chosen)
        if time.monotonic() >= self._due:
            yield from self._read()
        # An index's default could be any of them.
        possible = list(self._by_name.values()) if chosen is None else [self._by_name.get(chosen)]
        return not (possible and all(each and _only_fuses(each) for each in possible))

    def _read(self) -> Calls[None]:
        self._due = time.monotonic() + REFRESH_SECONDS
        try:
            self._by_name = yield Call("search_pipeline.get", {}, TIMEOUT_SECONDS)
        except Exception:
            self._by_name, self._due = {}, time.monotonic() + RETRY_SECONDS


def _only_fuses(pipeline: Json) -> bool:
    return not (pipeline.get("request_processors") or pipeline.get("response_processors"))
