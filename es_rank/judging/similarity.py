"""How alike documents are, from their vectors or their text."""

from typing import Any

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import normalize

TOP_RANKS = 5
TEXT_DIMENSIONS = 128
MAX_CLUSTERS = 256


def text_vectors(texts: list[str]) -> np.ndarray:
    """TF-IDF, reduced to a dense vector."""
    weights: Any = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|^$").fit_transform(texts)
    if weights.shape[1] <= TEXT_DIMENSIONS:
        return np.asarray(weights.toarray())
    return np.asarray(normalize(TruncatedSVD(TEXT_DIMENSIONS, random_state=0).fit_transform(weights)))


def to_top_clicked(
    vectors: np.ndarray, queries: np.ndarray, clicks: np.ndarray, positions: np.ndarray, metric: str
) -> np.ndarray:
    """For pairs sorted by query: the mean similarity to its other clicked documents among its five best-placed."""
    result = np.full(len(queries), np.nan)
    usable = np.flatnonzero(~np.isnan(vectors[:, 0]))
    query_starts = np.flatnonzero(np.diff(queries[usable])) + 1
    for rows in np.split(usable, query_starts):
        top = rows[np.argsort(positions[rows], kind="stable")[:TOP_RANKS]]
        if len(top := top[clicks[top] > 0]):
            distances = pairwise_distances(vectors[rows], vectors[top], metric)
            similar = np.maximum(1 - distances, 0) if metric == "cosine" else 1 / (1 + distances)
            others = rows[:, None] != top
            result[rows] = np.divide(
                (similar * others).sum(axis=1), others.sum(axis=1), out=result[rows], where=others.any(axis=1)
            )
    return result


def clusters(vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """A number for each group of one query's look-alikes. A document with no vector stands alone."""
    known = ~np.isnan(vectors[:, 0])
    distinct, inverse = np.unique(vectors[known], axis=0, return_inverse=True)
    labels = -1 - np.arange(len(queries))  # each its own, and below those of k-means
    count = min(int(2 * np.sqrt(len(distinct))), len(distinct), MAX_CLUSTERS)
    labels[known] = MiniBatchKMeans(count, random_state=0, n_init=1).fit_predict(distinct)[inverse]
    return np.unique(np.column_stack([queries, labels]), axis=0, return_inverse=True)[1]
