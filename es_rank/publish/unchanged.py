"""Tell that an update has nothing to do, without reading the logs or the documents.

The index is compared by its totals, so that the application's usual edits do not count as a change. The rare edit that
leaves them all alone waits for new logs, or for the next day.
"""

import hashlib
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import orjson

from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine import scan
from es_rank.engine.index import describe
from es_rank.engine.side import Document
from es_rank.logs.sources import Logs, stamps_of
from es_rank.publish.installation import Installation
from es_rank.stored.days import When, day_number
from es_rank.stored.names import LAST_RUN_ID
from es_rank.stored.values import OBJECT

_MAX_CATEGORIES = 10_000


def inputs_of(logs: Logs, config: Config, now: When, installation: Installation) -> str | None:
    """A digest of all that an update depends on, but for the index. None if that cannot be known beforehand."""
    if (stamps := stamps_of(logs)) is None:
        return None
    controls = installation.controls() if config.lambda_max else {}
    return _digest([version("es-rank"), stamps, config.model_dump(mode="json"), day_number(now), not now, controls])


def last_result(inputs: str, installation: Installation) -> Json | None:
    """Of the last update, if this one would only repeat it."""
    state, found = installation.state, installation.side.get(LAST_RUN_ID)
    if not (found and state.current) or state.unfinished:
        return None
    last = found["_source"]
    if (last["inputs"], last["version"]) != (inputs, state.current.version):
        return None
    return dict(orjson.loads(last["result"])) if last["index"] == _index_totals(installation.target)[1] else None


def record(inputs: str, result: Any, valued: int, installation: Installation) -> None:
    """Unless fewer documents have values than should, as when the application is writing them all again."""
    target = installation.target
    found, totals = _index_totals(replace(target, indices=describe(target.engine, target.name)))
    if found >= valued:
        last = {"version": result.version, "inputs": inputs, "index": totals, "result": orjson.dumps(result).decode()}
        installation.side.write([Document(LAST_RUN_ID, last)])


def _index_totals(target: Target) -> tuple[int, str]:
    """How many documents have values, and a digest of all that is compared."""
    figures: Json = {
        "valued": {"value_count": {"field": f"{OBJECT}.lift"}},
        **{name: {"sum": {"field": f"{OBJECT}.{name}"}} for name in ("lift", "head", "settled")},
    }
    for number, field in enumerate(filter(None, [target.category_field, *target.interest_fields])):
        figures[f"values_{number}"] = {"terms": {"field": field, "size": _MAX_CATEGORIES, "order": {"_key": "asc"}}}
    if target.id_field:
        figures["ids"] = {"cardinality": {"field": target.id_field}}
    reply = scan.search(target.engine, target.name, {"size": 0, "track_total_hits": True, "aggs": figures})
    found, indices = reply["aggregations"], [(each.name, each.mappings, each.settings) for each in target.indices]
    found["lift"] = round(found["lift"]["value"], 4)
    return int(found["valued"]["value"]), _digest([found, reply["hits"]["total"], indices])


def _digest(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS, default=repr)).hexdigest()[:32]
