"""What a page is made from. Nothing here does I/O: a step yields named search bodies, and receives their replies."""

from collections.abc import Generator
from typing import NamedTuple, Protocol

from es_rank.dsl import Json, without
from es_rank.page.hit import Hit
from es_rank.page.hit_reader import HitReader
from es_rank.page.request import Request

MAIN, AGGREGATIONS = "main", "aggregations"
ONCE = ("suggest", "ext", "stats")  # of a body, which only one of a page's searches may carry
OF_A_WHOLE_HIT = ("_source", "highlight", "fields", "script_fields")
PAGING = ("from", "size", "search_after")

Searches = dict[str, Json]
type Step[T] = Generator[Searches, Searches, T]


class Found(NamedTuple):
    response: Json
    hits: list[Hit]


class Source(Protocol):
    reader: HitReader
    reach: int  # the places within which hits are promoted

    def top(self, end: int) -> Step[list[Hit]]:
        """The first hits, in the engine's order: `end` of them, unless there are no more or it `is_cut`."""

    def page(self, start: int, size: int) -> Step[Found]:
        """Composed from the last `top`."""

    def is_cut(self) -> bool:
        """Whether hits may follow the last `top` that it could not ask for."""

    def past_reach(self, paging: Json) -> Step[Found]:
        """A page that starts after the promoted places. `paging` has the keys of PAGING."""


def aggregations_apart(request: Request) -> Searches:
    """On their own, they see the user's scores, and the other searches can still skip matches."""
    if "aggs" not in request.body and "aggregations" not in request.body:
        return {}
    return {AGGREGATIONS: without(request.body, *PAGING, "collapse", "sort", *ONCE) | {"size": 0}}


def merged(replies: Searches, main: str = MAIN) -> Json:
    """One response for the page, whose hits are still to be replaced."""
    response = without(replies[main], "status")
    response["took"] = max(reply["took"] for reply in replies.values())
    if aggregations := replies.get(AGGREGATIONS, {}).get("aggregations"):
        response["aggregations"] = aggregations
    return response


def with_best_score(response: Json, hits: list[Hit]) -> Json:
    if hits and response["hits"].get("max_score") is not None:
        response["hits"]["max_score"] = max(hit.score for hit in hits)
    return response
