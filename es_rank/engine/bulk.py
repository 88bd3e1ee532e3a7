"""Write in bulk: in bounded requests, at a bounded rate, retrying only what was rejected."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple, Protocol

import orjson

from es_rank.dsl import Json
from es_rank.engine.client import Engine, is_transient, path, reason_in, retry_pauses
from es_rank.engine.threads import in_parallel
from es_rank.errors import EngineError
from es_rank.stored.model import Write

FIRST_ITEMS, MAX_ITEMS = 50, 1000
MAX_BYTES = 2_000_000  # small hosted clusters accept 10 MiB
MAX_LISTED = 100
LAST_WRITES = 10
_GROWTH = 1.25
_PARAMS = {
    "filter_path": ",".join(f"items.*.{name}" for name in ("status", "error", "_seq_no", "_primary_term")),
    "timeout": "15s",  # the wait for a missing shard
    "pipeline": "_none",
}
_RETRIED_ITEMS = (409, 429, 500, 502, 503, 504)


class Fate(Enum):
    WRITTEN = auto()
    DELETED_MEANWHILE = auto()
    LEFT_ALONE = auto()  # no write of it is safe
    RETRY = auto()
    FAILED = auto()
    BLOCKED = auto()  # and so is every other write to its index


class Result(NamedTuple):
    """What became of one item."""

    fate: Fate
    reason: str = ""
    seq_no: int | None = None
    size: int = 0  # in bytes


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
    left_alone: int = 0
    left_alone_examples: list[Failure] = field(default_factory=list)
    last_writes: deque[Write] = field(default_factory=lambda: deque(maxlen=LAST_WRITES))
    reusing_versions: list[str] = field(default_factory=list)  # see State
    stopped: str | None = None  # why, if it did

    @property
    def is_complete(self) -> bool:
        return not (self.failed or self.stopped)


class Item(Protocol):
    @property
    def id(self) -> str: ...


def action(operation: str, about: Json, source: bytes | None = None) -> bytes:
    """One item of a bulk request. It names no index, since a cluster may allow that only in the URL."""
    line = orjson.dumps({operation: about}) + b"\n"
    return line if source is None else line + source + b"\n"


def post(engine: Engine, index: str, actions: list[bytes], deadline: float = math.inf) -> list[Json]:
    """The engine's answer to each action. No request starts after `deadline`."""
    answers: list[Json] = []
    for request in _requests(actions):
        if time.monotonic() > deadline:
            raise EngineError("The engine is too slow to write to safely")
        reply = engine.once("POST", path(index, "_bulk"), request, **_PARAMS)
        answers += [answer for item in reply["items"] for answer in item.values()]
    return answers


def result_of(answer: Json, size: int) -> Result:
    if "error" not in answer:
        return Result(Fate.WRITTEN, "", answer.get("_seq_no"), size)
    reason = reason_in(answer["error"])
    if reason.startswith("document_missing"):
        return Result(Fate.DELETED_MEANWHILE)
    if reason.startswith("cluster_block") and answer["status"] != 503:
        return Result(Fate.BLOCKED, reason)
    return Result(Fate.RETRY if answer["status"] in _RETRIED_ITEMS else Fate.FAILED, reason)


def _requests(actions: list[bytes]) -> Iterator[bytes]:
    start = size = 0
    for end, each in enumerate(actions):
        if size and size + len(each) > MAX_BYTES:
            yield b"".join(actions[start:end])
            start, size = end, 0
        size += len(each)
    if size:
        yield b"".join(actions[start:])


class _BatchSize:
    """It halves when a request fails, and grows back as requests succeed."""

    def __init__(self, most: int) -> None:
        self._most, self.items = most, min(FIRST_ITEMS, most)

    def succeeded(self, bytes_per_item: float) -> None:
        self.items = max(1, min(math.ceil(self.items * _GROWTH), self._most, int(MAX_BYTES / max(bytes_per_item, 1))))

    def failed(self, items: int, *, too_large: bool) -> None:
        self.items = min(self.items, (items + 1) // 2)
        if too_large:
            self._most = self.items


@dataclass
class BulkWriter[ItemT: Item]:
    """`send` tries some items of `index` once, and must be safe to repeat. Results are added to `outcome`."""

    index: str
    send: Callable[[list[ItemT]], list[Result]]
    outcome: Outcome = field(default_factory=Outcome)
    workers: int = 2
    max_rate: float | None = None
    on_progress: Callable[[int], object] = lambda _: None

    def write(self, items: Iterable[ItemT]) -> Outcome:
        self._items, self._lock, self._halted = iter(items), threading.Lock(), threading.Event()
        self._size = _BatchSize(max(1, min(MAX_ITEMS, int((self.max_rate or 1e9) / 4))))
        self._next_turn = time.monotonic()
        in_parallel(self._work, self.workers, self._halted)
        return self.outcome

    def _work(self) -> None:
        while not self._halted.is_set():
            with self._lock:
                batch = list(islice(self._items, self._size.items))
                self._next_turn = max(self._next_turn, time.monotonic()) + len(batch) / (self.max_rate or math.inf)
                turn = self._next_turn
            if not batch or self._halted.wait(turn - time.monotonic()):
                return
            self._deliver(batch)
            self.on_progress(len(batch))

    def _deliver(self, batch: list[ItemT]) -> None:
        pending, pauses = [(item, "not sent") for item in batch], retry_pauses()
        while pending and not self._halted.is_set():
            count = self._size.items
            again = self._try([item for item, _ in pending[:count]])
            has_progressed = len(again) < len(pending[:count])
            pending = pending[count:] + again
            if has_progressed:
                pauses = retry_pauses()
            elif (pause := next(pauses, None)) is None or self._halted.wait(pause):
                break
        for item, reason in pending:
            self._record(item, Result(Fate.FAILED, reason))
        if len(pending) == len(batch):
            self._stop(f"The engine kept rejecting writes ({pending[-1][1]}). Rerun when it has recovered")

    def _try(self, items: list[ItemT]) -> list[tuple[ItemT, str]]:
        """Returns the items to try again, each with why it did not land."""
        try:
            results = self.send(items)
        except EngineError as error:
            is_too_large = error.status == 413 and len(items) > 1
            # Some engines drop the connection instead of answering 413, and a time-out also calls for less.
            if is_too_large or error.status is None:
                self._size.failed(len(items), too_large=is_too_large)
            elif not is_transient(error):
                self._stop(str(error).rstrip("."))
            return [(item, str(error)) for item in items]
        self._size.succeeded(sum(result.size for result in results) / len(items))
        again = []
        for item, result in zip(items, results, strict=True):
            if result.fate is Fate.RETRY:
                again.append((item, result.reason))
            else:
                self._record(item, result)
        return again

    def _record(self, item: ItemT, result: Result) -> None:
        outcome = self.outcome
        with self._lock:
            if result.fate is Fate.WRITTEN:
                outcome.written += 1
                if result.seq_no is not None:
                    outcome.last_writes.append(Write(self.index, item.id, result.seq_no))
            elif result.fate is Fate.DELETED_MEANWHILE:
                outcome.deleted_meanwhile += 1
            elif result.fate is Fate.LEFT_ALONE:
                outcome.left_alone += 1
                self._list(outcome.left_alone_examples, item, result)
            else:
                outcome.failed += 1
                self._list(outcome.failures, item, result)
        if result.fate is Fate.BLOCKED:
            self._stop(f"The index is blocked ({result.reason}). Free disk space or lift the block, then rerun")

    def _list(self, examples: list[Failure], item: ItemT, result: Result) -> None:
        if len(examples) < MAX_LISTED:
            examples.append(Failure(self.index, item.id, result.reason))

    def _stop(self, why: str) -> None:
        self.outcome.stopped = self.outcome.stopped or why
        self._halted.set()
