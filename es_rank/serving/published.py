"""A ranker's cached view of the side index. No fault here reaches the user's search."""

import math
import threading
import time

import orjson
from cachetools import LRUCache

from es_rank.config import Config
from es_rank.engine.client import explain, status_of
from es_rank.engine.side import STATE_ID, bucket_id, side_name
from es_rank.errors import EsRankError
from es_rank.model import NO_EVIDENCE, Model, QueryEvidence, normalise_query, query_key
from es_rank.progress import log
from es_rank.scoring.boost import Boost
from es_rank.serving.calls import Call, Calls

REFRESH_SECONDS = 60.0
# After a fault, the side index is left alone for this long.
PAUSE_SECONDS = 10.0
TIMEOUT_SECONDS = 1.0
CACHED_PAIRS = 200_000


class Published:
    def __init__(self, index: str, config: Config) -> None:
        self.index, self.side, self._config = index, side_name(index), config
        self.last_model: Model | None = None
        self.secret = ""
        self._due = self._paused_until = -math.inf
        self._lock = threading.Lock()
        self._boosts: LRUCache[tuple[str, str | None], Boost] = LRUCache(
            CACHED_PAIRS, lambda boost: 10 + len(boost.posteriors)
        )

    def model(self) -> Calls[Model | None]:
        with self._lock:
            is_due = time.monotonic() >= self._due
            if is_due and self._due > -math.inf:
                self._due = time.monotonic() + PAUSE_SECONDS  # other threads go on with what they have
        if is_due:
            yield from self.reload(TIMEOUT_SECONDS)
        return self.last_model

    def reload(self, timeout: float | None = None) -> Calls[None]:
        try:
            found = yield Call(
                "get", {"index": self.side, "id": STATE_ID, "_source_includes": "current,secret"}, timeout
            )
            model, self.secret = Model.from_dict(found["_source"]["current"]), found["_source"]["secret"]
        except Exception as error:
            self._due = time.monotonic() + PAUSE_SECONDS
            if status_of(error) == 404:
                self.last_model = None
                log.warning(
                    "No model is published for '%s', so its searches are not boosted. Run `es-rank update`.",
                    self.index,
                )
            else:
                self.note_fault(error)
            return
        with self._lock:
            if model != self.last_model:
                self._boosts.clear()
            self.last_model, self._due, self._paused_until = model, time.monotonic() + REFRESH_SECONDS, -math.inf

    def boost(self, model: Model, query: str | None) -> Calls[Boost]:
        normalised = None if query is None else normalise_query(query)
        with self._lock:
            if boost := self._boosts.get((model.version, normalised)):
                return boost
        evidence = None if normalised is None else NO_EVIDENCE
        if normalised and model.query_buckets:
            key = query_key(normalised)
            arguments = {"index": self.side, "id": bucket_id(model, key), "_source_includes": key}
            try:
                if not self.is_answering:
                    return Boost(self._config, model, evidence)
                if stored := (yield Call("get", arguments, TIMEOUT_SECONDS))["_source"].get(key):
                    evidence = QueryEvidence(*orjson.loads(stored))
            except Exception as error:
                # A bucket that no query fell into does not exist.
                if status_of(error) != 404:
                    self.note_fault(error)
                    return Boost(self._config, model, evidence)
        boost = Boost(self._config, model, evidence)
        with self._lock:
            self._boosts[model.version, normalised] = boost
        return boost

    @property
    def is_answering(self) -> bool:
        return time.monotonic() >= self._paused_until

    def note_fault(self, error: Exception) -> None:
        self._paused_until = time.monotonic() + PAUSE_SECONDS
        is_ours = isinstance(error, EsRankError | LookupError | TypeError | ValueError)
        cause = repr(error) if is_ours else explain(error, "a read")
        log.warning("Cannot read '%s', so searches go on with what is cached. %s", self.side, cause)
