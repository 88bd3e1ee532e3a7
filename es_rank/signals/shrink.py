"""Shrink each document's rate towards a prior that is fitted to them all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.signals import prior
from es_rank.signals.prior import Prior, Sums
from es_rank.signals.queries import query_evidence
from es_rank.signals.weigh import Weighed
from es_rank.stored.model import Fit
from es_rank.stored.values import NEUTRAL
from es_rank.tables.database import Table, statement

# The least that the prior is worth, in clicks. Two lucky clicks lift a document by at most 2/3.
DOCUMENT_PRIOR_CLICKS = 3.0
HEAD_QUANTILE = 0.8
# A document keeps a flag until it is well below the flag's line, so that flags do not flicker.
KEPT_ABOVE = 0.7


@dataclass(frozen=True)
class Signals:
    fit: Fit
    # A row for each logged id in the catalogue: doc_id, first_day, lift, head and settled. near_head and near_settled
    # say whether a document that has the flag may keep it.
    documents: Table
    categories: Table  # category, and the lift of its documents that have no evidence
    queries: Table  # query, scope (NULL for all of them together), and the fields of their QueryEvidence
    lenders: Table  # see lenders.py


class _Lifts(NamedTuple):
    prior: Prior
    of_documents: np.ndarray
    of_categories: np.ndarray


def fit_signals(weighed: Weighed, catalogue: Catalogue, config: Config) -> Signals:
    database = weighed.cells.database
    categories = database.create(
        "categories",
        f"""SELECT category, row_number() OVER (ORDER BY category) - 1 AS number
            FROM (SELECT DISTINCT category FROM {catalogue.products} WHERE category IS NOT NULL)""",
    )
    names = database.arrow(f"SELECT category FROM {categories} ORDER BY number")["category"]
    documents = database.arrow(
        statement(
            "signals/known_documents",
            pairs=weighed.pairs.sums,
            prior_people=weighed.pairs.prior_people,
            products=catalogue.products,
            categories=categories,
            no_category=prior.NO_GROUP,
            min_people=config.min_people,
        )
    )
    sums = _sums(documents)
    if weighed.feed.basis == "rate":
        lifts = _lifts_of_rates(sums, documents["category"].to_numpy(), len(names))
        evidence = sums.examinations * lifts.prior.mean  # the clicks that an average document would have earned
    else:
        lifts, evidence = _lifts_of_counts(sums, len(names)), sums.clicks

    identity = {name: documents[name] for name in ("doc_id", "first_day")}
    flags = _flags(documents, evidence, catalogue.size)
    pair_prior, queries, lenders = query_evidence(weighed, catalogue, config)
    return Signals(
        _fit(weighed, lifts.prior, lifts.of_documents[sums.clicks > 0], pair_prior),
        database.put("document_signals", identity | {"lift": _rounded(lifts.of_documents)} | flags),
        database.put("category_signals", {"category": names, "lift": _rounded(lifts.of_categories)}),
        queries,
        lenders,
    )


def head_line(clicks: np.ndarray, catalogue_size: int) -> float:
    """The 80th percentile of decayed clicks over the whole catalogue. A document with none is never above it."""
    unlogged = max(catalogue_size - len(clicks), 0)
    # The percentile's place among the logged documents, of which -1 stands for all the others.
    place = HEAD_QUANTILE * (len(clicks) + unlogged - 1) - unlogged
    line = np.interp(place, np.arange(-1, len(clicks)), np.append(0, np.sort(clicks)))
    return max(float(line), 1e-6)


def _lifts_of_rates(sums: Sums, categories: np.ndarray, category_count: int) -> _Lifts:
    fitted = prior.fit(sums, DOCUMENT_PRIOR_CLICKS)
    if not category_count:
        return _Lifts(fitted, fitted.lifts(sums), np.ones(0))
    of_categories = prior.group_lifts(sums, categories, category_count, fitted, DOCUMENT_PRIOR_CLICKS)
    parents = np.where(categories == prior.NO_GROUP, NEUTRAL, of_categories[categories])
    # Documents differ less within a category than across them all, so the prior is worth more.
    within = Prior(fitted.mean, prior.fit(sums.scaled(parents), DOCUMENT_PRIOR_CLICKS).strength)
    return _Lifts(within, within.lifts(sums, parents), of_categories)


def _lifts_of_counts(sums: Sums, category_count: int) -> _Lifts:
    """With no impressions, silence is no evidence against a document, so counts only add to the prior."""
    clicked = sums.clicks[sums.clicks > 0]
    typical = max(float(np.median(clicked)) if len(clicked) else 0.0, DOCUMENT_PRIOR_CLICKS)
    return _Lifts(Prior(typical, 1.0), 1 + sums.clicks / typical, np.ones(category_count))


def _flags(documents: pa.Table, evidence: np.ndarray, catalogue_size: int) -> dict[str, np.ndarray]:
    clicks = documents["clicks"].to_numpy()
    if not clicks.any():  # the logs hold only carts and purchases
        clicks = documents["engagement"].to_numpy()
    clicks, evidence = np.round(clicks, 6), np.round(evidence, 6)
    line = head_line(np.repeat(clicks, documents["copies"].to_numpy()), catalogue_size)
    return {
        "head": clicks >= line,
        "near_head": clicks >= line * KEPT_ABOVE,
        "settled": evidence >= DOCUMENT_PRIOR_CLICKS,
        "near_settled": evidence >= DOCUMENT_PRIOR_CLICKS * KEPT_ABOVE,
    }


def _fit(weighed: Weighed, document_prior: Prior, clicked_lifts: np.ndarray, pair_prior: Prior) -> Fit:
    rate = document_prior.mean
    median, p99 = np.quantile(clicked_lifts, [0.5, 0.99]) if len(clicked_lifts) else (NEUTRAL, NEUTRAL)

    def rounded(value: float) -> float:
        return float(_rounded(np.array(value)))

    return Fit(
        basis=weighed.feed.basis,
        prior=rounded(rate),
        strength=rounded(document_prior.strength),
        k=rounded(rate * median),
        p99=rounded(rate * max(p99, NEUTRAL)),
        pair_prior=rounded(pair_prior.mean),
        pair_strength=rounded(pair_prior.strength),
        examination=weighed.examination.curve,
        engaged_share=weighed.pairs.engaged_share,
    )


def _sums(table: pa.Table) -> Sums:
    return Sums(*(table[name].to_numpy() for name in ("engagement", "examinations", "noise", "overlap")))


def _rounded(values: np.ndarray) -> np.ndarray:
    """To four significant digits, so that the order of a sum changes nothing that is stored."""
    scale = 10.0 ** (3 - np.floor(np.log10(values)))
    return np.asarray(np.round(values * scale) / scale)
