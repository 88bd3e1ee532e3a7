"""The engine under test: ES_RANK_TEST_URL, a Compose service with --docker, or else a local node.

The local node is a bare OpenSearch unless --plugins, --security or --elasticsearch say otherwise.
"""

import os
import random
import sys
import uuid
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from opensearchpy import OpenSearch

from es_rank.choices import OPENSEARCH_VERSIONS
from tests.support.distributions import SECURED_OPENSEARCH
from tests.support.features import FEATURES, features_of
from tests.support.gateway import Gateway
from tests.support.nodes import chosen_node
from tests.support.proxy import Proxy
from tests.support.scriptless import ScriptlessShop
from tests.support.shop import Shop

ROOT = Path(__file__).resolve().parent.parent
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", f"needs(*features): skip on an engine that lacks any of {', '.join(FEATURES)}")
    config.addinivalue_line("markers", "sampled(cases): under --sample, run only so many of a test's cases")
    config.addinivalue_line("markers", "slow: left out of a plain `scripts/test`, and run by CI")
    options = config.option
    options.opensearch = options.opensearch or (SECURED_OPENSEARCH if options.security else OPENSEARCH_VERSIONS[0])
    _check_flags(options)
    if config.getoption("client") == "elasticsearch9":
        # It cannot be installed beside version 8, so scripts/test puts it in a folder of its own.
        sys.path.insert(0, str(Path(sys.prefix, "elasticsearch9")))


def _check_flags(options):
    is_local = not (options.docker or os.environ.get("ES_RANK_TEST_URL"))
    if not is_local and (options.with_plugins or options.security or options.elasticsearch):
        raise pytest.UsageError("--plugins, --security and --elasticsearch choose a local node: name no other engine.")
    if options.elasticsearch and (options.with_plugins or options.client == "elasticsearch9"):
        raise pytest.UsageError("--elasticsearch is a version 8 server: it takes neither --plugins nor client 9.")
    if options.security and options.opensearch != SECURED_OPENSEARCH:
        raise pytest.UsageError(f"--security runs on OpenSearch {SECURED_OPENSEARCH}, or with --elasticsearch.")


def pytest_addoption(parser):
    parser.addoption("--client", choices=("elasticsearch8", "elasticsearch9"), help="give es_rank this client")
    parser.addoption("--sample", action="store_true", help="run only some cases of the tests that have many")
    parser.addoption("--docker", metavar="SERVICE", help="test against this service of docker/compose.yml")
    parser.addoption("--opensearch", choices=OPENSEARCH_VERSIONS, help="the local node's version")
    parser.addoption(  # pytest keeps the name `plugins` for its own
        "--plugins", dest="with_plugins", action="store_true", help="add k-NN, and on 2.19 neural search (needs mvn)"
    )
    parser.addoption("--security", action="store_true", help="add TLS and the engine's security (needs mvn)")
    parser.addoption("--elasticsearch", action="store_true", help="use Elastic's bare server (needs mvn)")


@pytest.fixture(scope="session")
def docker_compose_file():
    return ROOT / "docker/compose.yml"


@pytest.fixture(scope="session")
def docker_setup(pytestconfig):
    return [f"up --detach {pytestconfig.getoption('docker')}"]


@pytest.fixture(scope="session")
def node(pytestconfig):
    """The local node. Under --security it makes clients for any user."""
    with chosen_node(pytestconfig.option) as running:
        running.wait()
        yield running


@pytest.fixture(scope="session")
def url(request):
    """An address that asks for no credentials."""
    if service := request.config.getoption("docker"):
        services = request.getfixturevalue("docker_services")
        address = f"http://127.0.0.1:{services.port_for(service, 9200)}"
        services.wait_until_responsive(OpenSearch(address).ping, timeout=180, pause=1)
        yield address
    elif request.config.getoption("security"):
        with Gateway(request.getfixturevalue("node")) as gateway:
            yield gateway.url
    else:
        yield os.environ.get("ES_RANK_TEST_URL") or request.getfixturevalue("node").url


@pytest.fixture(scope="session")
def client(url, request):
    if request.config.getoption("security"):
        return request.getfixturevalue("node").client()
    return OpenSearch(url, timeout=60, pool_maxsize=16)


@pytest.fixture(scope="session")
def features(client, pytestconfig):
    # The security tests make users, which they do only on a node of our own.
    return features_of(client) | ({"security"} if pytestconfig.getoption("security") else set())


@pytest.fixture(scope="session")
def is_elasticsearch(features):
    return "elasticsearch" in features


def _test_of(item):
    return item.nodeid.partition("[")[0]


def _sample(cases):
    """The same ones each time."""
    marker = cases[0].get_closest_marker("sampled")
    if not marker or marker.args[0] >= len(cases):
        return cases
    chosen = random.Random(_test_of(cases[0])).sample(range(len(cases)), marker.args[0])
    return [cases[place] for place in sorted(chosen)]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("sample"):
        items[:] = [item for _, cases in groupby(items, _test_of) for item in _sample(list(cases))]
    for item in items:
        if item.get_closest_marker("needs"):
            # Ahead of the module's fixtures, which may already use what the engine lacks.
            # The list is replaced because a test's parameter sets share it.
            item.fixturenames = ["_needs_met", *item.fixturenames]


@pytest.fixture
def _needs_met(request, features):
    needed = {name for mark in request.node.iter_markers("needs") for name in mark.args}
    if unknown := needed - FEATURES.keys():
        pytest.fail(f"needs() does not know {', '.join(sorted(unknown))}")
    if lacking := sorted(needed - features):
        pytest.skip("needs " + "; ".join(FEATURES[name] for name in lacking))


@pytest.fixture(scope="session")
def kit_client(client, url, request):
    """The client that es_rank is given."""
    if request.config.getoption("elasticsearch"):
        yield request.getfixturevalue("node").own_client()
    elif wanted := request.config.getoption("client"):
        import elasticsearch

        assert wanted == f"elasticsearch{elasticsearch.__version__[0]}"
        with Proxy(url, keep=False) as adapter:
            yield elasticsearch.Elasticsearch(adapter.url)
    else:
        yield client


def _shops(client, kit_client, features, folder):
    kind = Shop if "painless" in features else ScriptlessShop
    prefix = f"test-{uuid.uuid4().hex[:8]}"
    made = []

    def make(documents, **options):
        made.append(kind(client, f"{prefix}-{len(made)}", folder, documents, kit_client=kit_client, **options))
        return made[-1]

    yield make
    for each in made:
        with suppress(Exception):
            each.drop()


@pytest.fixture
def new_shop(client, kit_client, features, tmp_path):
    yield from _shops(client, kit_client, features, tmp_path)


@pytest.fixture(scope="module")
def module_shop(client, kit_client, features, tmp_path_factory):
    yield from _shops(client, kit_client, features, tmp_path_factory.mktemp("logs"))


@pytest.fixture
def proxy(url):
    with Proxy(url) as running:
        yield running


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("ES_RANK_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; name their folder in ES_RANK_DATA")
    return folder


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("es_rank.engine.client.BACKOFF_SECONDS", (0.01, 0.02, 0.05))
