import pytest
from hypothesis import given
from hypothesis import strategies as st

from es_rank.scoring.evidence import PairSignal
from es_rank.scoring.scopes import FEW_PEOPLE, in_scope
from es_rank.stored.model import Fit
from es_rank.stored.queries import QueryEvidence

PAIRS = st.lists(st.tuples(st.floats(0, 1e7), st.floats(0, 1e8), st.booleans()), min_size=1, max_size=30)
BASES = st.sampled_from(["rate", "count"])


def fit_of(basis="rate"):
    return Fit(basis, prior=0.1, strength=30, k=0.1, p99=0.4, pair_prior=0.1, pair_strength=10, examination=[1.0])


def evidence_of(pairs):
    clicks, examinations, resting = map(list, zip(*pairs, strict=True))
    return QueryEvidence([f"d{n}" for n in range(len(pairs))], clicks, examinations, people=clicks, resting=resting)


def multipliers(evidence, w_query=7, basis="rate"):
    signal = PairSignal(fit_of(basis), evidence, w_query)
    return [signal.neutral * signal.weights.get(key, 1) for key in (*evidence.ids, "untried")]


@given(PAIRS, st.floats(0, 100), BASES)
def test_every_multiplier_is_within_its_cap_and_the_least_is_one(pairs, w_query, basis):
    found = multipliers(evidence_of(pairs), w_query, basis)
    assert min(found) == pytest.approx(1)
    assert max(found) <= (1 + w_query) * (1 + 1e-9)


@given(PAIRS, BASES)
def test_more_clicks_in_no_more_examinations_never_earn_less(pairs, basis):
    found = list(zip(pairs, multipliers(evidence_of(pairs), basis=basis), strict=False))
    for (clicks, examinations, _), multiplier in found:
        worse = [each for (fewer, more, _), each in found if fewer <= clicks and more >= examinations]
        assert max(worse) <= multiplier * (1 + 1e-9)


def test_one_clear_answer_leads_the_untried_by_most_of_the_cap():
    best, *_, untried = multipliers(evidence_of([(500, 1000, False), *[(3, 300, False)] * 9]))
    assert best / untried > 5


def test_results_that_many_have_passed_over_are_not_ahead_of_the_untried():
    *_, poor, untried = multipliers(evidence_of([(5000, 10_000, False), *[(100, 10_000, False)] * 9]))
    assert poor <= untried


@given(PAIRS, st.lists(st.floats(0, 1), min_size=1, max_size=30), BASES)
def test_a_scope_has_its_own_evidence_and_part_of_the_rest(pairs, shares, basis):
    own_pairs = [(clicks * share, seen * share, False) for (clicks, seen, _), share in zip(pairs, shares, strict=False)]
    everywhere, own = evidence_of(pairs), evidence_of(own_pairs)
    merged = in_scope(everywhere, own, fit_of(basis)).by_id()
    for key, overall in everywhere.by_id().items():
        least = own.by_id()[key].clicks - FEW_PEOPLE if key in own.ids else 0
        assert least <= merged[key].clicks <= overall.clicks * (1 + 1e-9) + 1e-9
        assert merged[key].people == overall.people
    assert in_scope(everywhere, everywhere, fit_of(basis)) == everywhere
