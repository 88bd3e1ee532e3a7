"""Find other names that rank the same documents. A document has room for the values of one ranking only."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from es_rank.catalogue.target import Target
from es_rank.dsl import Json
from es_rank.engine import scan
from es_rank.engine.client import path
from es_rank.engine.index import Index
from es_rank.engine.side import OWNER, SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.stored.names import PREFIX


def check_unshared(target: Target, *, trust_values: bool) -> None:
    """`trust_values` says that the values which the documents hold now may be overwritten."""
    if (shared := shared_documents(target)) is not None:
        for name, documents in shared.items():
            if _has_any(target, documents):
                raise RefusedError(
                    f"Nothing was written: '{target.name}' shares documents with '{name}', which has a ranking of "
                    f"its own, and each would overwrite the other's values. Uninstall one. Then update and search "
                    "one name that covers both, with each storefront's filter in the body and its name as `scope`."
                )
    elif not trust_values and _has_any(target, target.value_fields.exist()):
        raise RefusedError(
            f"Nothing was written: documents of '{target.name}' already hold es_rank's values, and this role cannot "
            f"see whether another name ranks them. Let it read the mappings of {PREFIX}*, or rerun with --force."
        )


def shared_documents(target: Target) -> dict[str, Json] | None:
    """For each other ranking of the same indices, a filter for its documents. None if we may not look."""
    try:
        sides = target.engine.call(
            "GET", path(f"{PREFIX}*", "_mapping"), expand_wildcards="open,hidden", filter_path="*.mappings._meta"
        )
    except EngineError as error:
        if error.status != 403:
            raise
        return None
    shared = {}
    for side, about in (sides or {}).items():
        meta = about["mappings"]["_meta"]
        name = meta.get("ranks", side.removeprefix(PREFIX))  # format 1 does not record it
        reached = [each for index in target.indices for each in _reached(index, name)]
        if meta.get("owner") == OWNER and name != target.name and reached and _has_ranking(target, name):
            shared[name] = {"bool": {"should": reached}}
    return shared


def _reached(index: Index, name: str) -> Iterator[Json]:
    """Filters for the documents of this index that a name, or a list of patterns, reaches."""
    whole = [{"term": {"_index": index.name}}]
    ways = {each: whole for each in (index.name, index.data_stream) if each}
    for alias, about in index.aliases.items():
        if "filter" in about:
            ways[alias] = [*whole, about["filter"]]
        elif "search_routing" in about:
            ways[alias] = [*whole, {"terms": {"_routing": about["search_routing"].split(",")}}]
        else:
            ways[alias] = whole
    for way, filters in ways.items():
        if any(fnmatchcase(way, pattern) for pattern in name.split(",")):
            yield {"bool": {"filter": filters}}


def _has_ranking(target: Target, name: str) -> bool:
    try:
        state = SideIndex(target.engine, name).state()
    except EngineError as error:
        if error.status != 403:
            raise
        return True
    return state.current is not None or state.unfinished


def _has_any(target: Target, documents: Json) -> bool:
    return scan.count(target.engine, target.name, documents) > 0
