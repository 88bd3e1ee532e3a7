"""Judgments from the table `usable`, by the chosen estimator."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.judging import estimators
from es_rank.judging.estimators import Cells, ClickModel
from es_rank.signals import prior
from es_rank.signals.shrink import DOCUMENT_PRIOR_CLICKS
from es_rank.tables.database import Database

HELD_OUT = 0.25
TOP_GRADE = 3

# From document ids to a row for each, which is NaN where a document has no vector.
Vectors = Callable[[list[str]], np.ndarray]


def judge(
    database: Database, config: Config, estimator: str, metric: str, vectors_of: Vectors
) -> tuple[pa.Table, float | None]:
    """The judgments, sorted by query, and IPSsim's α."""
    last_earlier = database.value("SELECT quantile_disc(day, ?) FROM (SELECT DISTINCT day FROM usable)", 1 - HELD_OUT)
    database.derive("judged_cells", held_out_after=last_earlier or 0)
    found = database.arrays("SELECT pair, position, impressions, clicks, later FROM judged_cells")
    if not len(later := found.pop("later")):
        raise LogError("Judgments need impressions with their queries, and these logs have none. Log page.impressions.")
    pairs = database.arrow("SELECT query, doc_id FROM judged_cells GROUP BY pair, query, doc_id ORDER BY pair")
    queries, documents = (
        pairs[name].combine_chunks().dictionary_encode().indices.to_numpy() for name in ("query", "doc_id")
    )
    cells = Cells(**found)
    examination = np.ones(cells.position.max() + 1)  # place 0 stands for an unknown position
    curve = database.arrays("FROM curve WHERE position < ?", len(examination))
    examination[curve["position"]] = curve["examined"]
    plain = ClickModel(examination, np.zeros(len(examination)))

    shown, clicks, examined = (
        cells.by_pair(cells.impressions),
        cells.by_pair(cells.clicks),
        cells.exposure(examination),
    )
    positions = cells.exposure(np.arange(len(examination))) / shown
    searches = np.zeros(queries.max() + 1)
    np.maximum.at(searches, queries, shown)
    # A whole examination at least, so that one click on one impression far down is not a certainty.
    least = np.maximum(config.min_examination * searches[queries], 1)
    alpha = None
    if estimator == "naive":
        relevance = estimators.naive(cells)
    elif estimator == "ips":
        relevance = estimators.ips(cells, plain, least)
    elif estimator == "dr":
        model = estimators.with_trust(cells, examination)
        guess = _from_other_queries(
            np.maximum(clicks - cells.exposure(model.beta), 0), cells.exposure(model.alpha), documents
        )
        relevance = estimators.doubly_robust(
            cells, model, np.maximum(least, DOCUMENT_PRIOR_CLICKS / np.median(guess)), guess
        )
    else:
        from es_rank.judging import similarity

        vectors = vectors_of(pairs["doc_id"].to_pylist())
        if estimator == "mips":
            relevance = estimators.mips(cells, plain, similarity.clusters(vectors, queries))
        else:
            before, after = (
                cells._replace(impressions=cells.impressions * part, clicks=cells.clicks * part)
                for part in (~later, later)
            )
            alike, alike_before = (
                similarity.to_top_clicked(vectors, queries, each.by_pair(each.clicks), positions, metric)
                for each in (cells, before)
            )
            alpha = estimators.best_alpha(
                estimators.ips(before, plain, least),
                alike_before,
                estimators.ips(after, plain, 1e-9),
                after.exposure(examination),
                queries,
            )
            relevance = estimators.ips_sim(estimators.ips(cells, plain, least), alike, alpha)

    relevance = np.clip(relevance, 0, 1)
    scale = max(float(np.quantile(relevance, 0.95)), float(relevance.max()) / 2, 1e-9)
    columns = {
        "relevance": relevance.round(5),
        "grade": np.rint(TOP_GRADE * np.minimum(relevance / scale, 1)).astype(int),
        "standard_error": np.minimum(np.sqrt(clicks + 1) / examined, 1).round(5),
        "impressions": shown.astype(int),
        "clicks": clicks.astype(int),
        "examinations": examined.round(3),
        "mean_position": positions.round(2),
    }
    return pa.table({"query": pairs["query"], "doc_id": pairs["doc_id"]} | columns), alpha


def _from_other_queries(clicks: np.ndarray, examinations: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Each pair's document's shrunk rate, leaving the pair itself out."""
    fitted = prior.fit(prior.Sums(clicks, examinations, examinations, np.zeros(len(clicks))), DOCUMENT_PRIOR_CLICKS)
    # No one query speaks for a document with more than the prior's strength.
    share = fitted.strength / (examinations + fitted.strength)
    got, looked = (np.bincount(documents, share * each)[documents] - share * each for each in (clicks, examinations))
    return np.asarray((got + fitted.strength * fitted.mean) / (looked + fitted.strength))
