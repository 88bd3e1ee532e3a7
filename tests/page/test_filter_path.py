import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from es_rank.page.filter_path import filtered

KEYS = st.sampled_from(["a", "b", "ab", "a.b", "b?", "_source"])
VALUES = st.recursive(
    st.sampled_from([0, "", "x", False, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
STEPS = st.sampled_from(["a", "b", "a", "b", "*", "**", "a*", "*b", "a*b", r"a\.b", "b?", "*?", "_source"])
PATHS = st.builds(
    lambda sign, start, steps: sign + ".".join([start, *steps]),
    st.sampled_from(["", "-", " "]),
    st.sampled_from(["_source", "_source", "*", "**", "_id"]),
    st.lists(STEPS, max_size=3),
)


@pytest.fixture(scope="module")
def shelf(module_shop):
    """An index that takes any source."""
    return module_shop({}, mappings={"dynamic": False})


@settings(max_examples=600)
@given(st.dictionaries(KEYS, VALUES, min_size=2), st.lists(PATHS, min_size=1, max_size=4))
@pytest.mark.slow
def test_any_paths_give_what_the_engine_gives(shelf, is_elasticsearch, source, paths):
    source.pop("_source", None)  # reserved at the top of a document
    shelf.client.index(index=shelf.name, id="any", body=source)
    whole = shelf.client.get(index=shelf.name, id="any")
    expected = shelf.client.get(index=shelf.name, id="any", filter_path=",".join(paths))
    untouched = copy.deepcopy(whole)
    assert filtered(whole, paths, keep_empty=is_elasticsearch) == expected
    assert filtered(whole, ",".join(paths), keep_empty=is_elasticsearch) == expected
    assert whole == untouched


@pytest.mark.parametrize(
    "paths",
    [
        "hits.hits._id,hits.total",
        "hits.hits._source,-**.price",
        "aggregations.**.key",
        "-took,-hits.hits._source.*",
        "nothing",
        "hits.total,,",
    ],
)
@pytest.mark.parametrize("size", [0, 2])
def test_a_search_reply(new_shop, is_elasticsearch, paths, size):
    shop = new_shop({key: {"title": "shoes", "category": key, "price": 1} for key in "ab"})
    body = {"size": size, "aggs": {"kinds": {"terms": {"field": "category"}}}}
    assert filtered(shop.search(body), paths, keep_empty=is_elasticsearch) == shop.search(body, filter_path=paths)


def test_no_paths_filter_nothing():
    assert filtered({"a": {}}, "") == filtered({"a": {}}, []) == {"a": {}}


def test_what_was_empty_already_can_be_kept():
    assert filtered({"a": [], "b": [{"c": 1}]}, "-*.c", keep_empty=True) == {"a": []}
