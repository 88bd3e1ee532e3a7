import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from es_rank import Config, caps
from es_rank.offline.ranking import Learned, Match
from es_rank.page.candidates import from_lists
from es_rank.page.compose import Composer
from es_rank.page.personal import PERSONAL_DEPTH, Personal, personalised
from es_rank.stored.model import Fit, Model
from es_rank.stored.queries import QueryEvidence
from es_rank.stored.values import Values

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
    values = {str(n): Values(*each[1:4]) for n, each in enumerate(documents)}
    matches = [Match(str(n), each[0], f"c{n % 3}", each[4]) for n, each in enumerate(documents)]
    return Learned(MODEL, None, values, {}, evidence or {}, {}).lists(
        config, "q", sorted(matches, key=lambda each: -each.relevance)
    )


def page_of(lists, seed, start=0, size=10):
    return Composer(lists.organic, from_lists(lists.candidates), lists.boost, str(seed)).page(start, size)


@settings(max_examples=300)
@given(DOCUMENTS, CONFIGS, st.lists(st.integers(1, 25), min_size=1), st.integers())
def test_pages_of_any_sizes_show_every_match_once(documents, config, sizes, seed):
    lists, shown = lists_of(documents, config), []
    for size in itertools.cycle(sizes):
        if not (page := page_of(lists, seed, len(shown), size)):
            break
        shown += page
    assert sorted(hit.key for hit in shown) == sorted(hit.key for hit in lists.organic)
    assert all(hit.slot == "organic" for hit in shown[:1])


@settings(max_examples=300)
@given(DOCUMENTS, CONFIGS, st.integers())
def test_promotion_keeps_the_guard_and_the_pins(documents, config, seed):
    lists = lists_of(documents, config)
    organic, page = lists.organic[:10], page_of(lists, seed)
    pins = [hit.key for hit in organic if hit.relevance > 10 * organic[-1].relevance]
    assert [hit.key for hit in page[: len(pins)]] == pins
    assert all(hit.relevance >= 0.5 * organic[-1].relevance for hit in page if hit.slot != "organic")
    assert not any(hit.head for hit in page if hit.slot == "tail")
    if not config.explore and not any(hit.head for hit in organic):
        assert {hit.key for hit in page} == {hit.key for hit in organic}


@settings(max_examples=300)
@given(
    st.lists(st.booleans(), min_size=60, max_size=60), CONFIGS, st.integers(0, 30), st.integers(1, 30), st.integers()
)
def test_any_page_has_its_floor_while_the_tail_lasts(in_head, config, start, size, seed):
    documents = [(3, 9 - n / 10, head, n % 2 == 0, False) for n, head in enumerate(in_head)] + [
        (2, 1, False, True, False)
    ] * 80
    page = page_of(lists_of(documents, config), seed, start, size)
    is_first_place_head = start == 0 and page[0].head
    assert sum(not hit.head for hit in page) >= min(int(config.tail_floor * size), size - is_first_place_head)


@pytest.mark.parametrize("size", [10, 30])
def test_logged_propensities_are_the_true_frequencies(size):
    documents = [(3, 5, True, True, False)] * 40 + [(2 + n / 40, 1, False, False, n == 0) for n in range(24)]
    config, sessions = Config(tail_floor=0), 4000
    lists = lists_of(documents, config)
    pages = [page_of(lists, seed, size=size) for seed in range(sessions)]
    picks = Counter((hit.key, hit.propensity) for page in pages for hit in page if hit.slot == "explore")
    assert picks.total() / sessions == pytest.approx(0.1 * size, rel=0.05)
    for (_, propensity), times in picks.items():
        assert times / sessions == pytest.approx(propensity, abs=0.025)
    assert sum(any(hit.swapped for hit in page) for page in pages) / sessions == pytest.approx(0.1, abs=0.015)


def test_exploration_favours_the_new_and_the_promising():
    documents = [(3, 5, True, True, False)] * 10 + [(2, 1, False, False, n == 0) for n in range(4)]
    evidence = {
        ("q", None): QueryEvidence([*map(str, range(10)), "12", "13"], [20] * 10 + [0.3, 0], [100] * 10 + [0.3, 2])
    }
    lists = lists_of(documents, Config(), evidence)
    picks = Counter(hit.key for seed in range(2000) for hit in page_of(lists, seed) if hit.slot == "explore")
    assert min(picks["10"], picks["12"]) > picks["11"] > picks["13"] > 0


@given(DOCUMENTS, st.floats(0, 1), st.floats(0.1, 1), st.floats(0, 1))
def test_personalisation_moves_hits_only_within_its_band(documents, strength, band, affinity):
    organic = lists_of(documents, Config()).organic
    reordered = personalised(organic, Personal(strength, band, {"category=c1": affinity}))
    assert sorted(hit.key for hit in reordered) == sorted(hit.key for hit in organic)
    most = caps(Config(lambda_max=strength, personal_band=band)).personal
    for place, (before, after) in enumerate(zip(organic, reordered, strict=True)):
        if place >= PERSONAL_DEPTH or before.score < band * organic[0].score:
            assert after.key == before.key
        assert all(later.score <= after.score * most * (1 + 1e-9) for later in reordered[place:])
        assert after.moved_by in (None, "category=c1")
