"""The one local node that outlives the command which started it."""

import json
from dataclasses import asdict
from pathlib import Path

from es_rank.choices import OPENSEARCH_VERSIONS
from es_rank.local.install import cache_folder
from es_rank.local.node import Node


def _record() -> Path:
    return cache_folder() / "node.json"


def recorded() -> Node | None:
    return Node(**json.loads(_record().read_text())) if _record().exists() else None


def running() -> Node | None:
    node = recorded()
    return node if node and node.process() else None


def start_engine(version: str = OPENSEARCH_VERSIONS[0], port: int = 9200) -> Node:
    """Start it, or return the one that is running."""
    if node := running():
        return node
    stop_engine()
    node = Node.create(version, port)
    _record().write_text(json.dumps(asdict(node)))
    try:
        node.launch()
        node.wait()
    except BaseException:
        stop_engine()
        raise
    return node


def stop_engine() -> None:
    """End the node and delete its data."""
    if node := recorded():
        node.remove()
        _record().unlink()
