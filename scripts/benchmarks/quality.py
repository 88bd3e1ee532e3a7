"""The default settings against the baselines, in closed loops of simulated clicks."""

import argparse
import gc
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from es_rank import Config, Scenario
from es_rank.judging.similarity import text_vectors
from es_rank.simulation import loop, shop
from es_rank.simulation.baselines import BASELINES
from es_rank.simulation.collection_files import read_collection
from es_rank.simulation.comparison import IMPERSONAL, KIT, UNGATED, compare
from es_rank.simulation.kit import Kit
from es_rank.stored.values import NO_VALUES, Values
from es_rank.tables.database import scratch_database
from scripts.benchmarks import common

ABLATIONS = {
    "w_query = 0": {"w_query": 0},
    "w_query = 4": {"w_query": 4},
    "w = 0": {"w": 0},
    "no exploration": {"explore": 0},
    "no tail floor": {"tail_floor": 0},
    "no swaps": {"swap": 0},
    "position ignored": {"examination": [1] * 10},
}
WORLDS = {
    "a tenth of the traffic": ("esci", Scenario(searches_per_day=300)),
    "examination 1/√position": ("esci", Scenario(position_exponent=0.5)),
    "examination 1/position²": ("esci", Scenario(position_exponent=2)),
    "cascade users": ("esci", Scenario(users="cascade")),
    "trust-biased users": ("esci", Scenario(users="trust")),
    "drift, 2% a day": ("esci", Scenario(drift=0.02)),
    "popularity shared across queries": ("shop", Scenario()),
}
MEASURES = ("ndcg", "clicks", "coverage", "newcomers")
TASTES = Scenario(days=30, searches_per_day=2000, regulars=1000)


@cache
def collection_of(name, data):
    gc.set_threshold(100_000)
    if name == "shop":
        return shop.collection()
    return read_collection(data / "esci/products.jsonl.gz", data / "esci/esci_us_judgments.json", Config())


class KitWithTextPrior(Kit):
    """An experiment: a product with no evidence starts from the lifts of the ten whose text is nearest."""

    def __init__(self, collection, *arguments):
        super().__init__(collection, *arguments)
        vectors = text_vectors([each.text for each in collection.products]).astype(np.float32)
        self._ids, self._nearest = (
            [each.id for each in collection.products],
            np.argpartition(-vectors @ vectors.T, 11)[:, :11],
        )

    def learn(self, *arguments):
        super().learn(*arguments)
        known = self.learned.documents
        lifts = np.array([known.get(key, NO_VALUES).lift for key in self._ids])[self._nearest].mean(axis=1)
        known.update(
            {key: Values(lift) for key, lift in zip(self._ids, lifts.tolist(), strict=True) if key not in known}
        )


def standings(name, data, scenario, config, seed):
    return {each.name: each for each in compare(collection_of(name, data), scenario, config, seed).standings}


def with_text_prior(data, seed):
    collection = collection_of("esci", data)
    with scratch_database() as database:
        kit = KitWithTextPrior(collection, Config(), database)
        return {KIT: loop.run(collection, Scenario(), kit, seed, database.folder, last_day=20_000)}


def cells(runs, name):
    return [common.interval([getattr(run[name], measure) for run in runs]) for measure in MEASURES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds esci/")
    parser.add_argument("--seeds", type=int, default=5, help="for the main table")
    parser.add_argument("--other-seeds", type=int, default=2, help="for the rest")
    options = parser.parse_args()
    measures = ("nDCG@10", "Clicks a search", "Coverage", "Good newcomers shown")
    with ProcessPoolExecutor(2) as pool:

        def start(name, scenario, config, seeds=options.other_seeds):
            return [pool.submit(standings, name, options.data, scenario, config, seed) for seed in range(seeds)]

        def finished(jobs):
            return [job.result() for job in jobs]

        def means(runs, name):
            return [np.mean([getattr(run[name], measure) for run in runs]) for measure in MEASURES]

        personal = Config(lambda_max=0.3, category_field="category")
        default = start("esci", Scenario(), Config(), options.seeds)
        worlds = {world: start(*how, Config()) for world, how in WORLDS.items()}
        tastes = start("shop", TASTES, personal)
        ablations = {name: start("esci", Scenario(), Config(**settings)) for name, settings in ABLATIONS.items()}
        ablations["with a prior from similar text"] = [
            pool.submit(with_text_prior, options.data, seed) for seed in range(options.other_seeds)
        ]

        common.print_header("Ranking", *measures)
        for name in (KIT, *BASELINES):
            common.print_row(name, *cells(finished(default), name))
        common.print_header("World: es_rank / smoothed rate / usual recipe", *measures)
        for world, jobs in worlds.items():
            rows = [means(finished(jobs), name) for name in (KIT, "Smoothed rate", "Usual recipe")]
            common.print_row(
                world, *(" / ".join(f"{value:.2f}" for value in column) for column in zip(*rows, strict=True))
            )
            for name in ("BM25", "Per-query counts"):
                if any(np.greater(means(finished(jobs), name), rows[0])):
                    common.print_row(f"{world}: {name}", *(f"{value:.2f}" for value in means(finished(jobs), name)))
        common.print_header("nDCG@10 by entropy band", "Low", "Middle", "High", "All")
        for name in (IMPERSONAL, KIT, UNGATED):
            runs = finished(tastes)
            bands = [
                [run[name].ndcg_by_entropy.get(band, np.nan) for run in runs] for band in ("low", "middle", "high")
            ]
            common.print_row(name, *(f"{np.nanmean(each):.3f}" for each in bands), f"{means(runs, name)[0]:.3f}")
        common.print_header("es_rank", *measures)
        for name, jobs in ({"defaults": default[: options.other_seeds]} | ablations).items():
            common.print_row(name, *(f"{value:.3f}" for value in means(finished(jobs), KIT)))


if __name__ == "__main__":
    main()
