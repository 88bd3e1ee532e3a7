"""Which estimator's labels train the best ranker? The design of Liang, McDonald and Ounis (2025), on small public data.

Clicks are simulated, with position and trust bias (Oosterhuis, 2023), under a weak, slightly random logging ranker.
"""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import lightgbm
import numpy as np
from scipy import stats
from sklearn.datasets import load_svmlight_file

from es_rank.judging import estimators, similarity
from es_rank.judging.estimators import UNCLIPPED, Cells, ClickModel
from scripts.benchmarks import common

NAMES = ("naive", "IPS", "DR", "MIPS", "IPSsim")
SHUFFLES = 200


def read(paths):
    """Features, grades and query numbers, from SVMlight files with `qid`s or a .query file of group sizes."""
    parts, offset = [], 0
    for path in paths:
        features, grades, queries = load_svmlight_file(str(path), query_id=True, n_features=301)
        if not len(queries):
            sizes = np.loadtxt(path.with_suffix(".query"), int)
            queries = np.repeat(np.arange(len(sizes)), sizes)
        numbers = offset + np.r_[0, np.cumsum(np.diff(queries) != 0)]
        parts.append((features.toarray().astype(np.float32), grades, numbers))
        offset = numbers[-1] + 1
    features, grades, queries = map(np.concatenate, zip(*parts, strict=True))
    features = np.sign(features) * np.log1p(np.abs(features))
    varied = features.std(axis=0) > 0
    return ((features - features.mean(axis=0))[:, varied] / features.std(axis=0)[varied]), grades, queries


def regress(features, labels, weights=None):
    settings = {
        "objective": "regression",
        "num_leaves": 15,
        "learning_rate": 0.15,
        "verbose": -1,
        "max_bin": 31,
        "min_data_in_leaf": 10,
    }
    return lightgbm.train(settings, lightgbm.Dataset(features, labels, weight=weights), 40)


def ndcg(scores, grades, queries):
    results = []
    for query in np.unique(queries):
        gains = 2 ** grades[queries == query] - 1
        discount = 1 / np.log2(np.arange(2, min(len(gains), 10) + 2))
        if gains.any():
            results.append(
                gains[np.argsort(-scores[queries == query])][:10] @ discount / (np.sort(gains)[::-1][:10] @ discount)
            )
    return results


def click_model(shown):
    ranks = np.arange(1, shown + 1)
    examination, trust = (1 + (ranks - 1) / 5) ** -2.0, 0.1 + 0.6 / (1 + ranks / 20)
    return ClickModel(examination * (1 - trust), examination * trust)


def logged(scores, grades, queries, model, clicks, rng):
    """Four parts of a log, each with a quarter of the clicks, and the searches for each query."""
    shares = np.zeros((len(scores), len(model.alpha)))
    starts = np.searchsorted(queries, queries)
    for _ in range(SHUFFLES):
        order = np.lexsort((-(3 * scores / scores.std() + rng.gumbel(size=len(scores))), queries))
        places = np.arange(len(order)) - starts
        shares[order[places < shares.shape[1]], places[places < shares.shape[1]]] += 1 / SHUFFLES
    chances = model.alpha * grades[:, None] / 4 + model.beta
    searches = clicks / (shares * chances).sum()
    shown = rng.poisson(searches / 4 * shares, (4, *shares.shape))
    return shown, rng.binomial(shown, chances), searches


def labels_by_estimator(features, queries, shown, clicked, model, least):
    """For the documents that were shown. The rest are unjudged."""
    seen = shown.sum(axis=(0, 2)) > 0
    features, queries = features[seen], np.unique(queries[seen], return_inverse=True)[1]
    pair, position = np.nonzero(shown.sum(axis=0)[seen])
    whole, before, after = (
        Cells(pair, position, *(each[part].sum(axis=0)[seen][pair, position] for each in (shown, clicked)))
        for part in (slice(4), slice(3), slice(3, 4))
    )
    ips = estimators.ips(whole, model, least)
    exposure = whole.exposure(model.alpha)
    guess = (
        regress(features, estimators.ips(whole, model, UNCLIPPED), exposure / np.maximum(exposure, least))
        .predict(features)
        .clip(0, 1)
    )
    places = whole.exposure(np.arange(len(model.alpha))) / whole.by_pair(whole.impressions)
    alike, alike_before = (
        similarity.to_top_clicked(features, queries, each.by_pair(each.clicks), places, "cosine")
        for each in (whole, before)
    )
    alpha = estimators.best_alpha(
        estimators.ips(before, model, least * 0.75),
        alike_before,
        estimators.ips(after, model, UNCLIPPED),
        after.exposure(model.alpha),
        queries,
    )
    found = (
        estimators.naive(whole),
        ips,
        estimators.doubly_robust(whole, model, least, guess),
        estimators.mips(whole, model, similarity.clusters(features, queries)),
        estimators.ips_sim(ips, alike, alpha),
    )
    return features, dict(zip(NAMES, found, strict=True)), alpha


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="SVMlight files with grades 0 to 4")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    features, grades, queries = read(options.files)
    print(f"{queries[-1] + 1} queries, with a median of {np.median(np.bincount(queries)):.0f} documents")
    common.print_header("Shown", "Clicks", *NAMES, "α", "IPSsim against DR")
    for shown in (10, 30, 50):
        for power in (4, 6, 8):
            results, alphas, model = defaultdict(list), [], click_model(shown)
            # Each run tests on another fifth of the queries, so that every query is tested once.
            for run in range(5):
                rng, train = np.random.default_rng(run), queries % 5 != run
                few = train & np.isin(queries, rng.choice(np.unique(queries[train]), 3))
                scores = regress(features[few], grades[few]).predict(features[train])
                impressions, clicks, searches = logged(scores, grades[train], queries[train], model, 10**power, rng)
                least = searches * min(1, 100 / np.sqrt(searches * len(np.unique(queries[train]))))
                judged, labels, alpha = labels_by_estimator(
                    features[train], queries[train], impressions, clicks, model, least
                )
                alphas.append(alpha)
                for name in NAMES:
                    results[name] += ndcg(
                        regress(judged, labels[name]).predict(features[~train]),
                        grades[~train],
                        queries[~train],
                    )
            change = np.mean(results["IPSsim"]) / np.mean(results["DR"]) - 1
            chance = stats.ttest_rel(results["IPSsim"], results["DR"]).pvalue
            common.print_row(
                shown,
                f"10^{power}",
                *(f"{np.mean(results[name]):.3f}" for name in NAMES),
                f"{np.mean(alphas):.2f}",
                f"{change:+.1%} (p = {chance:.2f})",
            )


if __name__ == "__main__":
    main()
