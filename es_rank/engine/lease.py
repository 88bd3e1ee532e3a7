"""One writer at a time, with no clocks to agree and nothing to clean up after a crash.

The holder keeps rewriting one document. A contender takes over only if that document has not changed since
the contender began, which also proves that what it has read of the index is still good.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from es_rank.engine.client import Json, path
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.progress import log

LEASE_ID = "lease"
RENEW_SECONDS = 1.0
EXPIRY_SECONDS = 5.0


class Lease:
    """Create it before reading anything that a write will depend on."""

    def __init__(self, side: SideIndex) -> None:
        self._side, self._token = side, uuid.uuid4().hex
        self._target = path(side.name, "_doc", LEASE_ID)
        self._seen, self._seen_at = side.get(LEASE_ID), time.monotonic()
        self._lock = threading.Lock()

    @property
    def unfinished(self) -> bool:
        """Whether the last writer stopped part-way."""
        return bool(self._seen and not self._seen["_source"]["finished"])

    @contextmanager
    def held(self) -> Iterator[None]:
        if self._seen and self._seen["_source"]["holder"]:
            log.info("Checking whether the last writer is still alive")
            time.sleep(max(0, self._seen_at + EXPIRY_SECONDS - time.monotonic()))
        self._side.create()
        self._swap(self._seen, {"holder": self._token, "finished": False})
        done, finished = threading.Event(), False
        heartbeat = threading.Thread(target=self._keep_alive, args=(done,), daemon=True)
        heartbeat.start()
        try:
            yield
            finished = True
        finally:
            done.set()
            heartbeat.join()
            with suppress(EngineError, RefusedError):  # it expires by itself
                self._swap(self._mine(), {"holder": None, "finished": finished})

    def renew(self) -> None:
        """Raises if another writer has taken over."""
        with self._lock:
            if time.monotonic() - self._seen_at >= RENEW_SECONDS:
                self._swap(self._mine(), {"holder": self._token, "finished": False})

    def _keep_alive(self, done: threading.Event) -> None:
        while not done.wait(RENEW_SECONDS / 2):
            with suppress(EngineError, RefusedError):  # the writer's own renewal reports it
                self.renew()

    def _mine(self) -> Json:
        found: Json = self._side.engine.once("GET", self._target)
        if found["_source"]["holder"] != self._token:
            raise self._busy()
        return found

    def _swap(self, seen: Json | None, source: Json) -> None:
        unchanged = (
            {"if_seq_no": seen["_seq_no"], "if_primary_term": seen["_primary_term"]} if seen else {"op_type": "create"}
        )
        started = time.monotonic()
        try:
            self._side.engine.call("PUT", self._target, source, **unchanged)
        except EngineError as error:
            if error.status != 409:
                raise
            self._mine()  # a retry can conflict with its own first attempt
        self._seen_at = started

    def _busy(self) -> RefusedError:
        return RefusedError(f"Another update of '{self._side.index}' is running, or has just run. Rerun when it ends.")
