"""The writer under rejections, lost connections, rivals and kill -9."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from opensearchpy import OpenSearch

import es_rank
from es_rank import RefusedError, WriteError
from es_rank.local.node import free_port
from tests.support.logs import count
from tests.support.nodes import quick_node
from tests.support.proxy import DROP, error
from tests.support.shop import SHOES, Shop, graded, shoes

pytestmark = pytest.mark.sampled(2)

ROWS = graded(40)
REVERSED = [count(f"d{n}", 1000, 410 - 10 * n) for n in range(40)]


@pytest.fixture(scope="module")
def expected(module_shop):
    shop = module_shop(shoes(40))
    shop.update(ROWS)
    return shop.values()


@pytest.fixture
def shop(new_shop):
    return new_shop(shoes(40))


def sent(proxy):
    return Counter(key for request in proxy.requests for key in request.updates)


def at_first_write(action):
    once = threading.Lock()
    return lambda request: action(request) if request.updates and once.acquire(blocking=False) else None


def test_only_rejected_items_are_retried(shop, proxy, expected):
    proxy.fault = at_first_write(
        lambda request: proxy.reject_items(request, lambda key: key.endswith("7"), 429, "rejected_execution_exception")
    )
    assert shop.update(ROWS, client=proxy.client()).written == 40
    assert {key for key, times in sent(proxy).items() if times > 1} == {"d7", "d17", "d27", "d37"}
    assert shop.values() == expected


@pytest.mark.parametrize("fault", ["429", "503", "dropped", "reply lost", "time-out"])
def test_a_failed_request_is_sent_again(shop, proxy, expected, fault, monkeypatch):
    faults = {
        "429": lambda request: error(429, "rejected_execution_exception"),
        "503": lambda request: (503, b"<html>gateway</html>"),
        "dropped": lambda request: DROP,
        "reply lost": lambda request: proxy.forward(request) and DROP,
        "time-out": lambda request: time.sleep(2.5) or DROP,
    }
    monkeypatch.setattr("es_rank.engine.client.TIMEOUT_SECONDS", 2 if fault == "time-out" else 60)
    proxy.fault = at_first_write(faults[fault])
    assert shop.update(ROWS, client=proxy.client(max_retries=0)).written == 40
    assert shop.values() == expected


@pytest.mark.parametrize("refusal", [(413, b""), DROP])
def test_oversized_requests_are_split(shop, proxy, expected, refusal):
    proxy.fault = lambda request: refusal if len(request.updates) > 6 else None
    assert shop.update(ROWS, client=proxy.client(max_retries=0)).written == 40
    assert shop.values() == expected


@pytest.mark.parametrize("status", [429, 400])
def test_writes_that_never_land_are_listed(shop, proxy, impatient, status):
    proxy.fault = lambda request: (
        proxy.reject_items(request, "d3".__eq__, status, "some_exception") if request.updates else None
    )
    with pytest.raises(WriteError, match="d3: some_exception") as raised:
        shop.update(ROWS, client=proxy.client())
    assert (raised.value.result.written, raised.value.result.failed) == (39, 1)
    assert sent(proxy)["d3"] == (5 if status == 429 else 1)
    assert shop.update(ROWS).written == 1


def test_a_full_disk_stops_the_update_unpublished(shop, proxy, client):
    block = {"index.blocks.read_only_allow_delete": True}
    proxy.fault = at_first_write(lambda request: client.indices.put_settings(index=shop.name, body=block) and None)
    with pytest.raises(WriteError, match="Free disk space") as raised:
        shop.update(ROWS, client=proxy.client(), workers=1, max_rate=40)
    assert sum(sent(proxy).values()) == 10
    assert not raised.value.result.published
    assert shop.ranker().rewrite(SHOES) == SHOES


def test_the_write_rate_is_limited(shop, proxy):
    times = []
    proxy.fault = lambda request: times.append(time.monotonic()) if request.updates else None
    shop.update(ROWS, client=proxy.client(), max_rate=40)
    assert len(times) == 4
    assert times[-1] - times[0] > 0.5


def test_an_edit_or_delete_during_the_update_stands(shop, proxy, client):
    def meddle(request):
        client.index(index=shop.name, id="d1", body={"title": "edited"})
        client.delete(index=shop.name, id="d2")

    proxy.fault = at_first_write(meddle)
    result = shop.update(ROWS, client=proxy.client())
    assert (result.written, result.deleted_meanwhile) == (39, 1)
    assert shop.sources()["d1"]["title"] == "edited"
    assert "d2" not in shop.sources()


def test_an_index_deleted_meanwhile_is_not_recreated(shop, proxy, client):
    proxy.fault = at_first_write(lambda request: (proxy.forward(request), client.indices.delete(index=shop.name))[0])
    with pytest.raises(WriteError, match="index_not_found"):
        shop.update(ROWS, client=proxy.client(), workers=1, max_rate=40)
    assert not client.indices.exists(index=shop.name)


def test_a_lost_scroll_page_is_not_taken_for_the_end(new_shop, proxy):
    shop = new_shop(shoes(40), settings={"max_result_window": 5})
    shop.update(ROWS)
    once = threading.Lock()
    proxy.fault = lambda request: (
        (proxy.forward(request) and DROP)
        if request.method == "POST" and request.path == "/_search/scroll" and once.acquire(False)
        else None
    )
    result = shop.update(ROWS, client=proxy.client())
    assert once.locked()
    assert (result.written, result.unchanged, result.unknown) == (0, 40, 0)


def test_a_second_update_is_refused_while_the_first_writes(shop, proxy, expected, monkeypatch):
    monkeypatch.setattr("es_rank.engine.lease.RENEW_SECONDS", 0.1)
    monkeypatch.setattr("es_rank.engine.lease.EXPIRY_SECONDS", 3)
    writing, release = threading.Event(), threading.Event()

    def stall(request):
        writing.set()
        release.wait(30)

    proxy.fault = at_first_write(stall)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(shop.update, ROWS, client=proxy.client())
        writing.wait(30)
        with pytest.raises(RefusedError, match="Another update"):
            shop.update(REVERSED)
        release.set()
        assert first.result().published
    assert shop.values() == expected


KILL_POINTS = {
    "storing the model": lambda request: request.path.startswith("/es_rank-") and request.path.endswith("/_bulk"),
    "writing documents": lambda request: "d25" in request.updates,
    "publishing": lambda request: (
        request.method == "PUT" and request.path.endswith("/_doc/model") and b'"unfinished":false' in request.body
    ),
}


def start_update(shop, proxy, rows):
    arguments = [
        "update",
        shop.log(rows),
        "--url",
        proxy.url,
        "--index",
        shop.name,
        "--max-rate",
        "80",
        "--workers",
        "1",
    ]
    return subprocess.Popen(
        [sys.executable, "-m", "es_rank", *arguments], cwd=shop.folder, env=os.environ | {"TMPDIR": str(shop.folder)}
    )


def kill_update(shop, proxy, rows, is_point):
    def kill(request):
        if is_point(request):
            process.kill()
            return DROP
        return None

    proxy.fault, process = kill, start_update(shop, proxy, rows)
    assert process.wait(60) == -9
    shop.client.indices.refresh(index=shop.name)


@pytest.mark.parametrize("point", KILL_POINTS)
@pytest.mark.sampled(1)
@pytest.mark.slow
def test_after_kill_9_searches_keep_the_last_model_and_a_rerun_converges(shop, new_shop, proxy, point, monkeypatch):
    monkeypatch.setattr("es_rank.engine.lease.EXPIRY_SECONDS", 0.1)
    undisturbed = new_shop(shoes(40))
    undisturbed.update(REVERSED)
    version = shop.update(REVERSED).version
    before, by_query = shop.values(), shop.multipliers(query="shoes", w=0)
    kill_update(shop, proxy, ROWS, KILL_POINTS[point])
    assert shop.ranker().search(SHOES, query="shoes").impressions[0]["model_version"] == version
    assert shop.multipliers(query="shoes", w=0) == pytest.approx(by_query, rel=1e-5)
    between = shop.values()
    assert shop.update(ROWS).version == undisturbed.update(ROWS).version
    after = shop.values()
    assert after == undisturbed.values()
    # Each document is wholly as it was or wholly as it will be, and the kill came where it was meant to.
    assert all(values in (before[key], after[key]) for key, values in between.items())
    assert (between == before, between == after) == (point == "storing the model", point == "publishing")


@pytest.mark.parametrize("point", [*KILL_POINTS, "just after publishing"])
@pytest.mark.sampled(2)
@pytest.mark.slow
def test_rollback_undoes_a_killed_update(shop, proxy, expected, monkeypatch, point):
    monkeypatch.setattr("es_rank.engine.lease.EXPIRY_SECONDS", 0.1)
    shop.update(graded(40, age=1)[:30])
    good = shop.update(ROWS, settings={"tolerance": 0}).version
    before = shop.values()
    after_publishing = lambda request: KILL_POINTS["publishing"](request) and proxy.forward(request)  # noqa: E731
    kill_update(shop, proxy, REVERSED, KILL_POINTS.get(point, after_publishing))
    assert (shop.values() == before) == (point == "storing the model")
    assert es_rank.rollback(shop.client, shop.name).version == good
    assert shop.values() == before
    assert shop.ranker().search(SHOES).impressions[0]["model_version"] == good


FREEZE_POINTS = {"reading": lambda request: "scroll=" in request.target, "writing": lambda request: request.updates}


def freeze_at(proxy, point, thaw):
    """From that request on, nothing is answered."""
    frozen = threading.Event()

    def freeze(request):
        if frozen.is_set() or FREEZE_POINTS[point](request):
            frozen.set()
            thaw.wait(60)
            return DROP
        return None

    proxy.fault = freeze
    return frozen


@pytest.fixture
def thaw():
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize("point", FREEZE_POINTS)
@pytest.mark.slow
def test_sigterm_stops_an_update_that_waits_on_a_frozen_node(shop, proxy, thaw, point):
    frozen, process = freeze_at(proxy, point, thaw), start_update(shop, proxy, ROWS)
    try:
        assert frozen.wait(60)
        process.terminate()
        assert process.wait(12) == 130
    finally:
        process.kill()
    assert not list(shop.folder.glob("es-rank-*"))


@pytest.mark.parametrize("point", FREEZE_POINTS)
@pytest.mark.slow
def test_an_update_gives_up_on_a_frozen_node(shop, proxy, thaw, monkeypatch, point):
    monkeypatch.setattr("es_rank.engine.client.TIMEOUT_SECONDS", 2)
    monkeypatch.setattr("es_rank.engine.client.RETRY_SECONDS", 1.5)
    freeze_at(proxy, point, thaw)
    with pytest.raises(es_rank.EsRankError, match="Cannot reach the engine"):
        shop.update(ROWS, client=proxy.client())
    assert sum(bool(FREEZE_POINTS[point](request)) for request in proxy.requests) <= 2


def test_requests_grow_again_after_an_outage(new_shop, proxy):
    shop, failures = new_shop(shoes(1500)), iter([None] + [DROP] * 4)
    proxy.fault = lambda request: next(failures, None) if request.updates else None
    assert (
        shop.update(graded(1500), client=proxy.client(max_retries=0), workers=1, settings={"tolerance": 0}).written
        == 1500
    )
    sizes = [len(request.updates) for request in proxy.requests if request.updates]
    assert min(sizes[:6]) < 10
    assert max(sizes[6:]) > 150


def test_updating_and_searching_call_no_cluster_api(shop, proxy):
    shop.update(ROWS, client=proxy.client())
    shop.ranker(proxy.client()).search(SHOES, query="shoes")
    first_parts = {request.path.split("/")[1] for request in proxy.requests}
    assert first_parts <= {shop.name, shop.side, "es_rank-*", "_search"}


@pytest.mark.sampled(0)
def test_a_node_of_two_restarts_in_mid_update(tmp_path, pytestconfig, expected):
    ports = [free_port(), free_port()]
    cluster = {
        "discovery.type": "zen",
        "discovery.seed_hosts": [f"127.0.0.1:{ports[0]}"],
        "cluster.initial_cluster_manager_nodes": ["n0"],
    }
    with ExitStack() as stack:
        nodes = []
        for n, roles in enumerate((["cluster_manager", "data"], ["data"])):
            own = {"node.name": f"n{n}", "transport.port": ports[n], "node.roles": roles}
            node = quick_node(pytestconfig.getoption("opensearch"), heap_mb=400, settings=cluster | own)
            nodes.append(stack.enter_context(node))
        for node in nodes:
            node.wait()
        client = OpenSearch(nodes[0].url, timeout=120)
        client.cluster.health(wait_for_nodes="2", request_timeout=60)
        shop = Shop(client, "products", tmp_path, shoes(40), shards=2)
        with ThreadPoolExecutor() as pool:
            updating = pool.submit(shop.update, ROWS, max_rate=12)
            while not updating.done() and not json.dumps(client.get(index="products", id="d0")).count("lift"):
                time.sleep(0.02)
            nodes[1].kill()
            assert not updating.done()
            nodes[1].launch()
            assert updating.result().written == 40
        assert shop.values() == expected
