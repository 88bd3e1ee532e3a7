"""One way to call either engine through the user's own client. Every wait has a limit."""

import copy
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import orjson

from es_rank.dsl import Json
from es_rank.errors import EngineError

TIMEOUT_SECONDS = 30
BACKOFF_SECONDS = (0.1, 0.2, 0.5, 1, 2, 4, 8, 15)
# No retry starts later than this after the first try.
RETRY_SECONDS = 45
# For tidying up, which must not delay a stop.
TIDYING_SECONDS = 2
_TRANSIENT = (None, 408, 429, 502, 503, 504)


def is_elasticsearch(client: Any) -> bool:
    return type(client.transport).__module__.startswith("elastic")


def body_of(response: Any) -> Any:
    """elasticsearch-py wraps the reply in an object."""
    return getattr(response, "body", response)


def status_of(error: BaseException) -> int | None:
    """None when the engine did not answer."""
    status = error.status if isinstance(error, EngineError) else getattr(error, "status_code", None)
    return status if isinstance(status, int) else None


def is_transient(error: EngineError) -> bool:
    # A full disk also answers 429, and waiting does not cure it.
    return error.status in _TRANSIENT and "cluster_block_exception" not in str(error)


def reason_in(error: Any) -> str:
    """The engine's `error` object as one line."""
    if not isinstance(error, dict):
        return str(error)[:300]
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('type')}: {cause.get('reason')}"


def explain(error: Exception, action: str) -> EngineError:
    status = status_of(error)
    info = getattr(error, "info", None) if status else None
    if isinstance(info, bytes):
        with suppress(orjson.JSONDecodeError):
            info = orjson.loads(info)
    reason = reason_in(info["error"]) if isinstance(info, dict) and "error" in info else ""
    if status is None:
        cause = re.sub(r"//[^/@\s]*@|<[^>]*>:? ?", "", str(getattr(error, "error", error)))[:200]
        advice = "Set ES_RANK_CA_CERTS to its CA file" if "CERTIFICATE" in cause else "Check the URL and that it is up"
        return EngineError(f"Cannot reach the engine ({cause}). {advice}.")
    if status == 401:
        advice = "Check ES_RANK_USERNAME and ES_RANK_PASSWORD, or ES_RANK_API_KEY"
        return EngineError(f"The engine did not accept the credentials (401). {advice}.", status)
    if status == 403 and "block" not in reason:
        reason += " Grant the privileges in docs/privileges.md"
    return EngineError(f"The engine answered {status} to {action}. {reason}".strip(), status)


def path(*parts: str) -> str:
    return "/" + "/".join(quote(part, safe=",*") for part in parts)


def retry_pauses() -> Iterator[float]:
    """How long to wait before each retry, counting from now."""
    deadline = time.monotonic() + RETRY_SECONDS
    return (pause for pause in BACKOFF_SECONDS if time.monotonic() + pause < deadline)


def with_retries[T](attempt: Callable[[], T]) -> T:
    """Retry through a busy or restarting node."""
    pauses = retry_pauses()
    while True:
        try:
            return attempt()
        except EngineError as error:
            if not is_transient(error) or (pause := next(pauses, None)) is None:
                raise
        time.sleep(pause)


@dataclass(frozen=True)
class Engine:
    client: Any
    timeout: float | None = None
    parses_replies: bool = True

    def within(self, seconds: float) -> Engine:
        return replace(self, timeout=seconds)

    def verbatim(self) -> Engine:
        """Replies come as the engine's own text. Parsing would turn 1.10 into 1.1."""
        return replace(self, parses_replies=False)

    def once(self, method: str, endpoint: str, body: Json | bytes | None = None, /, **params: Any) -> Any:
        """One request. A body in bytes is NDJSON."""
        headers = {"accept": "application/json"}
        if body is not None:
            headers["content-type"] = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        query = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in params.items()}
        timeout = self.timeout or TIMEOUT_SECONDS
        transport = self.client.transport if self.parses_replies else _without_parsing(self.client)
        try:
            if is_elasticsearch(self.client):
                client = self.client.options(request_timeout=timeout)
                client._transport = transport
                return body_of(client.perform_request(method, endpoint, params=query, headers=headers, body=body))
            timed = query | {"request_timeout": timeout}
            return transport.perform_request(method, endpoint, params=timed, headers=headers, body=body)
        except Exception as error:  # the two clients' errors share no base class
            raise explain(error, f"{method} {endpoint}") from error

    def call(self, method: str, endpoint: str, body: Json | None = None, /, **params: Any) -> Any:
        """A request that is safe to repeat."""
        return with_retries(lambda: self.once(method, endpoint, body, **params))

    def find(self, method: str, endpoint: str, body: Json | None = None, /, **params: Any) -> Any:
        """The same, with None for 404."""
        try:
            return self.call(method, endpoint, body, **params)
        except EngineError as error:
            if error.status != 404:
                raise
            return None


def _without_parsing(client: Any) -> Any:
    """A transport that shares the client's connections, and hands each reply back as it came."""

    def loads(reply: Any, mimetype: str | None = None) -> Any:
        return reply

    transport = copy.copy(client.transport)
    if is_elasticsearch(client):
        transport.serializers = SimpleNamespace(dumps=transport.serializers.dumps, loads=loads)
    else:
        transport.deserializer = SimpleNamespace(loads=loads)
    return transport
