"""A point in time freezes the documents' values, so its pages keep the model that goes with them."""

import threading

from cachetools import LRUCache

from es_rank.dsl import Json
from es_rank.serving import searches
from es_rank.serving.calls import Calls
from es_rank.serving.published import TIMEOUT_SECONDS, Published
from es_rank.stored.model import Model

REMEMBERED_POINTS = 50_000


class PointsInTime:
    def __init__(self, published: Published) -> None:
        self._published, self._lock = published, threading.Lock()
        self._versions: LRUCache[int, str] = LRUCache(REMEMBERED_POINTS)

    def model_for(self, point: Json) -> Calls[Model | None]:
        key = hash(point["id"])
        with self._lock:
            version = self._versions.get(key)
        # Another server may know of a newer model, and have served this point's first page.
        if version is None and self._published.is_answering:
            yield from self._published.reload(TIMEOUT_SECONDS)
        if not (state := self._published.state) or not state.current:
            return None
        if known := next((each for each in state.models if each.version == version), None):
            return known
        model = state.current
        if state.previous and (yield from self._predates(point, state.current)):
            model = state.previous
        with self._lock:
            self._versions[key] = model.version
        return model

    def _predates(self, point: Json, model: Model) -> Calls[bool]:
        """Whether the point holds a document as it was before this model's update wrote it."""
        if not model.last_writes:
            return False
        unwritten = [
            [
                {"term": {"_index": write.index}},
                {"ids": {"values": [write.id]}},
                {"range": {"_seq_no": {"lt": write.seq_no}}},
            ]
            for write in model.last_writes
        ]
        query = {"bool": {"should": [{"bool": {"filter": filters}} for filters in unwritten]}}
        body = {"pit": point, "query": query, "size": 1, "_source": False}
        reply = yield searches.search(self._published.index, body, {}, TIMEOUT_SECONDS)
        return bool(searches.whole(reply)["hits"]["hits"])
