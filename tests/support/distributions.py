"""Engines that conda-forge lacks, put together once from Maven's zips, beside the cached OpenSearch."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from es_rank.local.install import cache_folder, installed

ELASTICSEARCH = "8.19.3"
SECURED_OPENSEARCH = "2.19.1"
SECURITY = "opensearch-security"
PLUGINS = {
    "3.5.0": ("opensearch-knn",),
    "2.19.1": ("opensearch-knn", "opensearch-job-scheduler", "opensearch-ml-plugin", "neural-search"),
}


def opensearch_home(version, plugins):
    """A copy of the cached home, which the demo and other tests go on using bare."""
    stock = installed(version) / "libexec/opensearch"

    def build(home):
        shutil.copytree(stock, home)
        for name in plugins:
            _unpack(f"org.opensearch.plugin:{name}:{version}.0", home / "plugins" / name)

    return _built("_".join([version, *plugins]), build) if plugins else stock


def elasticsearch_home():
    def build(home):
        _unpack(f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{ELASTICSEARCH}", home.parent)
        (home.parent / f"elasticsearch-{ELASTICSEARCH}").rename(home)
        for script in (home / "bin").iterdir():
            script.chmod(0o755)  # zipfile drops the modes
        for name in ("users", "users_roles"):
            (home / "config" / name).unlink()  # empty, and would replace a secured node's own

    return _built(f"elasticsearch-{ELASTICSEARCH}", build)


def _built(name, build):
    """The home appears whole or not at all, however many test workers ask for it."""
    home = cache_folder() / "tests" / name
    umask = os.umask(0o022)  # the node may run under another account
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        with (home.parent / "build.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not home.is_dir():
                with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
                    build(Path(scratch, "home"))
                    Path(scratch, "home").rename(home)
    finally:
        os.umask(umask)
    return home


def _unpack(artifact, target):
    if not shutil.which("mvn"):
        raise RuntimeError(f"Fetching {artifact} needs Maven. Install it, so that `mvn` is on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        copy = ["dependency:copy", f"-Dartifact={artifact}:zip", f"-DoutputDirectory={folder}"]
        done = subprocess.run(["mvn", "--batch-mode", "--quiet", *copy], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Maven could not fetch {artifact}:\n{done.stdout[-1500:]}{done.stderr[-500:]}")
        with zipfile.ZipFile(next(Path(folder).glob("*.zip"))) as archive:
            archive.extractall(target)
