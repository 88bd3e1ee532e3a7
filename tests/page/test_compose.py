from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from es_rank import Config, caps
from es_rank.evaluation.offline import Learned, Match
from es_rank.model import Fit, Model, QueryEvidence
from es_rank.page.candidates import fetched
from es_rank.page.compose import Composer
from es_rank.page.personal import HEAD, Personal, personalised

MODEL = Model("v", 0, Fit("rate", 0.1, 30, 0.1, 0.5, 0.1, 10, [1.0]))
SHARE = st.sampled_from([0, 0.1, 0.15, 0.5, 1])
CONFIGS = st.builds(Config, explore=SHARE, tail_floor=SHARE, swap=SHARE)
# Relevance, lift, in the head, settled, new.
DOCUMENTS = st.lists(
    st.tuples(
        st.sampled_from([1, 2, 2, 3, 3, 3, 500]),
        st.floats(0.1, 9),
        st.booleans(),
        st.booleans(),
        st.booleans(),
    ),
    max_size=60,
)


def lists_of(documents, config, evidence=None):
    values = {str(n): each[1:4] for n, each in enumerate(documents)}
    matches = [Match(str(n), each[0], f"c{n % 3}", each[4]) for n, each in enumerate(documents)]
    return Learned(MODEL, values, {}, evidence or {}, {}).lists(
        config, "q", sorted(matches, key=lambda each: -each.relevance)
    )


def page_of(lists, config, seed, start=0, size=10):
    return Composer(lists.organic, fetched(lists.candidates), config, lists.boost, str(seed)).page(start, size)


@settings(max_examples=300)
@given(DOCUMENTS, CONFIGS, st.integers(1, 20), st.integers(1, 20), st.integers())
def test_pages_show_every_match_once_even_after_a_shorter_first_page(documents, config, first, size, seed):
    lists, first = lists_of(documents, config), min(first, size)
    pages = [page_of(lists, config, seed, 0, first)] + [
        page_of(lists, config, seed, start, size) for start in range(first, len(documents), size)
    ]
    assert sorted(hit.key for page in pages for hit in page) == sorted(hit.key for hit in lists.organic)
    assert all(page[0].slot == "organic" for page in pages if page)


@settings(max_examples=300)
@given(DOCUMENTS, CONFIGS, st.integers(2, 20), st.integers())
def test_promotion_keeps_the_floor_the_guard_and_the_pins(documents, config, size, seed):
    lists = lists_of(documents, config)
    organic, page = lists.organic[:size], page_of(lists, config, seed, size=size)
    if len(organic) < size:
        return
    guard = 0.5 * organic[-1].relevance
    pins = [hit.key for hit in organic if hit.relevance > 10 * organic[-1].relevance]
    assert [hit.key for hit in page[: len(pins)]] == pins
    assert all(hit.relevance >= guard for hit in page if hit.slot != "organic")
    assert not any(hit.head for hit in page if hit.slot == "tail")

    fixed = organic[: max(len(pins), 1)]
    available = sum(not hit.head for hit in organic) + sum(
        not hit.head and hit.relevance >= guard for hit in lists.organic[size:]
    )
    assert sum(not hit.head for hit in page) >= min(
        int(config.tail_floor * size), available, size - sum(hit.head for hit in fixed)
    )
    if not config.explore and sum(not hit.head for hit in organic) >= int(config.tail_floor * size):
        assert {hit.key for hit in page} == {hit.key for hit in organic}


@pytest.mark.parametrize("size", [5, 10, 25])
def test_logged_propensities_are_the_true_frequencies(size):
    documents = [(3, 5, True, True, False)] * 25 + [(2 + n / 20, 1, False, False, n == 0) for n in range(12)]
    config, sessions = Config(tail_floor=0), 4000
    lists = lists_of(documents, config)
    pages = [page_of(lists, config, seed, size=size) for seed in range(sessions)]
    picks = Counter((hit.key, hit.propensity) for page in pages for hit in page if hit.slot == "explore")
    assert picks.total() / sessions == pytest.approx(0.1 * size, rel=0.05)
    for (_, propensity), times in picks.items():
        assert times / sessions == pytest.approx(propensity, abs=0.025)
    assert sum(any(hit.swapped for hit in page) for page in pages) / sessions == pytest.approx(0.1, abs=0.015)


def test_exploration_favours_the_new_and_the_promising():
    documents = [(3, 5, True, True, False)] * 10 + [(2, 1, False, False, n == 0) for n in range(4)]
    evidence = {"q": QueryEvidence([*map(str, range(10)), "12", "13"], [20] * 10 + [0.3, 0], [100] * 10 + [0.3, 4.5])}
    lists = lists_of(documents, Config(), evidence)
    picks = Counter(hit.key for seed in range(2000) for hit in page_of(lists, Config(), seed) if hit.slot == "explore")
    assert [key for key, _ in picks.most_common()] == ["10", "12", "11", "13"]


@given(DOCUMENTS, st.floats(0, 1), st.floats(0.1, 1), st.floats(0, 1))
def test_personalisation_moves_hits_only_within_its_band(documents, strength, band, affinity):
    organic = lists_of(documents, Config()).organic
    reordered = personalised(organic, Personal(strength, band, {"category=c1": affinity}))
    assert sorted(hit.key for hit in reordered) == sorted(hit.key for hit in organic)
    most = caps(Config(lambda_max=strength, personal_band=band)).personal
    for place, (before, after) in enumerate(zip(organic, reordered, strict=True)):
        if place >= HEAD or before.score < band * organic[0].score:
            assert after.key == before.key
        assert all(later.score <= after.score * most * (1 + 1e-9) for later in reordered[place:])
        assert after.moved_by in (None, "category=c1")
