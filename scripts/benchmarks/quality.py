"""The default settings against the baselines, in closed loops of simulated clicks."""

import argparse
import gc
import itertools
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

from es_rank import Config, Scenario
from es_rank.simulation import loop, shop
from es_rank.simulation.baselines import BASELINES, Baseline, CorrectedRate
from es_rank.simulation.collection_files import read_collection
from es_rank.simulation.comparison import IMPERSONAL, KIT, UNGATED, compare
from es_rank.simulation.world import true_examination
from scripts.benchmarks import common

HEADLINE = "headline"
WORLDS = {
    HEADLINE: ("esci", Scenario()),
    "hostile traffic": ("esci", Scenario(hostile=True)),
    "a third of searches never seen before": ("esci", Scenario(unseen_share=1 / 3)),
    "two scopes": ("esci", Scenario(small_scope_share=0.15)),
    "viral products": ("esci", Scenario(viral=True)),
    "relisted products": ("esci", Scenario(relisted=True)),
}
VARIATIONS = {
    "a tenth of the traffic": ("esci", Scenario(searches_per_day=300)),
    "examination 1/√position": ("esci", Scenario(position_exponent=0.5)),
    "examination 1/position²": ("esci", Scenario(position_exponent=2)),
    "cascade users": ("esci", Scenario(users="cascade")),
    "trust-biased users": ("esci", Scenario(users="trust")),
    "drift, 2% a day": ("esci", Scenario(drift=0.02)),
    "popularity shared across queries": ("shop", Scenario()),
}
ABLATIONS = {
    "w_query = 0": {"w_query": 0},
    "w_query = 15": {"w_query": 15},
    "no exploration": {"explore": 0},
    "no tail floor": {"tail_floor": 0},
    "position ignored": {"examination": [1] * 10},
}
MEASURES = {"ndcg": "nDCG@10", "clicks": "Clicks a search", "coverage": "Coverage", "newcomers": "Good newcomers shown"}
TASTES = Scenario(days=30, searches_per_day=2000, regulars=1000)
# es_rank's constants were chosen on these seeds too. No table uses them.
TUNING_SEEDS = range(100, 116)
RIVALS = [CorrectedRate(*each) for each in itertools.product((1, 3, 5), (0.2, 0.25, 0.3, 0.4), (1, 2, 3, 4))]


@cache
def collection_of(name, data):
    gc.set_threshold(100_000)
    if name == "shop":
        return shop.collection()
    return read_collection(data / "esci/products.jsonl.gz", data / "esci/esci_us_judgments.json", Config())


def standings(name, data, scenario, config, seed):
    return {each.name: each for each in compare(collection_of(name, data), scenario, config, seed).standings}


def rival_run(data, formula, seed):
    collection, scenario = collection_of("esci", data), Scenario()
    return loop.run(
        collection, scenario, Baseline(collection, formula, true_examination(scenario)), seed, Path(), 20_000
    )


def mean(runs, name, measure):
    return np.mean([getattr(run[name], measure) for run in runs])


def print_headline(runs):
    common.print_header("Ranking", *MEASURES.values())
    for name in (KIT, *BASELINES):
        common.print_row(name, *(common.interval([getattr(run[name], each) for run in runs]) for each in MEASURES))


def print_world(world, runs):
    """Against whichever baseline is best at each measure."""
    leaders = {measure: max(BASELINES, key=partial(mean, runs, measure=measure)) for measure in MEASURES}
    cells = [
        f"{mean(runs, KIT, measure):.3f} / {mean(runs, leaders[measure], measure):.3f} ({leaders[measure]})"
        for measure in ("ndcg", "clicks", "coverage")
    ]
    gains = [100 * (run[KIT].clicks / run[leaders["clicks"]].clicks - 1) for run in runs]
    over_smoothed = mean(runs, KIT, "clicks") / mean(runs, "Smoothed rate", "clicks") - 1
    common.print_row(world, *cells, common.interval(gains, 1), f"{over_smoothed:+.0%}")


def print_tastes(runs):
    common.print_header("nDCG@10 by entropy band", "Low", "Middle", "High", "All")
    for name in (IMPERSONAL, KIT, UNGATED):
        bands = [[run[name].ndcg_by_entropy.get(band, np.nan) for run in runs] for band in ("low", "middle", "high")]
        common.print_row(name, *(f"{np.nanmean(each):.3f}" for each in bands), f"{mean(runs, name, 'ndcg'):.3f}")


def tune_rival(pool, data, seeds):
    """The best has the highest sum of nDCG and clicks, which is what es_rank's constants were chosen by."""
    jobs = {rival: [pool.submit(rival_run, data, rival, seed) for seed in TUNING_SEEDS[:seeds]] for rival in RIVALS}
    means = {
        rival: np.mean([[job.result().ndcg, job.result().clicks] for job in jobs[rival]], axis=0) for rival in jobs
    }
    common.print_header("Rival", "nDCG@10", "Clicks a search")
    for rival in sorted(means, key=lambda rival: -means[rival].sum()):
        common.print_row(rival, *(f"{value:.3f}" for value in means[rival]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds esci/")
    parser.add_argument("--seeds", type=int, default=5, help="for each world")
    parser.add_argument("--other-seeds", type=int, default=3, help="for each variation of the headline world")
    parser.add_argument("--tune-rival", action="store_true", help="only search the corrected rate's constants")
    options = parser.parse_args()
    with ProcessPoolExecutor(2) as pool:
        if options.tune_rival:
            tune_rival(pool, options.data, options.seeds)
            return

        def start(name, scenario, config, seeds=1):
            return [pool.submit(standings, name, options.data, scenario, config, seed) for seed in range(seeds)]

        def finished(jobs):
            return [job.result() for job in jobs]

        worlds = {world: start(*how, Config(), options.seeds) for world, how in WORLDS.items()}
        worlds |= {world: start(*how, Config(), options.other_seeds) for world, how in VARIATIONS.items()}
        tastes = start("shop", TASTES, Config(lambda_max=0.3, category_field="category"))
        ablations = {name: start("esci", Scenario(), Config(**settings)) for name, settings in ABLATIONS.items()}

        print_headline(finished(worlds[HEADLINE]))
        common.print_header(
            "World: es_rank / best baseline",
            *list(MEASURES.values())[:3],
            "Clicks against it, %",
            "Against the smoothed rate",
        )
        for world, jobs in worlds.items():
            print_world(world, finished(jobs))
        print_tastes(finished(tastes))
        common.print_header("es_rank", *MEASURES.values())
        for name, jobs in ({"defaults": worlds[HEADLINE][:1]} | ablations).items():
            common.print_row(name, *(f"{mean(finished(jobs), KIT, measure):.3f}" for measure in MEASURES))


if __name__ == "__main__":
    main()
