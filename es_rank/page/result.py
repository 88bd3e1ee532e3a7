"""The page that a caller gets, with its impressions."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from es_rank.page.hit import Hit, first
from es_rank.page.request import Request
from es_rank.scoring.boost import Json


class Visit(NamedTuple):
    """Who is searching, and for what."""

    query: str | None
    session_id: str | None
    user_id: str | None


@dataclass(frozen=True)
class Page:
    response: Json
    impressions: list[Json]
    id_field: str | None = None

    @property
    def hits(self) -> list[Json]:
        hits: list[Json] = self.response.get("hits", {}).get("hits", [])
        return hits

    def ubi_events(self, application: str = "es_rank") -> list[Json]:
        """The impressions as User Behavior Insights events. Log a click by changing `action_name`."""
        return [
            {
                "action_name": each["action"],
                "application": application,
                "timestamp": each["timestamp"],
                "query_id": each["search_id"],
                "user_query": each["query"],
                "user_id": each["user_id"],
                "session_id": each["session_id"],
                "event_attributes": {
                    "object": {"object_id": each["doc_id"], "object_id_field": self.id_field or "_id"},
                    "position": {"ordinal": each["position"]},
                    "es_rank": {name: each[name] for name in ("slot", "propensity", "relevance", "model_version")},
                },
            }
            for each in self.impressions
        ]


def unranked(response: Json, id_field: str | None, *, drop_id: bool) -> list[Hit]:
    """The hits of a search that the kit left alone."""
    hits = []
    for raw in response.get("hits", {}).get("hits", ()):  # with `ignore`, the reply may be an error
        key = first(raw.get("fields", {}), id_field, raw.get("_id"))
        if drop_id and "fields" in raw:
            raw["fields"].pop(id_field, None)
            if not raw["fields"]:
                del raw["fields"]
        hits.append(Hit(key, "" if key is None else str(key), raw.get("_score"), raw.get("_score"), raw=raw))
    return hits


def page_of(
    response: Json, hits: list[Hit], request: Request, visit: Visit, version: str | None, id_field: str | None
) -> Page:
    shared = {
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "search_id": uuid.uuid4().hex,
        "action": "impression",
        "model_version": version,
        **visit._asdict(),
    }
    is_placed = "search_after" not in request.body  # a cursor does not say how deep it is
    impressions = []
    for position, hit in enumerate(hits, request.start + 1):
        hit.raw["_es_rank"] = {
            "relevance": hit.relevance,
            "multiplier": hit.multiplier,
            "slot": hit.slot,
            "signals": hit.parts,
        }
        if hit.moved_by:
            hit.raw["_es_rank"]["interest"] = hit.moved_by
        impressions.append(
            {
                **shared,
                "doc_id": hit.key,
                "position": position if is_placed else None,
                "slot": hit.slot,
                "propensity": hit.propensity,
                "relevance": hit.relevance,
                "swapped": hit.swapped,
            }
        )
    return Page(response, impressions, id_field)
