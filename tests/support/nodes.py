"""Local nodes for tests: OpenSearch with any plugins, or Elastic's bare server, either of them secured or not."""

import os
import secrets
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from opensearchpy import OpenSearch, TransportError

from es_rank.choices import OPENSEARCH_VERSIONS
from es_rank.local.install import installed
from es_rank.local.node import Node, free_port, launched, new_folder
from tests.support import distributions, securing

# A JVM that lives for minutes spends more on its optimising compiler than it gains.
QUICK_JVM = "-XX:TieredStopAtLevel=1"


@dataclass(frozen=True)
class OpenSearchNode(Node):
    """`admin` is a name and a password, where the node is secured."""

    admin: tuple[str, str] | None = None
    plugins: tuple[str, ...] = ()

    def home(self):
        return distributions.opensearch_home(self.version, self.plugins)

    @property
    def url(self):
        return f"{'https' if self.admin else 'http'}://127.0.0.1:{self.port}"

    @property
    def ca_file(self):
        return f"{self.folder}/config/ca.pem" if self.admin else None

    def client(self, user=None):
        """opensearch-py, which speaks plain JSON to either engine."""
        return OpenSearch(self.url, http_auth=user or self.admin, ca_certs=self.ca_file, timeout=60, pool_maxsize=16)

    def own_client(self, user=None):
        """The client that this engine's makers publish."""
        return self.client(user)

    def is_ready(self):
        with suppress(TransportError):
            return self.client().cluster.health(wait_for_status="yellow", request_timeout=5)
        return False

    def security_settings(self):
        return securing.opensearch(self) if self.admin else {}


@dataclass(frozen=True)
class ElasticsearchNode(OpenSearchNode):
    engine = "Elasticsearch"

    def home(self):
        return distributions.elasticsearch_home()

    def environment(self):
        return {
            "PATH": os.defpath,
            "ES_JAVA_HOME": str(installed(OPENSEARCH_VERSIONS[0]) / "lib/jvm"),  # the zip has no JDK
            "ES_PATH_CONF": f"{self.folder}/config",
            "ES_TMPDIR": f"{self.folder}/tmp",
        }

    def own_client(self, user=None, *, is_async=False):
        import elasticsearch  # late, since --client chooses which version this finds

        kind = elasticsearch.AsyncElasticsearch if is_async else elasticsearch.Elasticsearch
        secured = {"basic_auth": user or self.admin, "ca_certs": self.ca_file} if self.admin else {}
        return kind(self.url, request_timeout=60, **secured)

    def security_settings(self):
        return securing.elasticsearch(self) if self.admin else {"xpack.security.enabled": False}


def quick_node(version, **options):
    """A bare OpenSearch, whatever the flags say."""
    return launched(_quickened(Node.create(version, **options)))


@contextmanager
def chosen_node(flags):
    """The node that pytest's flags ask for."""
    admin = ("admin", secrets.token_urlsafe().lstrip("-")) if flags.security else None
    if flags.elasticsearch:
        node = ElasticsearchNode(distributions.ELASTICSEARCH, free_port(), new_folder(), admin)
    else:
        plugins = distributions.PLUGINS[flags.opensearch] * flags.with_plugins
        plugins += (distributions.SECURITY,) * flags.security
        node = OpenSearchNode(flags.opensearch, free_port(), new_folder(), admin, plugins)
    try:
        node.configure(1024, node.security_settings())
        _quickened(node).launch()
        yield node
    finally:
        node.remove()


def _quickened(node):
    with Path(node.folder, "config/jvm.options").open("a") as file:
        file.write(f"{QUICK_JVM}\n-XX:ReservedCodeCacheSize=240m\n")
    return node
