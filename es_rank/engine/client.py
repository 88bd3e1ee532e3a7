"""One way to call either engine through the user's own client."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

from es_rank.errors import EngineError

Json = dict[str, Any]
T = TypeVar("T")

TIMEOUT_SECONDS = 120
BACKOFF_SECONDS = (0.1, 0.2, 0.5, 1, 2, 4, 8, 15)
_TRANSIENT = (None, 408, 429, 502, 503, 504)


def is_elasticsearch(client: Any) -> bool:
    return type(client.transport).__module__.startswith("elastic")


def body_of(response: Any) -> Any:
    """elasticsearch-py wraps the reply in an object."""
    return getattr(response, "body", response)


def status_of(error: BaseException) -> int | None:
    """None when the engine did not answer."""
    status = getattr(error, "status_code", None)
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
    reason = reason_in(info["error"]) if isinstance(info, dict) and "error" in info else ""
    if status is None:
        cause = re.sub(r"//[^/@\s]*@|<[^>]*>:? ?", "", str(getattr(error, "error", error)))[:200]
        advice = "Set ES_RANK_CA_CERTS to its CA file" if "CERTIFICATE" in cause else "Check the URL and that it is up"
        return EngineError(f"Cannot reach the engine ({cause}). {advice}.")
    if status == 401:
        advice = "Check ES_RANK_USERNAME and ES_RANK_PASSWORD, or ES_RANK_API_KEY"
        return EngineError(f"The engine did not accept the credentials (401). {advice}.", status)
    if status == 403 and "block" not in reason:
        reason += " Grant the privileges in docs/operations.md"
    return EngineError(f"The engine answered {status} to {action}. {reason}".strip(), status)


def path(*parts: str) -> str:
    return "/" + "/".join(quote(part, safe=",*") for part in parts)


def patiently(attempt: Callable[[], T]) -> T:
    """Retry through a busy or restarting node."""
    for pause in BACKOFF_SECONDS:
        try:
            return attempt()
        except EngineError as error:
            if not is_transient(error):
                raise
        time.sleep(pause)
    return attempt()


class Engine:
    def __init__(self, client: Any) -> None:
        self._client = client

    def once(self, method: str, target: str, body: Json | bytes | None = None, /, **params: Any) -> Any:
        """One request. A body in bytes is NDJSON."""
        headers = {"accept": "application/json"}
        if body is not None:
            headers["content-type"] = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        query = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in params.items()}
        try:
            if is_elasticsearch(self._client):
                client = self._client.options(request_timeout=TIMEOUT_SECONDS)
                return body_of(client.perform_request(method, target, params=query, headers=headers, body=body))
            timed = query | {"request_timeout": TIMEOUT_SECONDS}
            return self._client.transport.perform_request(method, target, params=timed, headers=headers, body=body)
        except Exception as error:  # the two clients' errors share no base class
            raise explain(error, f"{method} {target}") from error

    def call(self, method: str, target: str, body: Json | None = None, /, **params: Any) -> Any:
        """A request that is safe to repeat."""
        return patiently(lambda: self.once(method, target, body, **params))

    def find(self, method: str, target: str, /, **params: Any) -> Any:
        """The same, with None for 404."""
        try:
            return self.call(method, target, **params)
        except EngineError as error:
            if error.status != 404:
                raise
            return None
