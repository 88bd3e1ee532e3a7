"""Run es_rank and the baselines through the same world, and set their results side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.offline.ranking import Learned
from es_rank.progress import bar
from es_rank.signals.bands import BANDS, band_of
from es_rank.simulation import loop
from es_rank.simulation.baselines import BASELINES, Baseline
from es_rank.simulation.collection import Collection
from es_rank.simulation.kit import Kit
from es_rank.simulation.policy import Policy
from es_rank.simulation.scenario import Scenario
from es_rank.simulation.scorecard import Run
from es_rank.simulation.world import true_examination
from es_rank.stored.days import day_number
from es_rank.stored.queries import NO_EVIDENCE
from es_rank.tables.database import scratch_database
from es_rank.tables.scratch import scratch_folder

KIT, IMPERSONAL, UNGATED = "es_rank", "es_rank, not personalised", "es_rank, constant λ"


class Variant(NamedTuple):
    """One way to run es_rank."""

    name: str
    config: Config
    gated: bool = True


@dataclass(frozen=True)
class Standing:
    """One ranking's results, as `Run` defines them."""

    name: str
    ndcg: float
    clicks: float
    coverage: float
    newcomers: float | None
    ndcg_by_entropy: dict[str, float]
    daily_ndcg: list[float]


@dataclass(frozen=True)
class Simulation:
    scenario: Scenario
    products: int
    queries: int
    standings: list[Standing]


def variants_of(config: Config) -> list[Variant]:
    """The settings as given. If they personalise, two more show what that earns, and what its gate does."""
    if not config.lambda_max:
        return [Variant(KIT, config)]
    return [
        Variant(KIT, config),
        Variant(IMPERSONAL, config.replace(lambda_max=0)),
        Variant(UNGATED, config, gated=False),
    ]


def compare(
    collection: Collection, scenario: Scenario, config: Config, seed: int, *, logs: Path | None = None
) -> Simulation:
    """`logs` is a folder to keep es_rank's logs in. Queries are banded by the entropy that es_rank measured."""
    variants, yesterday = variants_of(config), day_number(None) - 1
    runs: dict[str, Run] = {}
    with bar("Simulating", scenario.days * (len(variants) + len(BASELINES)), "days") as progress:

        def run(policy: Policy, folder: Path) -> Run:
            folder.mkdir(parents=True, exist_ok=True)
            return loop.run(collection, scenario, policy, seed, folder, yesterday, on_day=progress.update)

        for variant in variants:
            with scratch_database() as database:
                kit = Kit(collection, variant.config, database, gated=variant.gated)
                runs[variant.name] = run(kit, logs if logs and variant.name == KIT else database.folder)
            if variant.name == KIT:
                bands = _bands(list(collection.matches), kit.learned)
        with scratch_folder() as folder:
            examination = true_examination(scenario)
            for name, formula in BASELINES.items():
                runs[name] = run(Baseline(collection, formula, examination), folder)

    standings = [_standing(name, each, bands) for name, each in runs.items()]
    return Simulation(scenario, len(collection.products), len(collection.matches), standings)


def _bands(queries: Sequence[str], learned: Learned | None) -> np.ndarray:
    evidence = learned.evidence if learned else {}
    return np.array([band_of(evidence.get((query, None), NO_EVIDENCE).ambiguity) for query in queries])


def _standing(name: str, run: Run, bands: np.ndarray) -> Standing:
    by_band = {
        band: float(run.query_ndcg[bands == band].sum() / searches)
        for band in BANDS
        if (searches := run.query_searches[bands == band].sum())
    }
    return Standing(name, run.ndcg, run.clicks, run.coverage, run.newcomers, by_band, run.daily_ndcg)
