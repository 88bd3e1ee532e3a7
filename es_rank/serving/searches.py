"""Send searches on the user's client."""

import time
from typing import Any

import orjson

from es_rank.dsl import Json
from es_rank.engine.client import is_elasticsearch, reason_in, status_of
from es_rank.errors import EngineError
from es_rank.page.source import Step
from es_rank.serving.calls import Call, Calls
from es_rank.stored.model import Model

REJECTED = 429
# Elasticsearch's client 9 waits for ever, unless told otherwise. The others wait this long.
USUAL_TIMEOUT_SECONDS = 10.0
# What a multi-search takes for each search, and for the whole request.
_PER_SEARCH = {
    "routing", "preference", "search_type", "request_cache", "allow_partial_search_results",
    "allow_no_indices", "expand_wildcards", "ignore_unavailable",
}  # fmt: skip
_PER_REQUEST = {"typed_keys", "rest_total_hits_as_int", "headers", "opaque_id"}
_PLAIN_TYPES_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


class CutShortError(Exception):
    """The body's own `timeout` ended a search early, so its hits prove nothing."""


def client_timeout(client: Any) -> float:
    """How long the user is willing to wait for a search."""
    if is_elasticsearch(client):
        seconds = getattr(client, "_request_timeout", None)
    else:
        seconds = getattr(client.transport, "kwargs", {}).get("timeout")
    return float(seconds) if isinstance(seconds, int | float) and seconds > 0 else USUAL_TIMEOUT_SECONDS


def is_timeout(error: Exception) -> bool:
    """The two clients' errors share only their names."""
    return isinstance(error, TimeoutError) or any(kind.__name__ == "ConnectionTimeout" for kind in type(error).__mro__)


def is_rejection(error: Exception) -> bool:
    return status_of(error) == REJECTED


def has_rejected_shard(reply: Json) -> bool:
    failures = reply.get("_shards", {}).get("failures", ())
    return any(failure["reason"]["type"].endswith("rejected_execution_exception") for failure in failures)


def past_pipeline(model: Model) -> Json:
    """Parameters for a look-up of our own, whose hits an index's default pipeline could drop."""
    return {"search_pipeline": "_none"} if model.has_search_pipeline else {}


def search(index: str, body: Json, params: Json, timeout: float | None = None) -> Call:
    # A point in time names its own indices.
    return Call("search", {"body": dict(body), **params} | ({} if "pit" in body else {"index": index}), timeout)


class Sender:
    """Sends the searches of one ranked page. Each must be answered in full, and by the deadline."""

    def __init__(self, index: str, params: Json, seconds: float, *, one_at_a_time: bool) -> None:
        self._index, self._deadline, self._one_at_a_time = index, time.monotonic() + seconds, one_at_a_time
        self._params = {name: value for name, value in params.items() if name != "request_timeout"}

    def carry_out[T](self, steps: Step[T]) -> Calls[T]:
        try:
            wanted = next(steps)
            while True:
                wanted = steps.send((yield from self.send(wanted)))
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]

    def send(self, bodies: dict[str, Json]) -> Calls[dict[str, Json]]:
        """In one round trip, unless a parameter exists only for single searches."""
        if len(bodies) > 1 and self._params.keys() <= _PER_SEARCH | _PER_REQUEST:
            replies = (yield self._multi_search(list(bodies.values())))["responses"]
        else:
            replies = []
            for body in bodies.values():
                replies.append((yield search(self._index, body, self._params, self._seconds_left())))
        return dict(zip(bodies, map(whole, replies), strict=True))

    def _multi_search(self, bodies: list[Json]) -> Call:
        header = {name: value for name, value in self._params.items() if name in _PER_SEARCH}
        if isinstance(header.get("routing"), list | tuple):
            header["routing"] = ",".join(header["routing"])
        arguments = {name: value for name, value in self._params.items() if name in _PER_REQUEST}
        if not any("pit" in body for body in bodies):
            arguments["index"] = self._index
        if self._one_at_a_time:
            arguments["max_concurrent_searches"] = 1
        lines = [_line(line) for body in bodies for line in (header, body)]
        return Call("msearch", {"body": lines, **arguments}, self._seconds_left())

    def _seconds_left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError("its searches took too long")
        return seconds


def whole(reply: Json) -> Json:
    """Raises on any partial result."""
    if "error" in reply:
        raise EngineError(reason_in(reply["error"]), reply.get("status", 500))
    for failure in reply["_shards"].get("failures", ()):
        raise EngineError(reason_in(failure["reason"]), REJECTED if has_rejected_shard(reply) else 500)
    if reply["timed_out"]:
        raise CutShortError("the engine reached the body's `timeout`")
    return reply


def _line(body: Json) -> str | Json:
    """Encoded here, which is faster, unless the user's client might write it otherwise."""
    try:
        text = orjson.dumps(body, option=_PLAIN_TYPES_ONLY).decode()
    except TypeError:
        return body
    return body if "null" in text else text  # orjson writes NaN as null
