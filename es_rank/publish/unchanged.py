"""Tell that an update would only repeat the last one, without reading the logs or most of the documents."""

import hashlib
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

import orjson

from es_rank.catalogue import edits
from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine import scan
from es_rank.engine.index import describe
from es_rank.engine.side import Document
from es_rank.logs.sources import Logs, stamps_of
from es_rank.publish import storage
from es_rank.publish.installation import Installation
from es_rank.stored.days import When, day_number
from es_rank.stored.names import LAST_RUN_ID
from es_rank.stored.values import OBJECT


class Start(NamedTuple):
    """What an update starts from."""

    logs: str  # a digest, as is the next
    settings: str  # with the day, and what people have dismissed
    writes: edits.Writes


def start_of(logs: Logs, config: Config, now: When, installation: Installation) -> Start | None:
    """None where a change could not be told."""
    if (stamps := stamps_of(logs)) is None or not installation.target.has_sequence_numbers:
        return None
    controls = installation.controls() if config.lambda_max else {}
    settings = [version("es-rank"), config.model_dump(mode="json"), day_number(now), not now, controls]
    return Start(_digest(stamps), _digest(settings), edits.last_writes(installation.target))


def last_result(start: Start, installation: Installation) -> Json | None:
    """Of the last update, if this one would only repeat it. An edit to a price or the like changes nothing."""
    target, state, found = installation.target, installation.state, installation.side.get(LAST_RUN_ID)
    if not (found and state.current) or state.unfinished:
        return None
    last = found["_source"]
    if last["logs"] != start.logs or not _agrees(last, start, state.current.version, _totals(target)[1]):
        return None
    if last["writes"] != start.writes:
        scanned = storage.earlier_scan(installation)
        if not (scanned and edits.are_as_scanned(target, last["writes"], scanned)):
            return None
    return dict(orjson.loads(last["result"]))


def record(start: Start, result: Any, valued: int, installation: Installation) -> None:
    """Unless fewer documents have values than should, as when the application is writing them all again."""
    target = installation.target
    found, totals = _totals(replace(target, indices=describe(target.engine, target.name)))
    earlier = installation.side.get(LAST_RUN_ID)
    is_rerun = earlier and not result.published and _agrees(earlier["_source"], start, result.version, totals)
    if found >= valued and not is_rerun:  # which writes nothing
        last = {"version": result.version, "totals": totals, "result": orjson.dumps(result).decode()}
        installation.side.write([Document(LAST_RUN_ID, last | start._asdict())])


def _agrees(last: Json, start: Start, model_version: str, totals: str) -> bool:
    return (last["settings"], last["version"], last["totals"]) == (start.settings, model_version, totals)


def _totals(target: Target) -> tuple[int, str]:
    """How many documents have values, and a digest that changes with those values, any delete, or the mapping."""
    sums = {name: {"stats": {"field": f"{OBJECT}.{name}"}} for name in ("lift", "head", "settled")}
    reply = scan.search(target.engine, target.name, {"size": 0, "track_total_hits": True, "aggs": sums})
    found = {name: (each["count"], round(each["sum"] or 0, 4)) for name, each in reply["aggregations"].items()}
    indices = [(each.name, each.mappings, each.settings, each.aliases) for each in target.indices]
    return int(found["lift"][0]), _digest([found, reply["hits"]["total"], indices])


def _digest(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS, default=repr)).hexdigest()[:32]
