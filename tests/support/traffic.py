"""Simulated searches, a row for each impression."""

import random


def visits(name, number, appeal, *, query="shoes", scope=None, days=(20,)):
    """`appeal` is each document's chance of a click once examined, in page order. Examination is 1 / position."""
    rng = random.Random(f"{name} {query} {scope}")
    return [
        {
            "timestamp": f"2026-03-{day}T10:00:00Z",
            "search_id": f"{name} {query} {scope} {day} {n}",
            "user_id": f"{name} {query} {scope} {day} {n}",
            "query": query,
            "scope": scope,
            "doc_id": doc_id,
            "position": position,
            "clicked": int(rng.random() < chance / position),
        }
        for day in days
        for n in range(number)
        for position, (doc_id, chance) in enumerate(appeal.items(), 1)
    ]


def crawl(number, ids, **about):
    """A new id for each load, and never a click."""
    return visits("crawler", number, dict.fromkeys(ids, 0), **about)


def scoped(rows, scope):
    return [row | {"scope": scope} for row in rows]
