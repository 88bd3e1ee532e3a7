"""The shop's own pins and burials. They sit around the ranking: pinned hits, then every other match, then buried hits.

So they hold whether or not the rest is ranked. A cursor cannot say how far into either end a page has come, so there it
is a pair of our own.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from es_rank.dsl import Json, filter_for, first, listed, without
from es_rank.errors import BodyError
from es_rank.page import fused
from es_rank.page.hit import Hit
from es_rank.page.request import Request
from es_rank.page.result import Answer
from es_rank.page.source import ONCE, PAGING

MAX_IDS = 200
MOST_PLACED = 1000  # documents, of which several may share an id
PINNED, BURIED = "pinned", "buried"
_CURSORS = {PINNED: "es_rank:pinned", BURIED: "es_rank:buried"}


class Merchandising(NamedTuple):
    """Logged ids."""

    pins: list[str]
    burials: list[str]

    @classmethod
    def of(cls, pin: Any, bury: Any) -> Merchandising:
        pins, burials = _ids("pin", pin), _ids("bury", bury)
        if both := set(pins).intersection(burials):
            raise BodyError(f"{min(both)!r} is in both `pin` and `bury`. Take it out of one.")
        return cls(pins, burials)

    @property
    def ids(self) -> list[str]:
        return self.pins + self.burials

    def applies_to(self, request: Request) -> bool:
        has_page = request.size > 0 and request.start >= 0 and not request.is_export
        return has_page and bool(self.ids or _has_our_cursor(request))


class Placed(NamedTuple):
    """The named documents that the user's search matches."""

    pinned: list[Hit]
    buried: list[Hit]
    filter: Json  # for them, or for their families
    total: int  # of the matches that pass it


NOTHING_PLACED = Placed([], [], {"match_none": {}}, 0)


class Place(NamedTuple):
    """Where a page starts."""

    pinned: int  # how many of those have been shown
    buried: int | None = None  # the same, once every other match has been

    @classmethod
    def of(cls, request: Request, pins: int) -> Place:
        match request.body.get("search_after"):
            case None:
                return cls(min(request.start, pins))
            case [str(kind), shown] if kind in _CURSORS.values():
                return cls(min(int(shown), pins)) if kind == _CURSORS[PINNED] else cls(pins, int(shown))
            case _:
                return cls(pins)


def only(request: Request, named: Json, max_window: int) -> Request:
    """The user's search, for these documents alone. Only a post filter leaves every kind of query as it is."""
    body = without(request.body, *PAGING, *ONCE, "aggs", "aggregations")
    if "_none_" in listed(body.get("stored_fields")):  # it would drop the ids
        body = without(body, "stored_fields") | {"_source": False}
    size = min(MOST_PLACED, max_window, fused.most_hits(body))
    post_filter = {"bool": {"filter": [*listed(body.get("post_filter")), named]}}
    body |= {"post_filter": post_filter, "size": size, "track_total_hits": True}
    return Request(fused.with_own_candidates(body, request, size), request.params, 0, size)


def placed(answer: Answer, wanted: Merchandising, field: str | None, family_of: dict[str, Any]) -> Placed:
    """From the answer to `only`, in the order named. A pin outweighs the burial of another of its family."""
    by_name: dict[Hashable, list[Hit]] = {}
    for hit in answer.hits:
        family = first(hit.raw.get("fields", {}), field, None)
        for name in [("id", key) for key in hit.keys] if family is None else [("family", family)]:
            by_name.setdefault(name, []).append(hit)

    def named_by(ids: list[str]) -> list[Hit]:
        names = (("family", family_of[key]) if key in family_of else ("id", key) for key in ids)
        return list(dict.fromkeys(hit for name in names for hit in by_name.get(name, ())))

    pinned = named_by(wanted.pins)
    buried = [hit for hit in named_by(wanted.burials) if hit not in pinned]
    if not (hits := pinned + buried):
        return NOTHING_PLACED
    # Only what is placed is kept from the rest, so nothing can go missing.
    if not field:
        return Placed(pinned, buried, filter_for([hit.raw for hit in hits]), len(hits))
    families = [family for hit in hits for family in hit.raw.get("fields", {}).get(field, ()) if family is not None]
    total = answer.response["hits"]["total"]
    by_family = {"bool": {"should": [filter_for([hit.raw for hit in hits]), {"terms": {field: families}}]}}
    return Placed(pinned, buried, by_family, total["value"] if isinstance(total, dict) else total)


def others(request: Request, found: Placed, start: int, size: int) -> Request:
    """The user's search without the placed documents. `start` is 0 for a cursor of the engine's."""
    body, pins = request.body, len(found.pinned)
    post_filter = {"bool": {"filter": listed(body.get("post_filter")), "must_not": found.filter}}
    is_ours = _has_our_cursor(request)
    body = without(body, "from", *(["search_after"] if is_ours else [])) | {"post_filter": post_filter, "size": size}
    offset = None if is_ours or request.offset is None else max(request.offset - pins, 0)
    return replace(request, body=body | ({"from": start} if start else {}), start=start, size=size, offset=offset)


def marked(hits: list[Hit], slot: str, shown: int) -> list[Hit]:
    """A run of one end's hits, after `shown` of them."""
    for hit in hits:
        hit.slot = slot
    if hits and "sort" in hits[-1].raw:
        hits[-1].cursor = [_CURSORS[slot], shown + len(hits)]
    return hits


def _has_our_cursor(request: Request) -> bool:
    return any(each in _CURSORS.values() for each in listed(request.body.get("search_after"))[:1])


def _ids(name: str, given: Any) -> list[str]:
    ids = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else listed(given)
    if not all(isinstance(each, str | int) for each in ids):
        raise BodyError(f"`{name}` is {given!r:.80}. Give a list of the ids that your logs use.")
    if len(ids) > MAX_IDS:
        raise BodyError(f"`{name}` has {len(ids):,} ids. Give at most {MAX_IDS}, and filter by a field for more.")
    return list(dict.fromkeys(map(str, ids)))
