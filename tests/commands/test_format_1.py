"""What release 0.1.0 stored opens whole. The release itself writes it, out of this repository's history."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import es_rank
from es_rank import Config, Ranker
from tests.serving.test_personal import SETTINGS, history
from tests.support.logs import count, counted, searches, write_csv
from tests.support.shop import PLAIN_PAGE, SHOES, graded, ids, shoes

pytestmark = [pytest.mark.needs("painless", "mustache", "reindex"), pytest.mark.sampled(2)]

RELEASE = "03d8920"
ROOT = Path(__file__).resolve().parents[2]
REVERSED = [count(f"d{n}", 1000, 410 - 10 * n) for n in range(40)]
EVERY_HIT = SHOES | {"size": 300}


@pytest.fixture(scope="module")
def release(tmp_path_factory, url):
    """Runs Python with the release as `es_rank` and a `client`, and returns the JSON of its last line's value."""
    archive = subprocess.run(["git", "archive", RELEASE, "es_rank", "templates"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")

    def run(*lines):
        start = [
            "import es_rank, json",
            "assert es_rank.MAPPING.keys() == {'es_rank'}",
            f"client = es_rank.connect({url!r})",
        ]
        code = "\n".join([*start, *lines[:-1], f"print(json.dumps({lines[-1]}, default=str))"])
        done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, env=os.environ)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def updating(shop, rows, **settings):
    return f"es_rank.update(client, {shop.name!r}, {str(shop.log(rows))!r}, config=es_rank.Config(**{settings!r}))"


def scoring(shop):
    ranker = f"es_rank.Ranker(client, {shop.name!r}, es_rank.Config(**{PLAIN_PAGE!r}))"
    return f"{{hit['_id']: hit['_score'] for hit in {ranker}.search({EVERY_HIT!r}).hits}}"


def scores(shop, query=None):
    page = shop.ranker(**PLAIN_PAGE).search(EVERY_HIT, query=query)
    assert page.ranked
    assert all(hit["_source"].keys() == {"title", "category", "price"} for hit in page.hits)
    return {hit["_id"]: hit["_score"] for hit in page.hits}


def multipliers(shop, boosted):
    """Rewriting documents changes their relevance a little, until the engine merges the old copies away."""
    plain = shop.scores(SHOES)
    return {key: score / plain[key] for key, score in boosted.items()}


def holders(shop, name):
    return {key for key, source in shop.sources().items() if name in source}


def test_the_old_model_serves_then_migrates_rolls_back_and_uninstalls(new_shop, release, client):
    shop = new_shop(shoes(300), mappings={"dynamic": "strict"})
    install = f"es_rank.export(client, {shop.name!r}, install=True)"
    bundle, old = release(updating(shop, graded(40)), f"[{install}, {scoring(shop)}]")
    old = multipliers(shop, old)

    def by_template():
        reply = client.search_template(index=shop.name, body={"id": bundle["template"], "params": EVERY_HIT})
        return multipliers(shop, {hit["_id"]: hit["_score"] for hit in reply["hits"]["hits"]})

    assert multipliers(shop, scores(shop)) == pytest.approx(old)
    assert ids(shop.ranker(**PLAIN_PAGE).search(SHOES).hits)[:3] == ["d39", "d38", "d37"]
    assert by_template() == pytest.approx(shop.multipliers())
    for_query = shop.multipliers(query="shoes", w=0)
    assert for_query["d0"] < for_query["d20"] < for_query["d30"] < for_query["d39"]

    assert shop.update(REVERSED).written == 40
    assert (holders(shop, "es_rank"), len(holders(shop, "_es_rank"))) == (set(), 40)
    assert not shop.scores({"query": {"simple_query_string": {"query": "false"}}})
    assert '"es_rank.' not in json.dumps(shop.ranker().rewrite(SHOES)).replace("'", '"')
    assert next(iter(scores(shop))) in ("d0", "d1")
    assert by_template() == pytest.approx(shop.multipliers())

    es_rank.rollback(client, shop.name)
    assert multipliers(shop, scores(shop)) == pytest.approx(old)
    assert by_template() == pytest.approx(shop.multipliers())
    es_rank.uninstall(client, shop.name)
    assert shop.sources() == shoes(300)


def test_rollback_and_uninstall_need_no_update_first(new_shop, release, client):
    shop = new_shop(shoes(40))
    old = release(updating(shop, graded(40)), f"old = {scoring(shop)}", updating(shop, REVERSED), "old")
    es_rank.rollback(client, shop.name)
    assert list(scores(shop)) == list(old)
    assert es_rank.uninstall(client, shop.name).written == 40
    assert shop.sources() == shoes(40)


def test_a_rollback_across_the_change_keeps_the_settings_in_force(new_shop, release, client):
    shop = new_shop(shoes(40))
    release(updating(shop, graded(40), w_query=1))
    shop.update(REVERSED, settings={"w_query": 1})
    es_rank.rollback(client, shop.name)
    assert (
        max(hit["_es_rank"]["signals"]["query"] for hit in Ranker(client, shop.name).search(SHOES, query="shoes").hits)
        < 2
    )


def test_values_that_a_reindex_copied_are_migrated_too(new_shop):
    old = {"es_rank": {"lift": 1.5, "head": False, "settled": True}}
    shop = new_shop({key: source | old for key, source in shoes(10).items()})
    assert shop.update(graded(5)).written == 10
    assert not holders(shop, "es_rank")


def test_a_half_migrated_index_ranks_whole(new_shop, release, proxy):
    shop = new_shop(shoes(40))
    old = multipliers(shop, release(updating(shop, graded(40)), scoring(shop)))
    proxy.fault = lambda request: (
        proxy.reject_items(request, lambda key: key < "d3", 400, "bad") if request.updates else None
    )
    with pytest.raises(es_rank.WriteError):
        shop.update(graded(40), client=proxy.client())
    assert holders(shop, "es_rank") and holders(shop, "_es_rank")
    assert multipliers(shop, scores(shop)) == pytest.approx(old)


def test_an_indexer_of_the_users_own_goes_on_working(new_shop, release, client):
    shop = new_shop(shoes(40), mappings={"dynamic": "strict"})
    settings = {"write_documents": False}
    stored = release(updating(shop, graded(40), **settings), f"es_rank.current_values(client, {shop.name!r}).by_id")
    shop.add({key: source | {"es_rank": stored[key]} for key, source in shoes(40).items()})
    before, values = shop.multipliers(), es_rank.current_values(client, shop.name)
    assert values.by_id == stored
    shop.add({key: values.add_to(source, key) for key, source in list(shop.sources().items())[:20]})
    assert shop.multipliers() == pytest.approx(before)
    shop.update(graded(40), settings=settings)
    assert shop.multipliers() == pytest.approx(before)
    assert len(holders(shop, "es_rank")) == 20


def test_profiles_dismissals_and_forgetting_carry_over(new_shop, release):
    shop = new_shop(shoes(12))
    ranker = f"es_rank.Ranker(client, {shop.name!r})"
    undo = f"[{ranker}.forget('user-s0'), {ranker}.dismiss('user-s2', 'category=c1')]"
    release(updating(shop, history(), **SETTINGS), undo)
    for _ in range(2):
        interests = [shop.ranker().interests(user) for user in ("fan@example.com", "user-s0", "user-s2")]
        assert interests == [{"category=c2": 0.75}, {}, {}]
        shop.update(history(), settings=SETTINGS)


def test_its_rollups_and_settings_file_are_read(new_shop, release, tmp_path, client):
    shop, log = new_shop(shoes(5)), write_csv(tmp_path / "log.csv", searches())
    rolled, settings = tmp_path / "rolled.parquet", tmp_path / "es-rank.toml"
    release(f"es_rank.init(client, {shop.name!r}, {str(settings)!r})", f"es_rank.rollup({str(log)!r}, {str(rolled)!r})")
    assert counted(rolled) == counted(log) != []
    assert Config.load(settings) == Config(category_field="category")
    assert Ranker(client, shop.name, Config.load(settings)).search(SHOES).reason == "no_model"
