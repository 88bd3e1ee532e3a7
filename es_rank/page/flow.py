"""From a request to its page: choose a source of hits, and find the page's place in it."""

import math

from es_rank.dsl import Json
from es_rank.page import cursor
from es_rank.page.hiding import suggestions
from es_rank.page.hit import Hit
from es_rank.page.request import Request
from es_rank.page.source import PAGING, Found, Source, Step


def page_flow(request: Request, source: Source) -> Step[Found]:
    found = yield from _placed(request, source)
    if not all(math.isfinite(hit.score) for hit in found.hits):
        raise OverflowError("the scores are too large to multiply")
    reader, hits = source.reader, found.response["hits"]
    for suggestion in suggestions(found.response):
        reader.tidy(suggestion)
    hits["hits"] = [reader.finished(hit) for hit in found.hits]
    if hits.get("max_score"):
        hits["max_score"] = reader.shown(float(hits["max_score"]))
    return found


def _placed(request: Request, source: Source) -> Step[Found]:
    has_cursor, size = "search_after" in request.body, request.size
    # The caller's count only says how deep to look for a cursor, which has the last word.
    start = request.hits_before if has_cursor else request.start
    start = source.reach - 1 if start is None else start
    while 0 <= start < source.reach:
        top = yield from source.top(start + size)
        passed = cursor.places_passed(request.body, top) if has_cursor else start
        is_too_shallow = len(top) >= start + size and len(top) < passed + size
        if is_too_shallow or passed >= source.reach:
            start = passed if passed < len(top) else max(passed, source.reach - 1)
            continue
        found = yield from source.page(passed, size)
        if found.hits:
            cursor.hand_on(top[min(passed + len(found.hits), len(top)) - 1], found.hits[-1])
        if passed + size > len(top) and source.is_cut():
            paging = _paging(request) if passed >= len(top) else _paging_after(top, request, passed + size - len(top))
            found.hits.extend((yield from source.past_reach(paging)).hits)
        return found
    return (yield from source.past_reach(_paging(request)))


def _paging(request: Request) -> Json:
    return {name: value for name, value in request.body.items() if name in PAGING}


def _paging_after(top: list[Hit], request: Request, size: int) -> Json:
    return {"size": size} | (
        {"search_after": top[-1].raw["sort"]} if "search_after" in request.body else {"from": len(top)}
    )
