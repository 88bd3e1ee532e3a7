"""Run a throwaway OpenSearch node on the loopback interface."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

from es_rank.choices import OPENSEARCH_VERSIONS
from es_rank.errors import EngineError
from es_rank.local.install import installed

START_SECONDS = 180
_SETTINGS = {
    "network.host": "127.0.0.1",
    "discovery.type": "single-node",
    "cluster.routing.allocation.disk.threshold_enabled": False,
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def new_folder() -> str:
    # Root's own temporary folder may be closed to the account that runs the node.
    return tempfile.mkdtemp(prefix="es-rank-node-", dir="/tmp" if os.geteuid() == 0 else None)


@dataclass(frozen=True)
class Node:
    """A node's files and address. Its process is found through its folder, so any process can stop it."""

    version: str
    port: int
    folder: str
    engine: ClassVar[str] = "OpenSearch"

    @classmethod
    def create(
        cls,
        version: str = OPENSEARCH_VERSIONS[0],
        port: int | None = None,
        heap_mb: int = 1024,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        installed(version)  # first, so that a failed download leaves no folder behind
        node = cls(version, port or free_port(), new_folder())
        node.configure(heap_mb, settings or {})
        return node

    def configure(self, heap_mb: int, settings: Mapping[str, Any]) -> None:
        """Fill the node's folder, and give it to the account that runs the node."""
        stock, folder = self.home() / "config", Path(self.folder)
        shutil.copytree(stock, folder / "config", dirs_exist_ok=True)
        for name in ("data", "logs", "tmp"):
            (folder / name).mkdir()
        own = {"http.port": self.port, "path.data": f"{folder}/data", "path.logs": f"{folder}/logs"}
        merged = _SETTINGS | own | {"transport.port": free_port()} | dict(settings)
        (folder / f"config/{self.engine.lower()}.yml").write_text(json.dumps(merged))
        options = (stock / "jvm.options").read_text().replace("logs/", f"{folder}/logs/")
        (folder / "config/jvm.options").write_text(f"{options}\n-Xms{heap_mb}m\n-Xmx{heap_mb}m\n")
        if account := _unprivileged():
            for path in (folder, *folder.rglob("*")):
                shutil.chown(path, account["user"], account["group"])

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def home(self) -> Path:
        return installed(self.version) / "libexec/opensearch"

    def environment(self) -> dict[str, str]:
        return {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(installed(self.version) / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": f"{self.folder}/config",
            "OPENSEARCH_TMPDIR": f"{self.folder}/tmp",
        }

    def launch(self) -> None:
        """Start the process without waiting for it to answer."""
        if self._is_listening():
            raise EngineError(f"Port {self.port} is in use. Choose another with --port.")
        folder = Path(self.folder)
        with (folder / "output.log").open("w") as output:
            process = subprocess.Popen(
                [self.home() / "bin" / self.engine.lower()],
                cwd=folder,
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **_unprivileged(),
            )
        # The start time tells our process from a later one that reuses its id.
        (folder / "process").write_text(f"{process.pid} {psutil.Process(process.pid).create_time()}")

    def wait(self) -> None:
        """Return once the node answers."""
        deadline = time.monotonic() + START_SECONDS
        while self.process() and time.monotonic() < deadline:
            if self.is_ready():
                return
            time.sleep(0.2)
        output = Path(self.folder, "output.log").read_text()[-1500:]
        raise EngineError(f"{self.engine} {self.version} did not start. Its last output:\n{output}")

    def is_ready(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"{self.url}/_cluster/health?wait_for_status=yellow", timeout=5):
            return True
        return False

    def process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            pid, started = Path(self.folder, "process").read_text().split()
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(started)) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def kill(self) -> None:
        """End the process and keep the data."""
        if process := self.process():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # The process counts as ended a moment before its threads let go of the port.
            deadline = time.monotonic() + 10
            while (self.process() or self._is_listening()) and time.monotonic() < deadline:
                time.sleep(0.05)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def remove(self) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def launched(node: Node) -> Iterator[Node]:
    """Launch a node, and remove it however the block ends."""
    try:
        node.launch()
        yield node
    finally:
        node.remove()


def _unprivileged() -> dict[str, Any]:
    """OpenSearch refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
