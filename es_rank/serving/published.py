"""A ranker's cached view of the side index. No fault here reaches the user's search."""

import math
import threading
import time
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.client import explain, status_of
from es_rank.errors import EsRankError
from es_rank.log import log
from es_rank.scoring.boost import Boost
from es_rank.scoring.borrowing import Lenders
from es_rank.scoring.scopes import in_scope
from es_rank.serving.calls import Call, Calls, SingleFlight
from es_rank.stored.lenders import LenderPart
from es_rank.stored.model import Model
from es_rank.stored.names import STATE_ID, lender_part_id, query_bucket_id, side_name
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence, normalise_query, normalise_scope, query_key
from es_rank.stored.state import State

REFRESH_SECONDS = 60.0
# After a fault, the side index is left alone for this long.
PAUSE_SECONDS = 10.0
TIMEOUT_SECONDS = 1.0
CACHE_BYTES = 64_000_000
_BYTES_PER_QUERY, _BYTES_PER_PAIR = 3000, 450  # measured, without the ids
_DEFAULTS = Config()


class _BoostKey(NamedTuple):
    version: str
    query: str | None  # its hash. None where the caller named none, and empty where it can have no evidence
    query_in_scope: str | None = None


class Published:
    """`config` overrules the settings that were published."""

    def __init__(self, index: str, config: Config | None) -> None:
        self.index, self.side, self._config = index, side_name(index), config
        self.state: State | None = None  # None until the side index has answered
        self._due = self._paused_until = -math.inf
        self._lock = threading.Lock()
        self._boosts: LRUCache[_BoostKey, Boost] = LRUCache(CACHE_BYTES, _bytes_of)
        self._lenders: dict[str, Lenders] = {}  # by version
        self._first_lenders: SingleFlight[Lenders] = SingleFlight(2 * TIMEOUT_SECONDS)
        self._first_state: SingleFlight[None] = SingleFlight(2 * TIMEOUT_SECONDS)
        self._first_boost: SingleFlight[Boost] = SingleFlight(2 * TIMEOUT_SECONDS)

    def settings(self, model: Model | None) -> Config:
        return self._config or (model.config if model else None) or _DEFAULTS

    def model(self) -> Calls[Model | None]:
        if self._due == -math.inf:
            yield from self._first_state.read(STATE_ID, self._read_first)
        elif self._claim_refresh():
            yield from self.reload(TIMEOUT_SECONDS)
        return self.state.current if self.state else None

    def reload(self, timeout: float) -> Calls[None]:
        try:
            state = State.from_source((yield Call("get", {"index": self.side, "id": STATE_ID}, timeout))["_source"])
            self.settings(state.current)  # settings that this release cannot read make the model unreadable
        except Exception as error:
            if status_of(error) != 404:
                self._due = time.monotonic() + PAUSE_SECONDS
                self._note_fault(error)
                return
            state = State()
        if state.current is None:
            log.warning(
                "No model is published for '%s', so its searches are not ranked. Run `es-rank update`.", self.index
            )
        else:  # before the model is served, so that no other search waits for them
            yield from self._lenders_of(state.current, timeout)
        with self._lock:
            if not self.state or state.models != self.state.models:
                self._boosts.clear()
                # Another model's are read again if a point in time needs them.
                self._lenders = {
                    model.version: each for model in state.models[:1] if (each := self._lenders.get(model.version))
                }
            self.state, self._paused_until = state, -math.inf
            self._due = time.monotonic() + (REFRESH_SECONDS if state.current else PAUSE_SECONDS)

    def boost(self, model: Model, query: str | None, scope: str | None) -> Calls[Boost | None]:
        """None if the query's evidence cannot be read now."""
        text, scope = normalise_query(query), normalise_scope(scope) if model.has_scopes else None
        if text and (model.query_buckets or model.lender_parts):
            key = _BoostKey(model.version, query_key(text), scope and query_key(text, scope))
        else:
            key = _BoostKey(model.version, None if query is None else "")
        read = partial(self._read_boost, model, key, text)
        return self._cached(key) or (yield from self._first_boost.read(key, read))

    @property
    def is_answering(self) -> bool:
        return time.monotonic() >= self._paused_until

    def _read_first(self) -> Calls[None]:
        if self._due == -math.inf:
            yield from self.reload(TIMEOUT_SECONDS)

    def _claim_refresh(self) -> bool:
        """One caller refreshes the model, and the others go on with what they have."""
        with self._lock:
            if is_due := time.monotonic() >= self._due:
                self._due = time.monotonic() + PAUSE_SECONDS
            return is_due

    def _cached(self, key: _BoostKey) -> Boost | None:
        with self._lock:
            return self._boosts.get(key)

    def _read_boost(self, model: Model, key: _BoostKey, text: str) -> Calls[Boost | None]:
        if boost := self._cached(key):
            return boost
        if not key.query:
            boost = Boost(self.settings(model), model, None if key.query is None else NO_EVIDENCE)
        else:
            if not self.is_answering or (evidence := (yield from self._read_evidence(model, key.query))) is None:
                return None
            if evidence.ids and key.query_in_scope:
                if (own := (yield from self._read_evidence(model, key.query_in_scope))) is None:
                    return None
                evidence = in_scope(evidence, own, model.fit)
            if (lenders := (yield from self._lenders_of(model, TIMEOUT_SECONDS))) is None:
                return None
            boost = Boost.for_query(self.settings(model), model, text, evidence, lenders)
        with self._lock:
            self._boosts[key] = boost
        return boost

    def _read_evidence(self, model: Model, query_hash: str) -> Calls[QueryEvidence | None]:
        if not model.query_buckets:
            return NO_EVIDENCE
        try:
            bucket = yield from self._source(query_bucket_id(model, query_hash), TIMEOUT_SECONDS, query_hash)
            return QueryEvidence.from_json(bucket[query_hash]) if query_hash in bucket else NO_EVIDENCE
        except Exception as error:
            self._note_fault(error)
            return None

    def _lenders_of(self, model: Model, timeout: float) -> Calls[Lenders | None]:
        return self._lenders.get(model.version) or (
            yield from self._first_lenders.read(model.version, partial(self._read_lenders, model, timeout))
        )

    def _read_lenders(self, model: Model, timeout: float) -> Calls[Lenders | None]:
        parts = []
        try:
            for part in range(model.lender_parts):
                if source := (yield from self._source(lender_part_id(model, part), timeout)):
                    parts.append(LenderPart(source["texts"], source["loans"]))
            lenders = Lenders(parts)
        except Exception as error:
            self._note_fault(error)
            return None
        with self._lock:
            self._lenders[model.version] = lenders
        return lenders

    def _source(self, document: str, timeout: float, key: str | None = None) -> Calls[Json]:
        """Empty if there is none, as with a bucket that no query fell into."""
        arguments = {"index": self.side, "id": document} | ({"_source_includes": key} if key else {})
        try:
            source: Json = (yield Call("get", arguments, timeout))["_source"]
        except Exception as error:
            if status_of(error) != 404:
                raise
            return {}
        return source

    def _note_fault(self, error: Exception) -> None:
        self._paused_until = time.monotonic() + PAUSE_SECONDS
        is_ours = isinstance(error, EsRankError | LookupError | TypeError | ValueError)
        cause = repr(error) if is_ours else explain(error, "a read")
        log.warning("Cannot read '%s', so only searches with cached evidence are ranked. %s", self.side, cause)


def _bytes_of(boost: Boost) -> int:
    pairs = sum(_BYTES_PER_PAIR + 4 * len(key) for key in boost.pairs.lifts)
    return _BYTES_PER_QUERY + pairs + sum(_BYTES_PER_PAIR + 4 * len(match.source) for match in boost.learned)
