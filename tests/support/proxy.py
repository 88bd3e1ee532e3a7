"""An HTTP proxy in front of the real node, which records requests and injects faults."""

import http.client
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from opensearchpy import OpenSearch

DROP = object()


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def lines(self):
        return [json.loads(line) for line in self.body.splitlines()]

    @property
    def updates(self):
        """The ids of the user's documents that a bulk request writes."""
        if not self.path.endswith("/_bulk") or self.path.startswith("/es_rank-"):
            return []
        actions = [about for line in self.lines[::2] for about in line.values()]
        return [about["_id"] for about in actions if "version" in about or "if_seq_no" in about]


def error(status, kind):
    return status, json.dumps({"error": {"type": kind, "reason": "injected"}, "status": status}).encode()


class Proxy:
    """`fault(request)` returns (status, body), DROP, or None to pass the request on.

    Headers are adapted so that Elasticsearch's clients accept the node. Bodies pass unchanged.
    """

    def __init__(self, upstream, tls=None, keep=True):
        self.upstream, self.requests, self.fault = urlsplit(upstream), [], lambda request: None
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                proxy.requests += [request] * keep
                reply = proxy.fault(request) or proxy.forward(request)
                if reply is DROP:
                    self.close_connection = True
                    return
                with suppress(OSError):  # the client may have given up
                    self.send_response(reply[0])
                    self.send_header("content-type", "application/json")
                    self.send_header("x-elastic-product", "Elasticsearch")
                    self.send_header("content-length", str(len(reply[1])))
                    self.end_headers()
                    self.wfile.write(reply[1])

            do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def client(self, **options):
        return OpenSearch(self.url, **{"timeout": 30} | options)

    def forward(self, request):
        kind = "application/x-ndjson" if "ndjson" in request.headers.get("content-type", "") else "application/json"
        connection = http.client.HTTPConnection(self.upstream.hostname, self.upstream.port, timeout=60)
        try:
            connection.request(request.method, request.target, request.body, {"content-type": kind})
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def reject_items(self, request, rejected, status, kind):
        """Pass a bulk request on, less the updates whose id `rejected` picks."""
        lines = request.body.splitlines(keepends=True)
        refused = [rejected(each) for each in request.updates]
        kept = b"".join(b"".join(lines[2 * n : 2 * n + 2]) for n, no in enumerate(refused) if not no)
        landed = iter(
            json.loads(self.forward(Request("POST", request.target, request.headers, kept))[1])["items"] if kept else ()
        )
        failure = {"index": json.loads(error(status, kind)[1])}
        return 200, json.dumps({"errors": True, "items": [failure if no else next(landed) for no in refused]}).encode()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


def search_bodies(request):
    if request.path.endswith("_msearch"):
        return request.lines[1::2]
    return request.lines if request.path.endswith("_search") else []
