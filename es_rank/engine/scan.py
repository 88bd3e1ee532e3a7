"""Read many documents out of an index."""

from collections.abc import Iterator
from contextlib import suppress

from es_rank.engine.client import TIDYING_SECONDS, Engine, Json, path
from es_rank.engine.index import Index
from es_rank.errors import EngineError

_KEEP_ALIVE = "5m"
_OF_A_HIT = ("_index", "_id", "_routing", "_seq_no", "_primary_term", "fields", "_source")
_WANTED = ",".join(["_scroll_id", "hits.total", *(f"hits.hits.{name}" for name in _OF_A_HIT)])


def pages(engine: Engine, index: str, body: Json, size: int, **params: str) -> Iterator[list[Json]]:
    """Every hit, or an error: a scroll cannot repeat a page, so the caller must start again."""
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
    scroll, left = reply.get("_scroll_id"), reply["hits"]["total"]["value"]
    try:
        while hits := reply["hits"].get("hits"):
            yield hits
            if not (left := left - len(hits)):
                break
            try:
                reply = engine.once(
                    "POST",
                    "/_search/scroll",
                    {"scroll": _KEEP_ALIVE, "scroll_id": scroll},
                    filter_path=_WANTED,
                )
            except EngineError as error:
                # The scroll is gone if its node restarted.
                raise (EngineError(str(error)) if error.status in (404, 500) else error) from error
            scroll = reply.get("_scroll_id", scroll)
    finally:
        if scroll:
            with suppress(EngineError):  # it expires by itself
                engine.within(TIDYING_SECONDS).once("DELETE", "/_search/scroll", {"scroll_id": [scroll]})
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


def written_up_to(engine: Engine, index: Index) -> int:
    """The sequence number that every shard has reached, so that any later document has a higher one."""
    body = {"size": 1, "_source": False, "sort": [{"_seq_no": "desc"}], "track_total_hits": False}
    shards = [only_shard(shard, index.shards) for shard in range(index.shards)]
    newest = [hit["sort"][0] for shard in shards for hit in search(engine, index.name, body, **shard)["hits"]["hits"]]
    return int(min(newest, default=-1))
