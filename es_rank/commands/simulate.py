"""`simulate`: es_rank against the usual alternatives, in a closed loop of simulated clicks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from es_rank import charts
from es_rank.config import Config
from es_rank.dsl import listed
from es_rank.errors import ConfigError, LogError
from es_rank.logs.sources import File
from es_rank.offline import datasets as judged
from es_rank.progress import bar
from es_rank.rendering import render
from es_rank.signals.bands import BANDS, band_of
from es_rank.simulation import loop, shop
from es_rank.simulation.collection import Collection, Product
from es_rank.simulation.policies import BASELINES, Baseline, Kit, Policy
from es_rank.simulation.world import Scenario
from es_rank.stored.days import day_number
from es_rank.stored.queries import NO_EVIDENCE
from es_rank.tables.database import scratch_database

KIT, IMPERSONAL, UNGATED = "es_rank", "es_rank, not personalised", "es_rank, constant λ"
_TEXT_FIELDS = ("title", "name", "brand", "description", "bullet_points", "text")


@dataclass(frozen=True)
class Standing:
    """One ranking's results. evaluation.loop.Run defines them."""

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


def read_collection(catalogue: File, judgments: File, config: Config, fields: Sequence[str] = ()) -> Collection:
    """The queries are those of the judgments."""
    with scratch_database() as database:
        rows, grades = judged.records(database, catalogue), judged.grades(database, judgments)
    key = judged.column(rows, catalogue, *([config.id_field] if config.id_field else ["_id", "doc_id", "id"]))
    judged.column(rows, catalogue, *(fields or _TEXT_FIELDS))
    texts = [judged.column(rows, catalogue, name) for name in fields] or [
        name for name in rows[0] if name.lower() in _TEXT_FIELDS
    ]
    category = config.category_field and judged.column(rows, catalogue, config.category_field)

    def product(row: dict[str, Any]) -> Product:
        text = " ".join(str(value) for name in texts for value in listed(row[name]))
        return Product(str(row[key]).strip(), text, min(map(str, listed(row.get(category or ""))), default=None))

    collection = Collection.ranked_by_bm25(list(map(product, rows)), grades)
    ids = {each.id for each in collection.products}
    if not any(not ids.isdisjoint(grades[query]) for query in collection.matches):
        raise LogError(f"No query in {judgments} both matches and judges a product in {catalogue}. Check id_field.")
    return collection


def simulate(
    catalogue: File | None = None,
    judgments: File | None = None,
    *,
    fields: Sequence[str] = (),
    config: Config | None = None,
    scenario: Scenario | None = None,
    seed: int = 0,
    logs: File | None = None,
    output: File | None = None,
) -> Simulation:
    """On a generated shop, or on your catalogue and judgments.

    `logs` is a folder to keep es_rank's simulated logs in. `output` is an HTML page to write, or an SVG chart.
    """
    config = config or Config()
    if (catalogue is None) != (judgments is None):
        raise ConfigError("Give both a catalogue and its judgments, or neither for a generated shop.")
    collection = read_collection(catalogue, judgments, config, fields) if catalogue and judgments else shop.collection()
    kits = {KIT: config}
    if config.lambda_max:
        kits |= {IMPERSONAL: config.replace(lambda_max=0), UNGATED: config}
    result = compare(collection, scenario or Scenario(), kits, seed, logs=logs)
    if output:
        series = {each.name: each.daily_ndcg for each in result.standings}
        chart = charts.lines(range(1, result.scenario.days + 1), series, "Day", "nDCG@10", from_zero=False, wide=True)
        page = chart if Path(output).suffix == ".svg" else render("pages/simulate.html.j2", r=result, chart=chart)
        Path(output).write_text(page, encoding="utf-8")
    return result


def compare(
    collection: Collection,
    scenario: Scenario,
    kits: dict[str, Config],
    seed: int,
    *,
    logs: File | None = None,
) -> Simulation:
    """Queries are banded by the entropy that the first kit measured."""
    runs, bands = {}, None
    yesterday = day_number(None) - 1
    with bar("Simulating", scenario.days * (len(kits) + len(BASELINES)), "days") as progress:
        for name in (*kits, *BASELINES):
            with scratch_database() as database:
                policy: Policy = (
                    Kit(collection, kits[name], database, gated=name != UNGATED)
                    if name in kits
                    else Baseline(collection, BASELINES[name])
                )
                folder = Path(logs) if logs and name == KIT else database.folder
                folder.mkdir(parents=True, exist_ok=True)
                runs[name] = loop.run(collection, scenario, policy, seed, folder, yesterday, on_day=progress.update)
            if bands is None:
                evidence = policy.learned.evidence if isinstance(policy, Kit) and policy.learned else {}
                bands = np.array([band_of(evidence.get(query, NO_EVIDENCE).ambiguity) for query in collection.matches])

    def standing(name: str, run: loop.Run) -> Standing:
        by_band = {
            band: float(run.query_ndcg[bands == band].sum() / searches)
            for band in BANDS
            if (searches := run.query_searches[bands == band].sum())
        }
        return Standing(name, run.ndcg, run.clicks, run.coverage, run.newcomers, by_band, run.daily_ndcg)

    return Simulation(
        scenario,
        len(collection.products),
        len(collection.matches),
        [standing(*each) for each in runs.items()],
    )
