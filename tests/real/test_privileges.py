"""The roles in docs/privileges.md are enough, and hold nothing to spare."""

import json
import warnings

import pytest

import es_rank
from es_rank import Config, EsRankError, Ranker
from tests.serving.test_personal import SETTINGS, history
from tests.support.lifecycle import reversed_grades
from tests.support.roles import documented, new_user
from tests.support.shop import SHOES, graded, ids, shoes

pytestmark = pytest.mark.needs("security")
FAN = "fan@example.com"
# More documents than one request may return, so that reading them takes a scroll.
NUMBER, WINDOW = 260, {"index.max_result_window": 120}
WRITING = "Update, rollback and uninstall"


class Site:
    """A shop, under the name by which a task knows it."""

    def __init__(self, shop, is_aliased, config):
        self.shop, self.admin, self.config = shop, shop.client, config
        self.name = f"{shop.name}-alias" if is_aliased else shop.name
        if is_aliased:
            self.admin.indices.put_alias(index=shop.name, name=self.name)
        self.side = f"es_rank-{self.name}"
        self.people = shop.log(history())
        self.counts = shop.log([row for age in range(4) for row in graded(NUMBER, age=age)])

    def role(self, engine, task):
        return documented(engine, task, name=self.name, indices=self.shop.name, side=self.side)

    def ranker(self, client):
        return Ranker(client, self.name, config=self.config)

    def update(self, client, *logs):
        return es_rank.update(client, self.name, list(logs), config=self.config, force=True)

    def publish(self):
        if not self.admin.indices.exists(index=self.side):
            self.update(self.admin, self.people, self.counts)

    def clear(self):
        self.admin.indices.delete(index=self.side, ignore_unavailable=True)
        self.shop.add(shoes(NUMBER))


def search(site, client):
    site.publish()
    visit = {"query": "shoes", "session_id": "s", "user_id": FAN, "recent": ["d1"]}
    ranker, expected = site.ranker(client), site.ranker(site.admin).search(SHOES, **visit)
    page = ranker.search(SHOES, **visit)
    assert page.ranked, page.reason
    assert ids(page.hits) == ids(expected.hits)
    assert ranker.interests(FAN)


def dismiss_and_forget(site, client):
    site.clear()
    site.publish()
    ranker = site.ranker(client)
    ranker.dismiss(FAN, "category=c2")
    ranker.forget("user-s0")
    assert site.ranker(site.admin).interests(FAN) == site.ranker(site.admin).interests("user-s0") == {}


def update_and_undo(site, client):
    site.clear()
    assert site.update(client, site.people, site.counts).written == NUMBER
    for rows in (graded(NUMBER), reversed_grades(NUMBER)):  # the third model retires the first
        assert site.update(client, site.shop.log(rows)).published
    assert es_rank.rollback(client, site.name).written
    es_rank.uninstall(client, site.name)
    assert sources(site.shop) == shoes(NUMBER)
    assert not site.admin.indices.exists(index=site.side)


def inspect(site, client):
    """Only the published settings say which column of this log holds the ids."""
    rows = [row for age in range(4) for row in graded(NUMBER, age=age)]
    log = site.shop.log([{key.replace("doc_id", "thing"): row[key] for key in row} for row in rows])
    es_rank.update(site.admin, site.name, log, config=site.config.replace(columns={"doc_id": "thing"}))
    es_rank.check(log, client=client, index=site.name)
    es_rank.report(client, site.name, log)
    es_rank.judgments(log, site.shop.folder / "judged.csv", estimator="mips", client=client, index=site.name)
    if site.config.w:  # tune tries values of w, which need Painless
        es_rank.tune(client, site.name, log)


def perform(task, site, client):
    """Fails also where the task ends well, but leaves a scroll open or leans on a deprecated grant."""

    def open_contexts():
        return site.admin.indices.stats(index=site.shop.name)["_all"]["total"]["search"]["open_contexts"]

    before = open_contexts()
    with warnings.catch_warnings(record=True, action="always") as caught:
        TASKS[task](site, client)
    # Elasticsearch 8 still lets `write` change a mapping, and warns that it will stop.
    assert not [each for each in caught if "will not permit" in str(each.message)]
    assert open_contexts() <= before


TASKS = {
    "Search": search,
    "Dismiss and forget": dismiss_and_forget,
    WRITING: update_and_undo,
    "Check, report, tune and judgments": inspect,
}


@pytest.fixture(scope="module")
def user(node):
    return new_user(node)


@pytest.fixture(params=[False, True], ids=["index", "alias"])
def new_site(new_shop, features, request):
    config = Config(**SETTINGS) if "painless" in features else Config(w=0, **SETTINGS)
    return lambda: Site(new_shop(shoes(NUMBER), settings=WINDOW), request.param, config)


@pytest.mark.parametrize("task", TASKS)
def test_the_role_is_enough_and_each_privilege_is_needed(node, user, new_site, task):
    site = new_site()
    user.give(site.role(node.engine, task))
    perform(task, site, user.client)

    spare = []
    for place in range(len(site.role(node.engine, task))):
        site = new_site() if task == WRITING else site  # only a first update adds the mapping
        role = site.role(node.engine, task)
        withheld = sorted(role, key=str)[place]
        user.give(role - {withheld})
        try:
            perform(task, site, user.client)
            spare.append(withheld)
        except Exception as error:
            # A search that cannot read its model is answered plainly, which the task's assertions see.
            if not isinstance(error, EsRankError | AssertionError) and getattr(error, "status_code", None) != 403:
                raise
    assert not spare, spare


LIMITS = {
    "OpenSearch": {
        "fields": {"fls": ["~price"]},
        "documents": {"dls": json.dumps({"term": {"category": "c1"}})},
        "masking": {"masked_fields": ["family"]},
    },
    "Elasticsearch": {
        "fields": {"field_security": {"grant": ["*"], "except": ["price"]}},
        "documents": {"query": {"term": {"category": "c1"}}},
    },
}


@pytest.mark.parametrize(
    "limit", ["fields", "documents", pytest.param("masking", marks=pytest.mark.needs("opensearch"))]
)
def test_a_role_that_sees_part_of_the_index_erases_nothing(node, user, new_site, limit):
    site = new_site()
    site.shop.add({key: source | {"family": key} for key, source in shoes(NUMBER).items()})
    role, limits = (
        site.role(node.engine, WRITING),
        dict.fromkeys((site.name, site.shop.name), LIMITS[node.engine][limit]),
    )
    user.give(role, limits)
    before = sources(site.shop)
    with pytest.raises(EsRankError) as refusal:
        site.update(user.client, site.counts)
    assert sources(site.shop) == before
    errors = [refusal.value]

    for log in (site.counts, site.shop.log(reversed_grades(NUMBER))):
        site.update(site.admin, log)
    before = sources(site.shop)
    for undo in (es_rank.rollback, es_rank.uninstall):
        with pytest.raises(EsRankError) as refusal:
            undo(user.client, site.name)
        assert sources(site.shop) == before
        errors.append(refusal.value)
    assert all(isinstance(error, es_rank.RefusedError) for error in errors), errors


def sources(shop):
    """By id, since the index's window is too small for a search."""
    found = shop.client.mget(index=shop.name, body={"ids": list(shoes(NUMBER))})["docs"]
    return {each["_id"]: each["_source"] for each in found}
