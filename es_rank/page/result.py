"""The page that a caller gets, with its impressions."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import NamedTuple

from es_rank.dsl import Json, listed
from es_rank.page import ubi
from es_rank.page.filter_path import filtered
from es_rank.page.hiding import hide_values
from es_rank.page.hit import Hit
from es_rank.page.request import Request
from es_rank.scoring.body import keys_before_score
from es_rank.scoring.learned import LearnedMatch
from es_rank.scoring.marked import is_learned
from es_rank.stored.model import Model

# A `search` event has these too, so that all events fit one table.
_OF_A_HIT = ("doc_id", "position", "slot", "propensity", "relevance", "swapped")
# A sort such as [in_stock, _score] leaves the order to the score, within so many groups on a page.
MAX_SORT_GROUPS = 2


class Reason(StrEnum):
    """Why a page was not ranked. docs/searching.md explains each."""

    DISABLED = auto()
    NOT_BY_SCORE = auto()
    UNSUPPORTED_BODY = auto()
    NO_MODEL = auto()
    MODEL_UNREADABLE = auto()
    OVERLOADED = auto()
    TIMED_OUT = auto()
    FAILED = auto()
    UNRANKED_CURSOR = auto()


class Visit(NamedTuple):
    """Who is searching, and for what."""

    query: str | None
    session_id: str | None
    user_id: str | None
    scope: str | None = None


class Answer(NamedTuple):
    """The engine's reply with the page's hits in it, and the model that ranked them or why none did."""

    response: Json
    hits: list[Hit]
    ranking: Model | Reason
    learned: Sequence[LearnedMatch] = ()


@dataclass(frozen=True)
class Page:
    response: Json
    impressions: list[Json]
    id_field: str | None = None
    reason: Reason | None = None
    _empty_search: Json | None = None

    @property
    def events(self) -> list[Json]:
        """What to log: the impressions, or one `search` event if nothing was found."""
        return [self._empty_search] if self._empty_search else self.impressions

    @property
    def ranked(self) -> bool:
        """False if this is the engine's own page. `reason` then says why."""
        return self.reason is None

    @property
    def hits(self) -> list[Json]:
        hits: list[Json] = self.response.get("hits", {}).get("hits", [])
        return hits

    def ubi_events(self, application: str = "es_rank") -> list[Json]:
        """`events` as User Behavior Insights events. Log a click by changing `action_name`."""
        return [ubi.event(each, application, self.id_field) for each in self.events]


def unranked_hits(response: Json, id_field: str | None) -> list[Hit]:
    hits = []
    for raw in response.get("hits", {}).get("hits", ()):  # with `ignore`, the reply may be an error
        keys = list(map(str, raw.get("fields", {}).get(id_field) or listed(raw.get("_id"))))
        hits.append(Hit(object(), keys[0] if keys else "", raw.get("_score"), raw.get("_score"), keys=keys, raw=raw))
    return hits


def page_of(answer: Answer, request: Request, visit: Visit, id_field: str | None, *, is_elasticsearch: bool) -> Page:
    response, hits, ranking, learned = answer
    # Under the UBI plugin's own id, its record and these impressions are one search.
    recorded = ubi.parameters(response) or ubi.parameters(request.body) or {}
    shared = {
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "search_id": recorded.get("query_id") or uuid.uuid4().hex,
        "action": "impression",
        "model_version": ranking.version if isinstance(ranking, Model) else None,
        **visit._asdict(),
    }
    start, is_sorted = request.hits_before, _follows_a_field(request.body, hits)
    sources, impressions = {match.key: match.source for match in learned}, []
    for place, hit in enumerate(hits, 1):
        about = {"relevance": hit.relevance, "multiplier": hit.multiplier, "slot": hit.slot, "signals": hit.parts}
        is_placed = hit.slot in ("pinned", "buried")
        if is_sorted and not is_placed:
            about["slot"] = "sorted"
        if learned and is_learned(hit.raw) and not is_placed:
            about |= {"slot": "learned", "learned_from": sources.get(hit.key)}
        if hit.moved_by:
            about["interest"] = hit.moved_by
        hit.raw["_es_rank"] = about
        impressions.append(
            {
                **shared,
                "doc_id": hit.key,
                "position": None if start is None else start + place,
                "slot": "sorted" if is_sorted and not is_placed else about["slot"],
                "propensity": hit.propensity,
                "relevance": hit.relevance,
                "swapped": hit.swapped,
            }
        )
    # A later page is empty only because the results ran out.
    found_nothing = not hits and start == 0 and request.size > 0 and "hits" in response
    empty_search = shared | {"action": "search"} | dict.fromkeys(_OF_A_HIT) if found_nothing else None
    hide_values(response, request)
    if request.filter_path:
        response = filtered(response, request.filter_path, keep_empty=is_elasticsearch)
    return Page(response, impressions, id_field, ranking if isinstance(ranking, Reason) else None, empty_search)


def sort_group(hit: Hit, body: Json) -> str:
    """Its values for the fields that the body sorts by before the score. No multiplier moves it out of that group."""
    return str(hit.raw.get("sort", [])[: keys_before_score(body) or 0])


def _follows_a_field(body: Json, hits: list[Hit]) -> bool:
    if not (leading := keys_before_score(body)):
        return leading is None
    return len({sort_group(hit, body) for hit in hits}) > MAX_SORT_GROUPS
