"""Put es_rank's values into the user's documents, and change nothing else.

Each document is read, and written back on condition that nobody has edited or deleted it since. One that was
edited is read again.
"""

import time
import uuid
from typing import NamedTuple

import msgspec
import orjson

from es_rank.dsl import Json
from es_rank.engine import bulk, safety
from es_rank.engine.bulk import Fate, Result
from es_rank.engine.client import Engine, path, reason_in, with_retries
from es_rank.engine.index import Index
from es_rank.engine.safety import Way
from es_rank.errors import EngineError, RefusedError
from es_rank.stored.values import OBJECT, Values

# A document is written this soon after it was read, or read again. Add a request's time-out, and the engine still
# remembers a delete that came between.
FRESH_SECONDS = 15
_CREATED = 201
_NO_LINE_BREAKS = bytes.maketrans(b"\r\n", b"  ")  # in JSON they can only be white space


class Change(NamedTuple):
    id: str
    routing: str | None
    values: Values | None  # None removes them
    # As the scan found the document.
    version: int | None = None
    seq_no: int | None = None


class _Read(msgspec.Struct):
    found: bool = False
    error: Json | None = None
    version: int = msgspec.field(default=0, name="_version")
    seq_no: int = msgspec.field(default=0, name="_seq_no")
    primary_term: int = msgspec.field(default=0, name="_primary_term")
    # Each of the user's fields stays in the bytes that it came in.
    source: dict[str, msgspec.Raw] | None = msgspec.field(default=None, name="_source")


class _Reads(msgspec.Struct):
    docs: list[_Read]


def check_whole_documents(engine: Engine, index: Index) -> None:
    """A role that hides or masks fields would have us write back less than the document holds.

    Both engines bar such a role from partial updates, so try one on a document that does not exist.
    """
    probe = bulk.action("update", {"_id": uuid.uuid4().hex, "routing": "0"}, b'{"doc":{}}')
    try:
        (answer,) = with_retries(lambda: bulk.post(engine, index.name, [probe]))
        reason = bulk.result_of(answer, 0).reason
    except EngineError as error:  # OpenSearch turns down the whole request
        if "security_exception" not in (reason := str(error)):
            raise
    if "security_exception" in reason:
        raise RefusedError(
            f"Nothing was written to '{index.name}': this role may not update its documents ({reason}). "
            "Use one with the privileges in docs/privileges.md, and no field- or document-level security."
        )


class Rewriter:
    def __init__(self, engine: Engine, index: Index, way: Way) -> None:
        self._engine, self._index, self._way = engine, index, way
        self._is_respelt = safety.respells_source(index, way)
        self.saw_reused_version = False

    def send(self, changes: list[Change]) -> list[Result]:
        deadline = time.monotonic() + FRESH_SECONDS
        reads = [] if self.saw_reused_version else self._read(changes)
        self.check_same_index()
        if self._way is Way.SAME_VERSION and any(map(_shows_reused_version, changes, reads, strict=False)):
            self.saw_reused_version = True
        if self.saw_reused_version:
            return [Result(Fate.LEFT_ALONE, "the application reuses versions")] * len(changes)

        prepared = [self._prepare(change, read) for change, read in zip(changes, reads, strict=True)]
        actions = [each for each in prepared if isinstance(each, bytes)]
        answers = iter(bulk.post(self._engine, self._index.name, actions, deadline))
        return [
            self._result(change, next(answers), len(each)) if isinstance(each, bytes) else each
            for change, each in zip(changes, prepared, strict=True)
        ]

    def check_same_index(self) -> None:
        """A write would create a deleted index again, or put old documents into the one that has replaced it."""
        found = self._engine.once("GET", path(self._index.name), flat_settings=True, filter_path="*.settings")
        if found[self._index.name]["settings"].get("index.uuid", self._index.uuid) != self._index.uuid:
            raise EngineError(f"'{self._index.name}' was deleted during the update. Check what it holds now", 404)

    def _read(self, changes: list[Change]) -> list[_Read]:
        wanted = {"docs": [_address(change) for change in changes]}
        reply = self._engine.verbatim().once("POST", path(self._index.name, "_mget"), wanted)
        try:
            return msgspec.json.decode(reply, type=_Reads).docs
        except msgspec.DecodeError, UnicodeError:
            # The engine also takes JSON with comments, and one such source spoils the whole reply.
            if len(changes) == 1:
                return [_Read(found=True)]
            half = len(changes) // 2
            return self._read(changes[:half]) + self._read(changes[half:])

    def _prepare(self, change: Change, read: _Read) -> bytes | Result:
        """The action to send, or why there is none."""
        if read.error:
            return Result(Fate.RETRY, reason_in(read.error))
        if not read.found:
            return Result(Fate.DELETED_MEANWHILE)
        if read.source is None:
            return Result(Fate.LEFT_ALONE, "its source is not standard JSON")
        if self._is_respelt and (hazard := self._respelling_hazard(read.source)):
            return Result(Fate.LEFT_ALONE, hazard)

        if self._way is Way.SAME_VERSION:
            about = _address(change) | {"version": read.version, "version_type": "external_gte"}
        else:
            about = _address(change) | {"if_seq_no": read.seq_no, "if_primary_term": read.primary_term}
        if self._way is Way.PARTIAL:
            return bulk.action("update", about, orjson.dumps(self._partial_update(change.values)))
        ours = self._index.value_fields.objects
        source: Json = {name: text for name, text in read.source.items() if name not in ours}
        if change.values:
            source[OBJECT] = change.values.to_source()
        return bulk.action("index", about, msgspec.json.encode(source).translate(_NO_LINE_BREAKS))

    def _respelling_hazard(self, source: dict[str, msgspec.Raw]) -> str | None:
        try:
            return safety.respelling_hazard(self._index, orjson.loads(msgspec.json.encode(source)))
        except orjson.JSONDecodeError:
            return "its source has a number too large to write again"

    def _partial_update(self, values: Values | None) -> Json:
        ours = self._index.value_fields.objects
        # Only a script can drop a key, and an index with inference fields takes no scripts in bulk.
        if values is None and not self._index.inference_fields:
            return {"script": {"source": "ctx._source.keySet().removeAll(params.ours)", "params": {"ours": ours}}}
        return {"detect_noop": False, "doc": dict.fromkeys(ours) | {OBJECT: values and values._asdict()}}

    def _result(self, change: Change, answer: Json, size: int) -> Result:
        if answer["status"] != _CREATED:
            return bulk.result_of(answer, size)
        # The request was held up for so long that the engine had forgotten the document's deletion.
        ours = {"if_seq_no": answer["_seq_no"], "if_primary_term": answer["_primary_term"]}
        undo = bulk.action("delete", _address(change) | ours)
        try:
            with_retries(lambda: self._delete(undo))
        except EngineError as error:
            return Result(Fate.FAILED, f"a stalled write brought this deleted document back. Delete it ({error})")
        return Result(Fate.DELETED_MEANWHILE)

    def _delete(self, action: bytes) -> None:
        (answer,) = bulk.post(self._engine, self._index.name, [action])
        # A conflict means that the application has written the document since.
        if "error" in answer and answer["status"] != 409:
            raise EngineError(reason_in(answer["error"]), answer["status"])


def _address(change: Change) -> Json:
    return {"_id": change.id} if change.routing is None else {"_id": change.id, "routing": change.routing}


def _shows_reused_version(change: Change, read: _Read) -> bool:
    """Whether the application has written the document since the scan, at the version that it had then.

    The engine could not refuse our write after such an edit. The time since the scan is far longer than that between
    a read and its write, so an application that does this is seen long before it is likely to be harmed.
    """
    # Version 1 comes round again after a delete.
    if not (read.source and change.values and read.version == change.version != 1 and read.seq_no != change.seq_no):
        return False
    is_our_own_retry = OBJECT in read.source and msgspec.json.decode(read.source[OBJECT]) == change.values.to_source()
    return not is_our_own_retry
