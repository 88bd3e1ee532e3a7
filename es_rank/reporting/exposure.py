"""What the logs showed of the catalogue, period by period. Every figure is measured on it."""

from dataclasses import dataclass
from datetime import date

from es_rank.catalogue.catalogue import Catalogue
from es_rank.errors import ConfigError, LogError
from es_rank.signals.weigh import Weighed
from es_rank.stored.days import date_of
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Table

PERIOD_DAYS = {"day": 1, "week": 7}
DAILY_UP_TO = 45  # days of logs
WHOLE_LOG = -1  # periods are numbered from 0, and this stands for all of them together
TOP = 10  # the positions on page one
SLOT_NUMBERS = {name: number for number, name in enumerate(SLOTS)}


@dataclass(frozen=True)
class Exposure:
    rows: Table  # period, day, query, scope, doc_id, position, slot, impressions, clicks, viewer_bits, examinations
    by: str  # "day" or "week"
    first_day: int
    last_day: int

    def start_of(self, period: int) -> date:
        return date_of(self.first_day if period == WHOLE_LOG else self.first_day + period * PERIOD_DAYS[self.by])


def check_period(by: str | None) -> None:
    if by is not None and by not in PERIOD_DAYS:
        raise ConfigError(f"by is '{by}', and must be day or week.")


def check_shown(weighed: Weighed, catalogue: Catalogue, index: str) -> None:
    shown = f"SELECT sum(impressions) FROM {weighed.cells} SEMI JOIN {catalogue.products} USING (doc_id)"
    if not weighed.cells.database.value(shown):
        raise LogError(f"The logs hold no impression of a document in '{index}'. Log impressions, and check id_field.")


def exposure_of(weighed: Weighed, catalogue: Catalogue, by: str | None) -> Exposure:
    """With no `by`, short logs go by day and long ones by week."""
    database = weighed.cells.database
    first_day = database.value(f"SELECT coalesce(min(day), ?) FROM {weighed.cells}", weighed.day)
    by = by or ("day" if weighed.day - first_day < DAILY_UP_TO else "week")
    rows = database.derive(
        "reporting/exposure",
        cells=weighed.cells,
        products=catalogue.products,
        first_day=first_day,
        last_day=weighed.day,
        period_days=PERIOD_DAYS[by],
    )
    return Exposure(rows, by, first_day, weighed.day)
