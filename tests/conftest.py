"""The engine under test: ES_RANK_TEST_URL, a Compose service with --docker, or else a local node."""

import os
import sys
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from opensearchpy import OpenSearch

from es_rank.choices import OPENSEARCH_VERSIONS
from tests.support.nodes import quick_node
from tests.support.proxy import Proxy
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
    if config.getoption("client") == "elasticsearch9":
        # It cannot be installed beside version 8, so scripts/test puts it in a folder of its own.
        sys.path.insert(0, str(Path(sys.prefix, "elasticsearch9")))


def pytest_addoption(parser):
    parser.addoption("--client", choices=("elasticsearch8", "elasticsearch9"), help="give es_rank this client")
    parser.addoption("--docker", metavar="SERVICE", help="test against this service of docker/compose.yml")
    parser.addoption(
        "--opensearch",
        choices=OPENSEARCH_VERSIONS,
        default=OPENSEARCH_VERSIONS[0],
        help="the local node's version",
    )


@pytest.fixture(scope="session")
def docker_compose_file():
    return ROOT / "docker/compose.yml"


@pytest.fixture(scope="session")
def docker_setup(pytestconfig):
    return [f"up --detach {pytestconfig.getoption('docker')}"]


@pytest.fixture(scope="session")
def url(request):
    with ExitStack() as stack:
        if service := request.config.getoption("docker"):
            services = request.getfixturevalue("docker_services")
            address = f"http://127.0.0.1:{services.port_for(service, 9200)}"
            services.wait_until_responsive(OpenSearch(address).ping, timeout=180, pause=1)
        elif not (address := os.environ.get("ES_RANK_TEST_URL")):
            node = stack.enter_context(quick_node(request.config.getoption("opensearch")))
            node.wait()
            address = node.url
        yield address


@pytest.fixture(scope="session")
def client(url):
    return OpenSearch(url, timeout=60, pool_maxsize=16)


@pytest.fixture(scope="session")
def is_elasticsearch(client):
    return client.info()["version"].get("distribution") != "opensearch"


@pytest.fixture(scope="session")
def kit_client(client, url, pytestconfig):
    """The client that es_rank is given."""
    if not (wanted := pytestconfig.getoption("client")):
        yield client
        return
    import elasticsearch

    assert wanted == f"elasticsearch{elasticsearch.__version__[0]}"
    with Proxy(url, keep=False) as adapter:
        yield elasticsearch.Elasticsearch(adapter.url)


def _shops(client, kit_client, folder):
    prefix = f"test-{uuid.uuid4().hex[:8]}"
    made = []

    def make(documents, **options):
        made.append(Shop(client, f"{prefix}-{len(made)}", folder, documents, kit_client=kit_client, **options))
        return made[-1]

    yield make
    for each in made:
        with suppress(Exception):
            each.drop()


@pytest.fixture
def new_shop(client, kit_client, tmp_path):
    yield from _shops(client, kit_client, tmp_path)


@pytest.fixture(scope="module")
def module_shop(client, kit_client, tmp_path_factory):
    yield from _shops(client, kit_client, tmp_path_factory.mktemp("logs"))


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
