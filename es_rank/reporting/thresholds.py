"""The limits that make a report fail, for a scheduled job."""

from dataclasses import dataclass

from es_rank.errors import ConfigError
from es_rank.reporting.figures import Figures
from es_rank.reporting.verdict import Line


@dataclass(frozen=True)
class Thresholds:
    budget: float  # the share of clicks that promotion may cost
    min_coverage: float
    max_gini: float
    strict: bool  # whether any bad line of the verdict fails

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in (self.budget, self.min_coverage, self.max_gini)):
            raise ConfigError("budget, min_coverage and max_gini are shares from 0 to 1.")

    def crossed(self, figures: Figures, verdict: list[Line]) -> list[str]:
        whole, (_summary, *lines) = figures.whole, verdict
        failed = [line.text for line in lines if line.tone == "bad"] if self.strict else []
        if whole.coverage < self.min_coverage:
            failed.append(f"Coverage is {whole.coverage:.1%}, below {self.min_coverage:.1%}.")
        if whole.gini > self.max_gini:
            failed.append(f"The Gini of impressions is {whole.gini:.3f}, above {self.max_gini}.")
        return failed
