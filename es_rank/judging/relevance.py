"""Give the chosen estimator what it needs from the logs: its click model, its clipping and its guess."""

from typing import NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.judging import estimators
from es_rank.judging.estimators import UNCLIPPED, ClickModel
from es_rank.judging.request import Request
from es_rank.judging.shown import Shown
from es_rank.judging.vectors import Vectors
from es_rank.signals import prior
from es_rank.signals.shrink import DOCUMENT_PRIOR_CLICKS


class Estimate(NamedTuple):
    relevance: np.ndarray  # of each pair. Noise can take it outside 0 to 1
    alpha: float | None = None  # the share that IPSsim gave to similarity


def estimate(shown: Shown, request: Request, vectors: Vectors, config: Config) -> Estimate:
    least = _least_examinations(shown, config)
    match request.estimator:
        case "naive":
            return Estimate(estimators.naive(shown.cells))
        case "ips":
            return Estimate(estimators.ips(shown.cells, ClickModel.without_trust(shown.examined), least))
        case "dr":
            return _doubly_robust(shown, least)
        case "mips":
            return _mips(shown, vectors.of(shown.pairs["doc_id"].to_pylist()))
        case _:
            return _ips_sim(shown, vectors.of(shown.pairs["doc_id"].to_pylist()), request.similarity, least)


def _least_examinations(shown: Shown, config: Config) -> np.ndarray:
    """What each pair's examinations are clipped to: `min_examination` for every search of its query."""
    searches = np.zeros(shown.queries.max() + 1)
    np.maximum.at(searches, shown.queries, shown.impressions)  # a query's most shown result stands for its searches
    # A whole examination at least, so that one click on one impression far down is not a certainty.
    return np.asarray(np.maximum(config.min_examination * searches[shown.queries], 1))


def _doubly_robust(shown: Shown, least: np.ndarray) -> Estimate:
    cells = shown.cells
    model = estimators.with_trust(cells, shown.examined)
    earned = np.maximum(shown.clicks - cells.exposure(model.beta), 0)
    guess = _from_other_queries(earned, cells.exposure(model.alpha), shown.documents)
    # A pair leans on the guess until a typical one would have earned as many clicks as a prior is worth.
    least = np.maximum(least, DOCUMENT_PRIOR_CLICKS / np.median(guess))
    return Estimate(estimators.doubly_robust(cells, model, least, guess))


def _from_other_queries(clicks: np.ndarray, examinations: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Each pair's document's shrunk rate, leaving the pair itself out."""
    sums = prior.Sums(clicks, examinations, noise=examinations, overlap=np.zeros(len(clicks)))
    fitted = prior.fit(sums, DOCUMENT_PRIOR_CLICKS)
    # No one query speaks for a document with more than the prior's strength.
    share = fitted.strength / (examinations + fitted.strength)

    def of_others(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(documents, share * values)[documents] - share * values)

    return np.asarray((of_others(clicks) + fitted.strength * fitted.mean) / (of_others(examinations) + fitted.strength))


def _mips(shown: Shown, vectors: np.ndarray) -> Estimate:
    from es_rank.judging.similarity import clusters  # scikit-learn is an extra

    model = ClickModel.without_trust(shown.examined)
    return Estimate(estimators.mips(shown.cells, model, clusters(vectors, shown.queries)))


def _ips_sim(shown: Shown, vectors: np.ndarray, metric: str, least: np.ndarray) -> Estimate:
    """α is the one with which the earlier days best predict the held-out ones."""
    from es_rank.judging.similarity import to_top_clicked  # scikit-learn is an extra

    def similarity(clicks: np.ndarray) -> np.ndarray:
        return to_top_clicked(vectors, shown.queries, clicks, shown.mean_positions, metric)

    model = ClickModel.without_trust(shown.examined)
    earlier, held_out = shown.cells.only(~shown.is_held_out), shown.cells.only(shown.is_held_out)
    alpha = estimators.best_alpha(
        estimates=estimators.ips(earlier, model, least),
        similarity=similarity(earlier.by_pair(earlier.clicks)),
        later=estimators.ips(held_out, model, UNCLIPPED),
        weights=held_out.exposure(shown.examined),
        queries=shown.queries,
    )
    blend = estimators.ips_sim(estimators.ips(shown.cells, model, least), similarity(shown.clicks), alpha)
    return Estimate(blend, alpha)
