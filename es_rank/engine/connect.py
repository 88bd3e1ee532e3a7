"""The command line's client. It speaks plain JSON, so it serves both engines."""

import os
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
from opensearchpy import JSONSerializer, OpenSearch, Urllib3AWSV4SignerAuth

from es_rank.errors import ConfigError


class _FastSerializer(JSONSerializer):
    def loads(self, s: str) -> Any:
        return orjson.loads(s)


def connect(url: str) -> OpenSearch:
    """A client for this URL, with the credentials in the environment."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        host = {"host": parts.hostname or "", "port": port, "url_prefix": parts.path.rstrip("/")}
    except ValueError, KeyError:
        host = {}
    if not host.get("host"):
        raise ConfigError("The URL is not valid. It should look like https://search.example.com:9200.")

    environment = os.environ.get
    options: dict[str, Any] = {}
    if region := environment("ES_RANK_AWS_REGION"):
        options["http_auth"] = _aws_signer(region, parts.hostname or "")
    elif key := environment("ES_RANK_API_KEY"):
        options["headers"] = {"authorization": f"ApiKey {key.strip()}"}
    elif username := environment("ES_RANK_USERNAME") or unquote(parts.username or ""):
        options["http_auth"] = (username, environment("ES_RANK_PASSWORD") or unquote(parts.password or ""))
    if certificates := environment("ES_RANK_CA_CERTS"):
        if not os.access(certificates, os.R_OK):
            raise ConfigError(f"ES_RANK_CA_CERTS names {certificates}, which cannot be read.")
        options["ca_certs"] = certificates
    return OpenSearch(
        [host],
        use_ssl=parts.scheme == "https",
        serializer=_FastSerializer(),
        timeout=30,
        max_retries=0,
        pool_maxsize=32,
        **options,
    )


def _aws_signer(region: str, host: str) -> Urllib3AWSV4SignerAuth:
    try:
        from botocore.session import Session
    except ImportError:
        raise ConfigError("AWS signing needs botocore. Install es-rank with its `aws` extra.") from None
    if (credentials := Session().get_credentials()) is None:
        raise ConfigError("ES_RANK_AWS_REGION is set, but there are no AWS credentials. Set AWS_PROFILE or keys.")
    return Urllib3AWSV4SignerAuth(credentials, region, "aoss" if ".aoss." in host else "es")
