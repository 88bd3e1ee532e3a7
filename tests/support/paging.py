"""Page through a ranker's results as apps do, and check the promises that hold for every body."""

import itertools

from tests.support.shop import ids


def by_offset(ranker, body, sizes=(24,), limit=10_000, **visit):
    hits, sizes = [], itertools.cycle(sizes)
    while True:
        size = next(sizes)
        page = ranker.search(body | {"from": len(hits), "size": size}, **visit)
        assert page.ranked, page.reason
        hits += page.hits
        if len(page.hits) < size or len(hits) >= limit:
            return hits


def by_cursor(ranker, body, sizes=(24,), *, with_offset, **visit):
    hits, sizes = [], itertools.cycle(sizes)
    while True:
        size = next(sizes)
        cursor = {"search_after": hits[-1]["sort"]} if hits else {}
        page = ranker.search(body | cursor | {"size": size}, offset=len(hits) if with_offset else None, **visit)
        assert page.ranked, page.reason
        if not page.hits:
            return hits
        hits += page.hits
        assert len(set(ids(hits))) == len(hits)


def slots(hits):
    return {hit["_es_rank"]["slot"] for hit in hits}
