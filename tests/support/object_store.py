"""A real S3-compatible server on the loopback interface: MinIO, from conda-forge."""

import asyncio
import os
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import rattler
from filelock import FileLock

from es_rank.local.install import cache_folder
from es_rank.local.node import free_port

KEY, SECRET = "tester", "a-test-secret"


def installed():
    prefix = cache_folder() / "minio"

    async def download():
        records = await rattler.solve(
            ["conda-forge"], ["minio-server"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=False)

    with FileLock(cache_folder() / "minio.lock"):
        if not (prefix / "bin/minio").exists():
            asyncio.run(download())
    return prefix / "bin/minio"


@contextmanager
def object_store(folder):
    """Yields its address."""
    address = f"127.0.0.1:{free_port()}"
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [installed(), "server", "--quiet", "--address", address, "--certs-dir", folder / "certs", folder / "data"]
    with subprocess.Popen(command, env=os.environ | settings) as server:
        try:
            for _ in range(300):
                with suppress(OSError), urllib.request.urlopen(f"http://{address}/minio/health/cluster"):
                    break
                time.sleep(0.1)
            yield address
        finally:
            server.kill()
