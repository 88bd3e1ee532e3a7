"""One writer at a time, with no clocks to agree and nothing to clean up after a crash.

The holder keeps rewriting one document. A contender takes over only if that document has not changed since
the contender began, which also proves that what it has read of the index is still good.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from es_rank.dsl import Json
from es_rank.engine.client import TIDYING_SECONDS, Engine, path, with_retries
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.log import log
from es_rank.stored.names import LEASE_ID

RENEW_SECONDS = 1.0
EXPIRY_SECONDS = 5.0
REQUEST_SECONDS = 5.0


class Lease:
    """Create it before reading anything that a write will depend on."""

    def __init__(self, side: SideIndex) -> None:
        self._side, self._token = side, uuid.uuid4().hex
        self._endpoint = path(side.name, "_doc", LEASE_ID)
        self._seen, self._seen_at = side.get(LEASE_ID), time.monotonic()
        self._lock = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        if self._seen and self._seen["_source"]["holder"]:
            log.info("Checking whether the last writer is still alive")
            time.sleep(max(0, self._seen_at + EXPIRY_SECONDS - time.monotonic()))
        self._side.create()
        with_retries(lambda: self._swap(self._side.engine, self._seen, self._token))
        done = threading.Event()
        heartbeat = threading.Thread(target=self._keep_alive, args=(done,), daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            done.set()
            heartbeat.join(TIDYING_SECONDS)
            with suppress(EngineError, RefusedError):  # it expires by itself
                engine = self._side.engine.within(TIDYING_SECONDS)
                self._swap(engine, self._mine(engine), None)

    def renew(self) -> None:
        """Raises if another writer has taken over."""
        with self._lock:
            if time.monotonic() - self._seen_at >= RENEW_SECONDS:
                engine = self._side.engine.within(REQUEST_SECONDS)
                self._swap(engine, self._mine(engine), self._token)

    def _keep_alive(self, done: threading.Event) -> None:
        while not done.wait(RENEW_SECONDS / 2):
            with suppress(EngineError, RefusedError):  # the writer's own renewal reports it
                self.renew()

    def _mine(self, engine: Engine) -> Json:
        found: Json = engine.once("GET", self._endpoint)
        if found["_source"]["holder"] != self._token:
            raise self._busy()
        return found

    def _swap(self, engine: Engine, seen: Json | None, holder: str | None) -> None:
        unchanged = (
            {"if_seq_no": seen["_seq_no"], "if_primary_term": seen["_primary_term"]} if seen else {"op_type": "create"}
        )
        started = time.monotonic()
        try:
            engine.once("PUT", self._endpoint, {"holder": holder}, **unchanged)
        except EngineError as error:
            if error.status != 409:
                raise
            self._mine(engine)  # a retry can conflict with its own first attempt
        self._seen_at = started

    def _busy(self) -> RefusedError:
        return RefusedError(f"Another update of '{self._side.index}' is running, or has just run. Rerun when it ends.")
