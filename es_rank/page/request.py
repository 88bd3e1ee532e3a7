"""A user's search, read once: what it asks for, and how much of the kit it allows."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from es_rank.errors import BodyError
from es_rank.model import Model
from es_rank.scoring import body as bodies
from es_rank.scoring.boost import Json

_VECTOR_QUERIES = {"knn", "neural", "semantic"}
# The clients take these as keywords too.
_IN_BODY = {
    "aggregations", "aggs", "collapse", "docvalue_fields", "explain", "ext", "fields", "from", "from_", "highlight",
    "indices_boost", "knn", "min_score", "pit", "post_filter", "profile", "rank", "rescore", "retriever",
    "runtime_mappings", "script_fields", "search_after", "seq_no_primary_term", "size", "slice", "sort",
    "stored_fields", "suggest", "terminate_after", "track_scores", "track_total_hits", "version",
}  # fmt: skip
_BY_SCORE_ALONE: tuple[list[Any], ...] = ([], ["_score"], [{"_score": "desc"}], [{"_score": {"order": "desc"}}])


class Mode(Enum):
    BOOSTED = auto()  # multipliers only
    NEARBY = auto()  # promotes from the hits just below the page
    FULL = auto()


@dataclass(frozen=True)
class Request:
    body: Json
    params: Json
    start: int
    size: int

    @classmethod
    def of(cls, given: Any, params: Mapping[str, Any]) -> "Request":
        body = bodies.as_dict(given)
        # A Search keeps routing and the like outside its body.
        params = {**getattr(given, "_params", {}), **params}
        params |= params.pop("params", None) or {}
        params.pop("filter_path", None)  # it could strip what a page is composed from
        params = {name: value for name, value in params.items() if value is not None}
        for name in _IN_BODY.intersection(params):
            value = params.pop(name)
            if isinstance(value, str) and name.endswith("_fields"):
                value = value.split(",")
            body[name.rstrip("_")] = _sort_in_url(value) if name == "sort" else value
        try:
            start, size = int(body.get("from", 0)), int(body.get("size", 10))
        except (TypeError, ValueError):
            start, size = 0, 0  # for the engine to reject
        return cls(body, params, start, size)

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def is_ranked(self) -> bool:
        return self.size > 0 and self.start >= 0 and bodies.ordered_by_score(self.body)

    def check(self) -> None:
        if self.is_ranked:
            bodies.check_boostable(self.body)
            if "q" in self.params:
                raise BodyError("The `q` parameter would replace the boosted query. Put it in the body.")

    def is_indivisible(self, model: Model) -> bool:
        """Whether asking in parts, or for more hits, would change what matches."""
        return (
            not {"knn", "slice", "terminate_after", "search_pipeline"}.isdisjoint(self.body)
            or not {"scroll", "search_pipeline"}.isdisjoint(self.params)
            or not _VECTOR_QUERIES.isdisjoint(bodies.clauses(self.body.get("query")))
            or model.has_search_pipeline
        )

    def mode(self, model: Model) -> Mode:
        body = self.body
        # The next page may start from this one's last sort values, so that must be the engine's own last hit.
        has_cursor = "search_after" in body or bodies.listed(body.get("sort")) not in _BY_SCORE_ALONE
        if has_cursor or self.end > model.max_window or self.is_indivisible(model):
            return Mode.BOOSTED
        # A second search, under another filter, would group, rescore or explain differently.
        if bodies.has_pins(body) or any(body.get(key) for key in ("collapse", "rescore", "explain", "profile")):
            return Mode.NEARBY
        return Mode.FULL


def _sort_in_url(value: Any) -> list[Any]:
    items = value.split(",") if isinstance(value, str) else bodies.listed(value)
    return [dict([item.rsplit(":", 1)]) if isinstance(item, str) and ":" in item else item for item in items]
