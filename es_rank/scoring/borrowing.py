"""A query with little history leans on the known queries most like it, until it has evidence of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from es_rank.scoring.query_pop import believed
from es_rank.scoring.spellings import Spellings, words_of
from es_rank.stored.lenders import MAX_TEXT_LENGTH, LenderPart, Loan
from es_rank.stored.model import Fit
from es_rank.stored.queries import PairEvidence, QueryEvidence

MAX_LENDERS, MIN_LIKENESS, LIKENESS_POWER = 10, 0.18, 6
MIN_SHARE_OF_LIKEST = 0.6  # of its likeness. Below that, a lender's weight is too small to matter
# All lenders together are worth this many clicks: on a result or, with no impressions, on the query.
BORROWED_CLICKS = 5.0
# They are worth less where their weights add up to less than this,
FULL_WEIGHT = 0.1
# and nothing once this many people have chosen the query's own results.
OWN_PEOPLE = 10
_NOTHING = PairEvidence(clicks=0.0, examinations=0.0, people=0.0, resting=False)


class Offer(NamedTuple):
    loan: Loan
    likeness: float
    names_another_thing: bool  # so that it lends nothing

    @property
    def weight(self) -> float:
        return self.loan.weight * self.likeness**LIKENESS_POWER


class Lenders:
    def __init__(self, parts: Iterable[LenderPart] = ()) -> None:
        self._texts: list[str] = []
        self._loans: list[str] = []
        for part in parts:
            self._texts += part.texts
            self._loans += part.loans
        self._spellings = Spellings(self._texts)

    def offers(self, query: str) -> list[Offer]:
        """To a normalised query. The weightiest come first, and those that lend nothing last."""
        if len(query) > 2 * MAX_TEXT_LENGTH:
            return []
        typed, offers, least = words_of(query), [], 0.0
        for place, likeness in self._spellings.nearest(query, MIN_LIKENESS):
            if likeness < least:
                break
            if (loan := Loan.from_json(self._loans[place])).source != query:
                offers.append(Offer(loan, likeness, self._differ(typed, _meaning(self._texts[place], loan))))
                if not offers[-1].names_another_thing:
                    least = max(least, MIN_SHARE_OF_LIKEST * likeness)
        return sorted(offers, key=lambda offer: (offer.names_another_thing, -offer.weight))[:MAX_LENDERS]

    def _differ(self, typed: list[str], theirs: list[str]) -> bool:
        """Whether a number or a known word stands in place of one of theirs: 14 for 15, or men's for women's."""
        own_numbers, their_numbers = (Counter(word for word in words if word[0].isdigit()) for words in (typed, theirs))
        if own_numbers - their_numbers and their_numbers - own_numbers:
            return True
        lacking = _lacking(typed, theirs)
        misspelt = sum(word not in self._spellings.words for word in lacking)
        return len(lacking) > misspelt and len(_lacking(theirs, typed)) > misspelt


def _meaning(text: str, loan: Loan) -> list[str]:
    """A lender's words or, in a chain that only adds to them, those of the narrower query."""
    words = words_of(text)
    if loan.source == text or _lacking(words, narrower := words_of(loan.source)):
        return words
    return narrower


def _lacking(words: list[str], others: list[str]) -> list[str]:
    """Those that `others` do not have, even cut short, or split or joined in another way."""
    endings = "".join(" " + "".join(others[start:]) for start in range(len(others)))
    return [
        word
        for before, word in pairwise(["", *words])
        if f" {word}" not in endings and f" {before}{word}" not in endings
    ]


def is_borrowing(own: QueryEvidence) -> bool:
    return sum(own.people) < OWN_PEOPLE


def with_borrowed(own: QueryEvidence, offers: list[Offer], fit: Fit) -> QueryEvidence:
    """Borrowed clicks bring no people, so they prove no result."""
    offers = [offer for offer in offers if not offer.names_another_thing]
    if not (offers and is_borrowing(own)):
        return own
    need = 1 - sum(own.people) / OWN_PEOPLE
    per_weight = need * BORROWED_CLICKS / max(sum(offer.weight for offer in offers), FULL_WEIGHT)
    clicks: defaultdict[str, float] = defaultdict(float)
    examinations: defaultdict[str, float] = defaultdict(float)
    for offer in offers:
        worth = per_weight * offer.weight
        for key, rate in zip(offer.loan.ids, _rates(offer.loan, fit), strict=True):
            clicks[key] += worth * rate
            examinations[key] += worth / fit.pair_prior if fit.basis == "rate" else 0.0
    rows = own.by_id()
    for key, added in clicks.items():
        row = rows.get(key, _NOTHING)
        rows[key] = PairEvidence(row.clicks + added, row.examinations + examinations[key], row.people, row.resting)
    return own.with_pairs(rows)


def _rates(loan: Loan, fit: Fit) -> list[float]:
    """Each result's lift or, with no impressions, its share of the clicks."""
    if fit.basis == "count":
        return [each / loan.total_clicks for each in loan.clicks]
    lifts = fit.pair_posterior(np.array(loan.clicks), np.array(loan.examinations)).mean
    rates: list[float] = believed(lifts, np.array(loan.people), fit.engaged_share).tolist()
    return rates
