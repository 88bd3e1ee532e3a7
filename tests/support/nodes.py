"""Local nodes for tests."""

from pathlib import Path

from es_rank.local.node import Node, launched

# A JVM that lives for minutes spends more on its optimising compiler than it gains.
QUICK_JVM = "-XX:TieredStopAtLevel=1"


def quick_node(version, **options):
    node = Node.create(version, **options)
    with Path(node.folder, "config/jvm.options").open("a") as file:
        file.write(f"{QUICK_JVM}\n-XX:ReservedCodeCacheSize=240m\n")
    return launched(node)
