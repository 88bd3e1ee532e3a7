"""What `report` returns, and what its page shows."""

from dataclasses import dataclass

from es_rank.reporting.figures import Figures
from es_rank.reporting.verdict import Line
from es_rank.scoring.caps import Caps
from es_rank.signals.examination import Examination


@dataclass(frozen=True)
class Report(Figures):
    index: str
    scope: str | None  # the one that was asked for
    documents: int
    last_day: str
    coverage: float
    gini: float
    verdict: list[Line]
    failed: list[str]  # the thresholds that were crossed
    budget: float
    created_field: str | None
    examination: Examination
    k: float
    caps: Caps
    notes: list[str]
