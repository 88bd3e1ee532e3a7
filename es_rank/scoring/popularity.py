"""The two transforms from a document's lift to its popularity in [0, 1], in Python and in Painless."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

from es_rank.config import Config
from es_rank.rendering import render
from es_rank.stored.model import Fit
from es_rank.stored.values import MAX_LIFT, NEUTRAL, ValueFields


@cache
def painless(transform: str, fields: ValueFields) -> str:
    source = render(
        "painless/popularity.j2", transform=transform, fields=fields.names("lift"), neutral=NEUTRAL, max_lift=MAX_LIFT
    )
    return " ".join(source.split())


@dataclass(frozen=True)
class Popularity:
    transform: str
    prior: float
    k_lift: float
    log_p99: float

    @classmethod
    def of(cls, fit: Fit, config: Config) -> Popularity:
        return cls(config.transform, fit.prior, (config.k or fit.k) / fit.prior, math.log1p(fit.p99))

    def __call__(self, lift: float) -> float:
        lift = max(0.0, min(MAX_LIFT, lift))
        if self.transform == "log":
            return min(1.0, math.log1p(lift * self.prior) / self.log_p99)
        return lift / (lift + self.k_lift)

    def lift_at(self, pop: float) -> float:
        """The inverse, for `pop` below 1."""
        if self.transform == "log":
            return math.expm1(pop * self.log_p99) / self.prior
        return self.k_lift * pop / (1 - pop)

    def params(self, w: float, scale: float = 1.0) -> dict[str, float]:
        return {"w": w, "k_lift": self.k_lift, "prior": self.prior, "log_p99": self.log_p99, "scale": scale}

    def function(self, w: float, scale: float, fields: ValueFields) -> dict[str, Any]:
        """`scale × (1 + w·pop)` as a function_score function."""
        if not w:
            return {"weight": scale}
        return {
            "script_score": {"script": {"source": painless(self.transform, fields), "params": self.params(w, scale)}}
        }
