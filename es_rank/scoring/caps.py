"""The most that each signal can do."""

import math
from dataclasses import dataclass

from es_rank.config import Config


@dataclass(frozen=True)
class Caps:
    """Each figure is how many times more relevant a document can be, and still be overtaken."""

    signals: dict[str, float]
    together: float
    personal: float  # applied last, to scores; 1 when it is off


def caps(config: Config | None = None) -> Caps:
    config = config or Config()
    signals = {"popularity": 1 + config.w, "query": 1 + config.w_query}
    signals |= {name: 1 + signal.w for name, signal in config.business.items()}
    # Full affinity makes up for λ/(1 − λ) of the best score, and only within the band.
    band, reach = config.personal_band, config.lambda_max / max(1 - config.lambda_max, 1e-9)
    return Caps(signals, math.prod(signals.values()), min(1.0, band + reach) / band)
