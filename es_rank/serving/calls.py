"""Calls on the user's client, described as data so that one piece of logic serves sync and async."""

from collections.abc import Generator
from typing import Any, NamedTuple, TypeVar

import orjson

from es_rank.engine.client import Json, body_of, is_elasticsearch, reason_in
from es_rank.errors import EngineError

T = TypeVar("T")

# What a multi-search takes for each search, and for the whole request.
_PER_SEARCH = {
    "routing", "preference", "search_type", "request_cache", "allow_partial_search_results",
    "allow_no_indices", "expand_wildcards", "ignore_unavailable",
}  # fmt: skip
_PER_REQUEST = {"typed_keys", "rest_total_hits_as_int", "request_timeout", "headers", "opaque_id"}
_PLAIN_TYPES_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


class Call(NamedTuple):
    method: str
    arguments: Json
    timeout: float | None = None

    def on(self, client: Any) -> Any:
        if self.timeout is None:
            return getattr(client, self.method)(**self.arguments)
        if is_elasticsearch(client):
            return getattr(client.options(request_timeout=self.timeout, max_retries=0), self.method)(**self.arguments)
        return getattr(client, self.method)(**self.arguments, request_timeout=self.timeout)


Calls = Generator[Call, Any, T]


def run(calls: Calls[T], client: Any) -> T:
    try:
        call = next(calls)
        while True:
            try:
                reply = body_of(call.on(client))
            except Exception as error:
                call = calls.throw(error)
            else:
                call = calls.send(reply)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


async def run_async(calls: Calls[T], client: Any) -> T:
    try:
        call = next(calls)
        while True:
            try:
                reply = body_of(await call.on(client))
            except Exception as error:
                call = calls.throw(error)
            else:
                call = calls.send(reply)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


def search(index: str, body: Json, params: Json) -> Call:
    # A point in time names its own indices.
    return Call("search", {"body": dict(body), **params} | ({} if "pit" in body else {"index": index}))


def search_all(index: str, bodies: dict[str, Json], params: Json) -> Calls[dict[str, Json]]:
    """In one round trip, unless a parameter exists only for single searches. Raises on any partial result."""
    if len(bodies) > 1 and params.keys() <= _PER_SEARCH | _PER_REQUEST:
        header = {name: value for name, value in params.items() if name in _PER_SEARCH}
        if isinstance(header.get("routing"), list | tuple):
            header["routing"] = ",".join(header["routing"])
        arguments = {name: value for name, value in params.items() if name in _PER_REQUEST}
        if not any("pit" in body for body in bodies.values()):
            arguments["index"] = index
        lines = [_line(line) for body in bodies.values() for line in (header, body)]
        replies = (yield Call("msearch", {"body": lines, **arguments}))["responses"]
    else:
        replies = []
        for body in bodies.values():
            replies.append((yield search(index, body, params)))
    for reply in replies:
        if "error" in reply:
            raise EngineError(reason_in(reply["error"]), reply.get("status", 500))
        for failure in reply["_shards"].get("failures", ()):
            raise EngineError(reason_in(failure["reason"]), 500)
    return dict(zip(bodies, replies, strict=True))


def _line(body: Json) -> str | Json:
    """Encoded here, which is faster, unless the user's client might write it otherwise."""
    try:
        text = orjson.dumps(body, option=_PLAIN_TYPES_ONLY).decode()
    except TypeError:
        return body
    return body if "null" in text else text  # orjson writes NaN as null
