"""`demo`: a generated shop, its simulated clicks and the whole kit, on a real local OpenSearch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opensearchpy import helpers

from es_rank.commands.report import Report, report
from es_rank.commands.simulate import KIT, Simulation, compare
from es_rank.commands.update import UpdateResult, update
from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.connect import connect
from es_rank.local.node import Node, launched
from es_rank.log import log
from es_rank.logs.sources import File
from es_rank.serving.rankers import Ranker
from es_rank.simulation import shop
from es_rank.simulation.collection import Collection
from es_rank.simulation.world import Scenario, World
from es_rank.stored.days import date_of, day_number
from es_rank.tables.scratch import scratch_folder

INDEX = "shop"
SCENARIO = Scenario(days=21, searches_per_day=1500)
QUERIES = ("red shoes", "lamp")
_FIELDS = {"title": {"type": "text"}, "category": {"type": "keyword"}, "created": {"type": "date"}}


@dataclass(frozen=True)
class BeforeAndAfter:
    query: str
    before: list[Json]
    after: list[Json]
    was: list[int]  # each hit's place before


@dataclass(frozen=True)
class Demo:
    update: UpdateResult
    searches: list[BeforeAndAfter]
    simulation: Simulation
    report: Report
    output: str


def demo(output: File = "es-rank-report.html") -> Demo:
    """The node is removed at the end, however that comes."""
    log.info("Starting OpenSearch, and simulating %s days of a shop meanwhile", SCENARIO.days)
    with launched(Node.create()) as node, scratch_folder() as folder:
        collection = shop.collection()
        simulation = compare(collection, SCENARIO, {KIT: Config()}, seed=0, logs=folder)
        node.wait()
        client = connect(node.url)
        _load(client, collection)
        updated = update(client, INDEX, folder)
        searches = [_before_and_after(client, query) for query in QUERIES]
        return Demo(updated, searches, simulation, report(client, INDEX, folder, output), str(Path(output).resolve()))


def _load(client: Any, collection: Collection) -> None:
    first_day = day_number(None) - SCENARIO.days
    arrivals = World(collection, SCENARIO, seed=0).arrival.tolist()
    client.indices.create(index=INDEX, body={"mappings": {"properties": _FIELDS}})
    documents = (
        {
            "_index": INDEX,
            "_id": each.id,
            "title": each.text,
            "category": each.category,
            "created": date_of(first_day + (day or -1 - number % 90)),
        }
        for number, (each, day) in enumerate(zip(collection.products, arrivals, strict=True))
    )
    helpers.bulk(client, documents, refresh=True)


def _before_and_after(client: Any, query: str) -> BeforeAndAfter:
    body = {"query": {"match": {"title": query}}}
    before = client.search(index=INDEX, body=body | {"size": 3000})["hits"]["hits"]
    places = {hit["_id"]: place for place, hit in enumerate(before, 1)}
    after = Ranker(client, INDEX).search(body, query=query, session_id="demo").hits
    return BeforeAndAfter(query, before[: len(after)], after, [places[hit["_id"]] for hit in after])
