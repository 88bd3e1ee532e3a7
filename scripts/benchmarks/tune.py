"""Does `tune` find the best setting? Its advice on simulated logs, scored against the simulator's truth."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from es_rank import Config, Scenario
from es_rank.catalogue.catalogue import Catalogue
from es_rank.offline.ranking import Match
from es_rank.simulation import loop
from es_rank.simulation.kit import Kit
from es_rank.simulation.world import World
from es_rank.tables.database import scratch_database
from es_rank.tuning import samples
from es_rank.tuning.advice import advise
from es_rank.tuning.replay import Setting
from scripts.benchmarks import common
from scripts.benchmarks.quality import collection_of

DAYS, LAST_DAY = 21, 20_000
CASES = {
    "plain search": (None, Scenario(days=DAYS)),
    "w_query = 0": (Config(w_query=0), Scenario(days=DAYS)),
    "w_query = 1, w = 0": (Config(w_query=1, w=0), Scenario(days=DAYS)),
    "the defaults": (Config(), Scenario(days=DAYS)),
    "clicks are noise": (Config(), Scenario(days=DAYS, noise_only=True)),
}


class Unlaunched(Kit):
    """It reads its logs, and goes on serving plain search."""

    def serve(self, day):
        return self._plain.serve(day)


def trial(collection, config, scenario, seed):
    """The advice, its true gain, and the true gain of the best setting on the grid. With no config, before launch."""
    policy, config = Kit if config else Unlaunched, config or Config()
    matches = {
        query: [Match(collection.products[product].id, score) for product, score in zip(*found, strict=True)]
        for query, found in collection.matches.items()
    }
    with scratch_database() as database:
        kit = policy(collection, config, database)
        run = loop.run(collection, scenario, kit, seed, database.folder, LAST_DAY)
        ids = [each.id for each in collection.products]
        catalogue = Catalogue.listed(database, ids, [None] * len(ids), category_priors=False)
        experiment = samples.from_logs(kit.history.daily, catalogue, matches, config, LAST_DAY)
    advice, replay = advise(experiment), experiment.replay
    queries = np.array([list(matches).index(search.query) for search in replay.searches])
    chances = World(collection, scenario, seed).chances(scenario.days, queries)[:, : replay.width]

    def worth(setting):
        return run.query_searches[queries] @ (replay.attention(setting) * chances).sum(axis=1)

    now = worth(experiment.served.setting)
    advised = Setting(**(advice.best if advice.recommended else advice.current).setting)
    return advice, worth(advised) / now - 1, max(map(worth, replay.settings())) / now - 1


def esci_trial(data, case, seed):
    return trial(collection_of("esci", data), *CASES[case], seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds esci/")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    common.print_header(
        "Logs served with",
        "Advised a change",
        "True gain of the advice",
        "Of the best on the grid",
        "Share won",
    )
    with ProcessPoolExecutor(2) as pool:
        jobs = {
            case: [pool.submit(esci_trial, options.data, case, seed) for seed in range(options.seeds)] for case in CASES
        }
        for case in CASES:
            advice, won, best = zip(*(job.result() for job in jobs[case]), strict=True)
            share = f"{sum(won) / sum(best):.0%}" if sum(best) > 1e-6 else "n/a"
            common.print_row(
                case,
                f"{sum(each.recommended for each in advice)} of {len(advice)}",
                f"{np.mean(won):.1%}",
                f"{np.mean(best):.1%}",
                share,
            )


if __name__ == "__main__":
    main()
