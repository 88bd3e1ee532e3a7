"""A plain loopback address for a secured node, so that tests which know only a URL can run on it."""

import urllib3

from tests.support.proxy import Proxy


class Gateway(Proxy):
    """Forwards over TLS, as the administrator."""

    def __init__(self, node):
        super().__init__(node.url, keep=False)
        self._credentials = urllib3.make_headers(basic_auth=":".join(node.admin))
        self._pool = urllib3.connection_from_url(node.url, ca_certs=node.ca_file, maxsize=16, retries=False, timeout=60)

    def forward(self, request):
        kind = "application/x-ndjson" if "ndjson" in request.headers.get("content-type", "") else "application/json"
        headers = self._credentials | {"content-type": kind}
        reply = self._pool.urlopen(request.method, request.target, request.body, headers)
        return reply.status, reply.data
