"""An update with nothing new returns at once, and only then."""

import pytest

import es_rank
from es_rank import Config
from tests.support.logs import write_csv
from tests.support.shop import graded, shoes

CONFIG = Config(category_field="category")


@pytest.fixture
def updated(new_shop, client, tmp_path, caplog):
    shop, log = new_shop(shoes(30)), write_csv(tmp_path / "log.csv", graded(20))

    def update(**options):
        """Its result, and whether it read the logs."""
        caplog.clear()
        with caplog.at_level("INFO", "es_rank"):
            result = es_rank.update(client, shop.name, tmp_path, **{"config": CONFIG} | options)
        return result, "Counting" in caplog.text

    assert update()[1]
    return shop, log, update


def test_it_gives_what_reading_everything_gives_even_after_an_ordinary_edit(updated, client):
    shop, _, update = updated
    client.update(index=shop.name, id="d3", body={"doc": {"price": 1}})
    (quick, has_read), (full, has_read_when_forced) = update(), update(force=True)
    assert (quick, has_read, has_read_when_forced) == (full, False, True)


CHANGES = {
    "more events": lambda shop, log: write_csv(log.with_name("next.csv"), graded(20, age=1)),
    "a corrected file": lambda shop, log: write_csv(log, graded(21)),
    "values erased": lambda shop, log: shop.add({"d19": shoes(30)["d19"]}),
    "values altered": lambda shop, log: shop.client.update(
        index=shop.name, id="d19", body={"doc": {"_es_rank": {"lift": 50}}}
    ),
    "one document for another": lambda shop, log: (
        shop.client.delete(index=shop.name, id="d29"),
        shop.add({"new": shoes(30)["d29"]}),
    ),
    "a new document": lambda shop, log: shop.add({"new": {"title": "shoes"}}),
    "another category": lambda shop, log: shop.client.update(
        index=shop.name, id="d25", body={"doc": {"category": "new"}}
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.sampled(3)
def test_any_change_is_read(updated, change):
    shop, log, update = updated
    CHANGES[change](shop, log)
    assert update()[1]


def test_so_is_a_new_setting_another_day_or_a_rollback(updated, client):
    shop, _, update = updated
    assert update(now="2026-03-21")[1]
    assert update(config=CONFIG.replace(w=0.2))[1]
    es_rank.rollback(client, shop.name)
    assert update(config=CONFIG.replace(w=0.2))[0].published


def test_so_is_a_corrected_id(updated, client):
    shop, _, update = updated
    config = Config(id_field="sku")
    client.indices.put_mapping(index=shop.name, body={"properties": {"sku": {"type": "keyword"}}})
    shop.add({f"d{n}": {"title": "shoes", "sku": f"d{n}" if n != 7 else "slip"} for n in range(20)})
    assert update(config=config)[0].unknown == 1
    client.update(index=shop.name, id="d7", body={"doc": {"sku": "d7"}})
    assert update(config=config)[0].unknown == 0
