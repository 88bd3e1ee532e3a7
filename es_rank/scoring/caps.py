"""The most that each signal can do."""

import math
from dataclasses import dataclass

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.scoring.own_boosts import OwnBoost, own_boosts


@dataclass(frozen=True)
class Caps:
    """Each figure is how many times more relevant a document can be, and still be overtaken."""

    signals: dict[str, float]
    together: float
    personal: float  # applied last, to scores; 1 when it is off
    outweighed: list[OwnBoost]  # those of the body's own boosts that `together` can overcome


def caps(config: Config | None = None, body: Json | None = None) -> Caps:
    config = config or Config()
    signals = {"popularity": 1 + config.w, "query": 1 + config.w_query}
    signals |= {name: 1 + signal.w for name, signal in config.business.items()}
    # Full affinity makes up for λ/(1 − λ) of the best score, and only within the band.
    band, reach = config.personal_band, config.lambda_max / max(1 - config.lambda_max, 1e-9)
    together = math.prod(signals.values())
    outweighed = [each for each in own_boosts(body) if each.times is None or each.times < together]
    return Caps(signals, together, min(1.0, band + reach) / band, outweighed if together > 1 else [])
