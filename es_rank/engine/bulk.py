"""Send bulk actions: in bounded requests, at a bounded rate, retrying only what was rejected."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from es_rank.engine import client
from es_rank.engine.client import Engine, is_transient, reason_in
from es_rank.errors import EngineError

MAX_ACTIONS = 2000
MAX_BYTES = 2_000_000  # small hosted clusters accept 10 MiB
MAX_LISTED = 100
_PARAMS = {"filter_path": "items.*.status,items.*.error", "timeout": "15s"}  # the wait for a missing shard
_RETRIED_ITEMS = (409, 429, 500, 502, 503, 504)


class Failure(NamedTuple):
    index_name: str
    id: str
    reason: str


@dataclass
class Outcome:
    written: int = 0
    deleted_meanwhile: int = 0
    failed: int = 0
    failures: list[Failure] = field(default_factory=list)
    stopped: str | None = None


@dataclass
class BulkWriter:
    """Each action is its NDJSON lines, and must be safe to repeat. `guard` runs before every request."""

    engine: Engine
    guard: Callable[[], None]
    workers: int = 2
    max_rate: float | None = None
    on_progress: Callable[[int], object] = lambda _: None

    def write(self, actions: Iterable[bytes]) -> Outcome:
        self._outcome, self._lock, self._halted = Outcome(), threading.Lock(), threading.Event()
        self._max_actions = max(1, min(MAX_ACTIONS, int((self.max_rate or 1e9) / 4)))
        self._next_turn = time.monotonic()
        batches = self._batches(actions)
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                for worker in [pool.submit(self._work, batches) for _ in range(self.workers)]:
                    worker.result()
            finally:
                self._halted.set()
        return self._outcome

    def _batches(self, actions: Iterable[bytes]) -> Iterator[list[bytes]]:
        batch: list[bytes] = []
        size = 0
        for action in actions:
            if batch and (len(batch) >= self._max_actions or size + len(action) > MAX_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(action)
            size += len(action)
        if batch:
            yield batch

    def _work(self, batches: Iterator[list[bytes]]) -> None:
        try:
            while not self._halted.is_set():
                with self._lock:
                    batch = next(batches, [])
                    self._next_turn = max(self._next_turn, time.monotonic()) + len(batch) / (self.max_rate or 1e18)
                    turn = self._next_turn
                if not batch or self._halted.wait(turn - time.monotonic()):
                    return
                self._deliver(batch)
                self.on_progress(len(batch))
        except BaseException:
            self._halted.set()
            raise

    def _deliver(self, batch: list[bytes]) -> None:
        pending = dict.fromkeys(batch, "not sent")
        for pause in (0, *client.BACKOFF_SECONDS):
            if not pending or self._halted.wait(pause):
                break
            pending = self._send(list(pending))
        for action, reason in pending.items():
            self._fail(action, reason)
        if len(pending) == len(batch):
            self._stop(f"The engine kept rejecting writes ({reason}). Rerun when it has recovered")

    def _send(self, batch: list[bytes]) -> dict[bytes, str]:
        """Returns the actions to try again, each with why it did not land."""
        if len(batch) > self._max_actions:
            half = len(batch) // 2
            return self._send(batch[:half]) | self._send(batch[half:])
        try:
            self.guard()
            reply = self.engine.once("POST", "/_bulk", b"".join(batch), **_PARAMS)
        except EngineError as error:
            # Some engines drop the connection instead of answering 413, and a time-out also calls for less.
            if error.status in (413, None) and len(batch) > 1:
                self._max_actions = min(self._max_actions, (len(batch) + 1) // 2)
                if error.status == 413:
                    return self._send(batch)
            if not is_transient(error):
                self._stop(str(error).rstrip("."))
            return dict.fromkeys(batch, str(error))
        return self._tally(batch, [result for item in reply["items"] for result in item.values()])

    def _tally(self, batch: list[bytes], results: list[client.Json]) -> dict[bytes, str]:
        retry, written, missing = {}, 0, 0
        for action, result in zip(batch, results, strict=True):
            if "error" not in result:
                written += 1
                continue
            reason = reason_in(result["error"])
            if reason.startswith("document_missing"):
                missing += 1
            elif reason.startswith("cluster_block") and result["status"] != 503:
                self._fail(action, reason)
                self._stop(f"The index is blocked ({reason}). Free disk space or lift the block, then rerun")
            elif result["status"] in _RETRIED_ITEMS:
                retry[action] = reason
            else:
                self._fail(action, reason)
        with self._lock:
            self._outcome.written += written
            self._outcome.deleted_meanwhile += missing
        return retry

    def _fail(self, action: bytes, reason: str) -> None:
        (target,) = orjson.loads(action.partition(b"\n")[0]).values()
        with self._lock:
            self._outcome.failed += 1
            if len(self._outcome.failures) < MAX_LISTED:
                self._outcome.failures.append(Failure(target["_index"], target["_id"], reason))

    def _stop(self, why: str) -> None:
        self._outcome.stopped = self._outcome.stopped or why
        self._halted.set()
