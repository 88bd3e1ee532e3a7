"""The generated shop in a real engine, for the demo."""

from dataclasses import dataclass
from typing import Any

from opensearchpy import helpers

from es_rank.dsl import Json
from es_rank.serving.rankers import Ranker
from es_rank.simulation.collection import Collection
from es_rank.simulation.scenario import Scenario
from es_rank.simulation.shop import PRODUCTS
from es_rank.simulation.world import World
from es_rank.stored.days import date_of, day_number

OLDEST_DAYS = 90  # the first day's products were created over this many days before it
_FIELDS = {"title": {"type": "text"}, "category": {"type": "keyword"}, "created": {"type": "date"}}


@dataclass(frozen=True)
class BeforeAndAfter:
    query: str
    before: list[Json]
    after: list[Json]
    was: list[int]  # each hit's place before


def create_index(client: Any, index: str, collection: Collection, scenario: Scenario, seed: int) -> None:
    """Each product is dated by its arrival in the simulation that ended yesterday, with this scenario and seed."""
    first_day = day_number(None) - scenario.days
    arrivals = World(collection, scenario, seed).arrival.tolist()

    def created(number: int) -> int:
        is_late = arrivals[number] > 0
        return first_day + int(arrivals[number]) if is_late else first_day - 1 - number % OLDEST_DAYS

    documents = (
        {"_id": each.id, "title": each.text, "category": each.category, "created": date_of(created(number))}
        for number, each in enumerate(collection.products)
    )
    client.indices.create(index=index, body={"mappings": {"properties": _FIELDS}})
    helpers.bulk(client, documents, index=index, refresh=True)


def before_and_after(client: Any, index: str, query: str) -> BeforeAndAfter:
    """The engine's own first page, and es_rank's."""
    body = {"query": {"match": {"title": query}}}
    before = client.search(index=index, body=body | {"size": PRODUCTS})["hits"]["hits"]
    places = {hit["_id"]: place for place, hit in enumerate(before, 1)}
    after = Ranker(client, index).search(body, query=query, session_id="demo").hits
    return BeforeAndAfter(query, before[: len(after)], after, [places[hit["_id"]] for hit in after])
