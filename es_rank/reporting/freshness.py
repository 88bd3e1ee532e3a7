"""Whether anything new gets in: churn, the age of page one, and how long new documents wait."""

from dataclasses import dataclass

from es_rank.catalogue.contents import Contents
from es_rank.reporting.exposure import SLOT_NUMBERS, TOP, Exposure
from es_rank.reporting.statistics import share_happened
from es_rank.stored.days import MS_PER_DAY
from es_rank.tables.database import Table, statement

WATCHED_QUERIES = 50


@dataclass(frozen=True)
class Newcomers:
    count: int
    still_waiting: int
    median_days: int | None  # None while most are still waiting
    reached_page_one: float
    shown_by_day: list[float]


def creation_days(contents: Contents) -> Table:
    """doc_id and created_day, for the documents that have a date."""
    return contents.documents.database.create(
        "creation_days",
        f"""SELECT doc_id, min(created) // {MS_PER_DAY} AS created_day FROM {contents.documents}
            WHERE created IS NOT NULL GROUP BY doc_id""",
    )


def churn_by_period(exposure: Exposure) -> dict[int, float]:
    found = exposure.rows.database.run(
        "reporting/churn", exposure=exposure.rows, slots=SLOT_NUMBERS, watched_queries=WATCHED_QUERIES, top=TOP
    )
    return dict(found.fetchall())


def median_age_by_period(exposure: Exposure, created: Table) -> dict[int, float]:
    found = exposure.rows.database.run("reporting/median_ages", exposure=exposure.rows, creation_days=created, top=TOP)
    return dict(found.fetchall())


def newcomers(exposure: Exposure, created: Table) -> Newcomers | None:
    """None if no document was created during the logs."""
    found = exposure.rows.database.arrays(
        statement(
            "reporting/newcomers",
            exposure=exposure.rows,
            creation_days=created,
            first_day=exposure.first_day,
            last_day=exposure.last_day,
            top=TOP,
        )
    )
    shown = found["shown"]
    if not len(shown):
        return None
    shown_by_day = share_happened(found["waited"], shown)
    return Newcomers(
        count=len(shown),
        still_waiting=int((~shown).sum()),
        median_days=next((days for days, share in enumerate(shown_by_day) if share >= 0.5), None),
        reached_page_one=float(found["reached_page_one"].mean()),
        shown_by_day=shown_by_day,
    )
