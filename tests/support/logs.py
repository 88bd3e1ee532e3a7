"""Small simulated logs, and a way to see what the reader made of them."""

import csv
import json
from datetime import date, timedelta

from es_rank import Config
from es_rank.checking.findings import in_logs
from es_rank.logs import sources
from es_rank.tables.database import scratch_database

DAY = date(2026, 3, 20)


def count(doc_id, impressions, clicks, *, position=1, query="shoes", age=0):
    return {
        "date": str(DAY - timedelta(age)),
        "query": query,
        "doc_id": doc_id,
        "position": position,
        "impressions": impressions,
        "clicks": clicks,
    }


def event(search, doc_id, action="impression", *, position=1, user=None, query="shoes", time="2026-03-20T10:00:00Z"):
    return {
        "timestamp": time,
        "search_id": search,
        "query": query,
        "doc_id": doc_id,
        "position": position,
        "action": action,
        "user_id": f"user-{search}" if user is None else user,
    }


def searches(number=40, day="2026-03-20"):
    """Three hits a search, with ids that look like numbers, and a click in most."""
    rows = []
    for n in range(number):
        about = {"query": ("red shoes", "boots, tall")[n % 2], "time": f"{day}T{n % 24:02}:{n % 60:02}:05Z"}
        for position, doc_id in enumerate(("007", "7", "1e3"), 1):
            rows.append(event(f"{day}-{n}", doc_id, position=position, **about))
            if n % 4 == position:
                rows.append(event(f"{day}-{n}", doc_id, "click", position=position, **about))
    return rows


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def counted(*paths, **settings):
    """Sorted rows of (date, query, doc_id, position, impressions, clicks, carts, purchases)."""
    with scratch_database() as database:
        daily = sources.count(database, paths, Config(**settings)).daily
        return database.rows(
            f"""SELECT (DATE '1970-01-01' + day)::VARCHAR, query, doc_id, position, sum(impressions), sum(clicks),
                      sum(carts * searched::INT), sum(purchases * searched::INT) FROM {daily}
               GROUP BY ALL ORDER BY ALL"""
        )


def daily(columns, /, *paths, **settings):
    """These columns and aggregates of the daily counts, in sorted rows."""
    with scratch_database() as database:
        counts = sources.count(database, paths, Config(**settings))
        return database.rows(f"SELECT {columns} FROM {counts.daily} GROUP BY ALL ORDER BY ALL")


def log_notes(*paths):
    with scratch_database() as database:
        return [finding.problem for finding in in_logs(sources.count(database, paths, Config()))]


def everything(*paths, **settings):
    """All that the daily counts say, however their rows are split."""
    return daily(
        """day, query, scope, doc_id, position, version, slot, swapped, searched, sum(impressions),
           sum(engaged_impressions), sum(clicks), sum(carts), sum(purchases), round(sum(impressions / propensity), 3),
           bit_or(viewer_bits), bit_or(clicker_bits), bit_or(buyer_bits)""",
        *paths,
        **settings,
    )
