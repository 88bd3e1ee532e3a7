"""Read many documents out of an index."""

from collections.abc import Iterator
from contextlib import suppress

from es_rank.dsl import Json, filter_for
from es_rank.engine.client import TIDYING_SECONDS, Engine, path
from es_rank.engine.index import Index
from es_rank.errors import EngineError

_KEEP_ALIVE = "5m"
_OF_A_HIT = ("_index", "_id", "_routing", "_version", "_seq_no", "_primary_term", "fields", "_source")
_WANTED = ",".join(["_scroll_id", "hits.total", *(f"hits.hits.{name}" for name in _OF_A_HIT)])


def pages(
    engine: Engine, name: str, indices: list[Index], body: Json, size: int, **params: str
) -> Iterator[list[Json]]:
    """Every hit, or an error. `indices` are those behind the name. A document written meanwhile may come twice."""
    read = scroll if all(index.is_safe_to_scroll for index in indices) else _in_order_of_writing
    if any(index.has_search_pipeline for index in indices):  # which could drop or change hits
        params["search_pipeline"] = "_none"
    return read(engine, name, body, size, **params)


def _in_order_of_writing(engine: Engine, index: str, body: Json, size: int, **params: str) -> Iterator[list[Json]]:
    """Slower than a scroll. A write moves a document later in this order, so none is missed."""
    request = body | {"size": size, "sort": ["_seq_no"], "seq_no_primary_term": True, "track_total_hits": False}
    last, read_at_last = -1, list[Json]()
    while True:
        # Documents of different shards share sequence numbers.
        tied = {"bool": {"filter": {"term": {"_seq_no": last}}, "must_not": filter_for(read_at_last)}}
        unread = {"bool": {"should": [{"range": {"_seq_no": {"gt": last}}}, *([tied] if read_at_last else [])]}}
        query = {"bool": {"filter": [body.get("query", {"match_all": {}}), unread]}}
        hits = search(engine, index, request | {"query": query}, **params)["hits"]["hits"]
        if hits:
            yield hits
        if len(hits) < size:
            return
        last = hits[-1]["_seq_no"]
        read_at_last = [hit for hit in (*read_at_last, *hits) if hit["_seq_no"] == last]


def scroll(engine: Engine, index: str, body: Json, size: int, **params: str) -> Iterator[list[Json]]:
    """A scroll cannot repeat a page, so after an error the caller must start again."""
    request = body | {"size": size, "sort": ["_doc"]}
    reply = engine.once(
        "POST",
        path(index, "_search"),
        request,
        scroll=_KEEP_ALIVE,
        allow_partial_search_results=False,
        filter_path=_WANTED,
        **params,
    )
    scroll_id, left = reply.get("_scroll_id"), reply["hits"]["total"]["value"]
    try:
        while hits := reply["hits"].get("hits"):
            yield hits
            if not (left := left - len(hits)):
                break
            try:
                reply = engine.once(
                    "POST",
                    "/_search/scroll",
                    {"scroll": _KEEP_ALIVE, "scroll_id": scroll_id},
                    filter_path=_WANTED,
                )
            except EngineError as error:
                # The scroll is gone if its node restarted.
                raise (EngineError(str(error)) if error.status in (404, 500) else error) from error
            scroll_id = reply.get("_scroll_id", scroll_id)
    finally:
        if scroll_id:
            with suppress(EngineError):  # it expires by itself
                engine.within(TIDYING_SECONDS).once("DELETE", "/_search/scroll", {"scroll_id": [scroll_id]})
    if left:
        # A client that retries a dropped request skips a page without a word.
        raise EngineError(f"Reading '{index}' missed {left:,} documents. Check the cluster's health and rerun.")


def search(engine: Engine, index: str, body: Json, **params: str) -> Json:
    reply: Json = engine.call("POST", path(index, "_search"), body, allow_partial_search_results=False, **params)
    return reply


def count(engine: Engine, index: str, documents: Json | None = None) -> int:
    body = {"size": 0, "track_total_hits": True, "query": documents or {"match_all": {}}}
    return int(search(engine, index, body)["hits"]["total"]["value"])


def only_shard(number: int, shards: int) -> dict[str, str]:
    return {"preference": f"_shards:{number}"} if shards > 1 else {}


def last_writes(engine: Engine, index: Index) -> list[int]:
    """Each shard's highest sequence number, or -1 if it is empty."""
    body = {"size": 1, "_source": False, "sort": [{"_seq_no": "desc"}], "track_total_hits": False}
    replies = (search(engine, index.name, body, **only_shard(shard, index.shards)) for shard in range(index.shards))
    return [next((int(hit["sort"][0]) for hit in reply["hits"]["hits"]), -1) for reply in replies]


def written_up_to(engine: Engine, index: Index) -> int:
    """The sequence number that every shard with documents has reached, so that any later document has a higher one."""
    return min((last for last in last_writes(engine, index) if last >= 0), default=-1)
