"""How close the estimated examination curve comes to a known one, on simulated clicks and on RankLens."""

import argparse
import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import es_rank
from scripts.benchmarks import common

PAGE, QUERIES, CANDIDATES, SWAPPED = 10, 2000, 20, 0.2
POSITIONS = np.arange(1, PAGE + 1)
CURVES = {
    "1/position": 1 / POSITIONS,
    "1/position^0.6": POSITIONS**-0.6,
    "0.78^position": 0.78 ** (POSITIONS - 1),
    "a grid, not monotone": np.array([1, 0.8, 0.55, 0.62, 0.5, 0.34, 0.38, 0.3, 0.22, 0.28]),
}


def simulated_counts(curve, searches, updates, seed):
    """Rows of (update, query, document, position, impressions, clicks). Between updates, rank follows clicks."""
    rng = np.random.default_rng(seed)
    appeal = rng.beta(2, 4, (QUERIES, CANDIDATES))
    text_score, frequency = appeal + rng.normal(0, 0.2, appeal.shape), 1 / np.arange(1, QUERIES + 1)
    clicked, examined, rows = np.zeros(appeal.shape), np.zeros(appeal.shape), []
    for update in range(updates):
        queries = rng.choice(QUERIES, searches // updates, p=frequency / frequency.sum())
        pages = np.argsort(-((clicked + 1) / (examined + 3) + 0.01 * text_score))[queries, :PAGE]
        swapped = np.flatnonzero(rng.random(len(queries)) < SWAPPED)
        upper = rng.integers(PAGE - 1, size=len(swapped))
        pages[swapped, upper], pages[swapped, upper + 1] = pages[swapped, upper + 1], pages[swapped, upper]
        clicks = rng.random(pages.shape) < appeal[queries[:, None], pages] * curve
        cells, which = np.unique((queries[:, None] * CANDIDATES + pages) * PAGE + POSITIONS - 1, return_inverse=True)
        shown, chosen = np.bincount(which.ravel()), np.bincount(which.ravel(), clicks.ravel()).astype(int)
        query, document, place = np.unravel_index(cells, (QUERIES, CANDIDATES, PAGE))
        np.add.at(clicked, (query, document), chosen)
        np.add.at(examined, (query, document), shown / (place + 1))
        rows.append(np.c_[np.full(len(cells), update), query, document, place + 1, shown, chosen])
    return np.concatenate(rows)


def with_es_rank(rows):
    update, *rest = rows.T
    table = dict(zip(("query", "doc_id", "position", "impressions", "clicks"), rest, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(
            pa.table(table | {"date": pa.array(20_000 + update.astype(np.int32), pa.date32())}),
            Path(folder, "counts.parquet"),
        )
        return es_rank.check(folder)


def grids(rows):
    totals = np.zeros((2, QUERIES * CANDIDATES, PAGE))
    for grid, column in zip(totals, (4, 5), strict=True):
        np.add.at(grid, (rows[:, 1] * CANDIDATES + rows[:, 2], rows[:, 3] - 1), rows[:, column])
    return totals


def adjacent_ratios(rows):
    """Agarwal et al. (2019), AdjacentChain."""
    shown, clicks = grids(rows)
    rates, both = clicks / np.maximum(shown, 1), (shown[:, 1:] > 0) & (shown[:, :-1] > 0)
    return np.cumprod(np.r_[1, (rates[:, 1:] * both).sum(axis=0) / (rates[:, :-1] * both).sum(axis=0)])


def pbm_em(rows):
    """Chuklin et al. (2015): 50 rounds from 0.5."""
    shown, clicks = grids(rows)
    curve, appeal = np.full(PAGE, 0.5), np.full((len(shown), 1), 0.5)
    for _ in range(50):
        skipped = (shown - clicks) / (1 - curve * appeal)
        curve, appeal = (
            (1 + (clicks + skipped * curve * (1 - appeal)).sum(axis=0)) / (2 + shown.sum(axis=0)),
            ((1 + (clicks + skipped * appeal * (1 - curve)).sum(axis=1)) / (2 + shown.sum(axis=1)))[:, None],
        )
    return curve / curve[0]


def ranklens(folder):
    """Its lists are in random order, so the raw click rate of each place is the truth."""
    with gzip.open(folder / "events.jsonl.gz") as lines:
        events = list(map(json.loads, lines))
    lists = {each["id"]: [item["id"] for item in each["items"]] for each in events if each["event"] == "ranking"}
    clicks = np.bincount(
        [lists[each["ranking"]].index(each["item"]) for each in events if each["event"] == "interaction"]
    )
    rates = clicks / len(lists)
    found = np.array(es_rank.check(folder).examination)
    errors = (found * rates.sum() / found.sum() - rates) / np.sqrt(rates * (1 - rates) / len(lists))
    typical = np.sqrt(np.mean(errors**2))
    print(f"\nRankLens, in standard errors of the truth: typical {typical:.1f}, largest {np.abs(errors).max():.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds ranklens/")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    common.print_header("True curve", "Updates", "es_rank", "Adjacent ratios", "PBM EM", "Truth within the interval")
    for updates in (1, 25):
        for name, curve in CURVES.items():
            errors, covered = [], []
            for seed in range(options.seeds):
                rows = simulated_counts(curve, 200_000, updates, seed)
                ours = with_es_rank(rows)
                errors.append(
                    [
                        np.abs(each / curve - 1)[1:].mean()
                        for each in (ours.examination, adjacent_ratios(rows), pbm_em(rows))
                    ]
                )
                covered.append(((ours.examination_low <= curve) & (curve <= ours.examination_high))[1:])
            common.print_row(
                name,
                updates,
                *(f"{error:.1%}" for error in np.mean(errors, axis=0)),
                f"{np.mean(covered):.0%}",
            )
    if options.data:
        ranklens(options.data / "ranklens")


if __name__ == "__main__":
    main()
