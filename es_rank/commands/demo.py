"""`demo`: a generated shop, its simulated clicks and the whole kit, on a real local OpenSearch."""

from dataclasses import dataclass
from pathlib import Path

from es_rank.commands.report import report
from es_rank.commands.update import UpdateResult, update
from es_rank.config import Config
from es_rank.engine.connect import connect
from es_rank.local.node import Node, launched
from es_rank.log import log
from es_rank.logs.sources import File
from es_rank.reporting.result import Report
from es_rank.simulation import shop
from es_rank.simulation.comparison import Simulation, compare
from es_rank.simulation.scenario import Scenario
from es_rank.simulation.shop_index import BeforeAndAfter, before_and_after, create_index
from es_rank.tables.scratch import scratch_folder

INDEX = "shop"
SCENARIO = Scenario(days=21, searches_per_day=1500)
SEED = 0
QUERIES = ("red shoes", "lamp")


@dataclass(frozen=True)
class Demo:
    update: UpdateResult
    searches: list[BeforeAndAfter]
    simulation: Simulation
    report: Report
    output: str


def demo(output: File = "es-rank-report.html") -> Demo:
    """The node is removed at the end, however that comes."""
    log.info("Starting OpenSearch, and simulating %s days of a shop meanwhile", SCENARIO.days)
    with launched(Node.create()) as node, scratch_folder() as logs:
        collection = shop.collection()
        simulation = compare(collection, SCENARIO, Config(), SEED, logs=logs)
        node.wait()
        client = connect(node.url)
        create_index(client, INDEX, collection, SCENARIO, SEED)
        updated = update(client, INDEX, logs)
        searches = [before_and_after(client, INDEX, query) for query in QUERIES]
        reported = report(client, INDEX, logs, output)
    return Demo(updated, searches, simulation, reported, str(Path(output).resolve()))
