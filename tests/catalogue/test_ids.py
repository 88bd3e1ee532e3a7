"""A logged id finds its document however the index holds it."""

import pytest

from tests.support.logs import count
from tests.support.shop import ids

LOWER_CASE = {"type": "keyword", "normalizer": "lowercase"}


@pytest.mark.parametrize("category", [None, "category"])
@pytest.mark.parametrize(
    ("mapping", "held", "logged"),
    [
        ({"type": "keyword"}, ["v1", "v2", "v3"], ("v3", "v2")),
        (LOWER_CASE, "Ab-1", ("AB-1", "Ab-1")),
        ({"type": "long"}, 12, ("012", "12.0")),
        ({"type": "keyword"}, "12.0", ("12", "12.0")),
    ],
)
@pytest.mark.sampled(3)
def test_a_documents_ids_add_up(new_shop, client, mapping, held, logged, category):
    shop = new_shop({})
    client.indices.put_mapping(index=shop.name, body={"properties": {"code": mapping}})
    codes = {"other": "8", "shirt": held, "twin": "7"}
    shop.add({key: {"title": "shoes", "category": "c", "code": code} for key, code in codes.items()})
    rows = [count(logged[0], 100, 0), count(logged[1], 900, 400), count("7", 1000, 400), count("8", 1000, 10)]
    assert shop.update(rows, settings={"id_field": "code", "category_field": category}).unknown == 0
    values = shop.values()
    assert values["shirt"] == values["twin"] != values["other"]
    hits = shop.ranker().search({"query": {"match": {"title": "shoes"}}}, query="shoes").hits
    multipliers = dict(zip(ids(hits), (hit["_es_rank"]["multiplier"] for hit in hits), strict=True))
    assert multipliers["shirt"] == pytest.approx(multipliers["twin"])
    assert multipliers["twin"] > 2 * multipliers["other"]


def test_ids_that_the_field_tells_apart_stay_apart(new_shop):
    shop = new_shop({key: {"title": "shoes"} for key in ("7", "ab")})
    assert shop.update([count(key, 100, 10) for key in ("7", "007", "ab", "AB")]).unknown_examples == ["007", "AB"]
