"""Fetch OpenSearch and a JDK from conda-forge, once, into a cache."""

import asyncio
import fcntl
import os
import sys
from pathlib import Path

from es_rank.errors import EngineError


def cache_folder() -> Path:
    # Root runs the node as `nobody`, who cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/es-rank")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "es-rank"


def installed(version: str) -> Path:
    """The prefix that holds this version of OpenSearch."""
    prefix = cache_folder() / f"opensearch-{version}"
    # The conda build ships without this folder, so it also marks a finished install.
    plugins = prefix / "libexec/opensearch/plugins"
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (cache_folder() / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not plugins.is_dir():
                print(f"Downloading OpenSearch {version} and a JDK into {prefix}", file=sys.stderr)
                asyncio.run(_download(version, prefix))
                plugins.mkdir()
    finally:
        os.umask(umask)
    return prefix


async def _download(version: str, prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"opensearch=={version}", "openjdk=21"],  # 2.19 does not start on a later JDK
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no base class
        raise EngineError(f"Could not download OpenSearch {version}: {error}. Check the network.") from error
