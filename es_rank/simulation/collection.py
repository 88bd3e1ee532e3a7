"""A catalogue with queries and graded answers, and each query's best text matches."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import bm25s
import numpy as np

from es_rank.simulation.policy import NO_HIT, PAGE

CANDIDATES = 200


class Product(NamedTuple):
    id: str
    text: str
    category: str | None = None


class Matches(NamedTuple):
    """One query's candidates, most relevant first."""

    products: np.ndarray  # places in the collection's products
    relevance: np.ndarray


@dataclass(frozen=True)
class Collection:
    products: list[Product]
    grades: Mapping[str, Mapping[str, float]]  # by query and product id, from 0 to 1
    matches: dict[str, Matches]

    @classmethod
    def ranked_by_bm25(cls, products: list[Product], grades: Mapping[str, Mapping[str, float]]) -> Collection:
        """As the engine would with its defaults. A query that matches nothing is left out of `matches`."""
        index = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
        index.index(_words([product.text for product in products]), show_progress=False)
        matches = {}
        for query, terms in zip(grades, _words(list(grades)), strict=True):
            scores = index.get_scores(terms).astype(float) if terms else np.zeros(0)
            best = np.argsort(-scores, kind="stable")[: min(CANDIDATES, np.count_nonzero(scores))]
            if len(best):
                matches[query] = Matches(best, scores[best])
        return cls(products, grades, matches)

    @cached_property
    def products_by_place(self) -> np.ndarray:
        return self._padded([each.products for each in self.matches.values()], NO_HIT)

    @cached_property
    def relevance_by_place(self) -> np.ndarray:
        return self._padded([each.relevance for each in self.matches.values()], 0)

    @staticmethod
    def _padded(rows: list[np.ndarray], filler: int) -> np.ndarray:
        """Queries × candidates, with a spare last column that NO_HIT falls in."""
        width = max(PAGE, *map(len, rows)) + 1
        return np.array([np.pad(row, (0, width - len(row)), constant_values=filler) for row in rows])


def _words(texts: list[str]) -> list[list[str]]:
    return list(bm25s.tokenize(texts, stopwords=None, token_pattern=r"\w+", return_ids=False, show_progress=False))
