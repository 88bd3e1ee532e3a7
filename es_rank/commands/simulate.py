"""`simulate`: es_rank against the usual alternatives, in a closed loop of simulated clicks."""

from collections.abc import Sequence
from pathlib import Path

from es_rank.config import Config
from es_rank.errors import ConfigError
from es_rank.logs.sources import File
from es_rank.simulation import shop
from es_rank.simulation.collection_files import read_collection
from es_rank.simulation.comparison import Simulation, compare
from es_rank.simulation.page import write_page
from es_rank.simulation.scenario import Scenario


def simulate(
    catalogue: File | None = None,
    judgments: File | None = None,
    *,
    fields: Sequence[str] = (),
    config: Config | None = None,
    scenario: Scenario | None = None,
    seed: int = 0,
    logs: File | None = None,
    output: File | None = None,
) -> Simulation:
    """On a generated shop, or on your catalogue and judgments.

    `logs` is a folder to keep es_rank's simulated logs in. `output` is an HTML page to write, or an SVG chart.
    """
    config = config or Config()
    if (catalogue is None) != (judgments is None):
        raise ConfigError("Give both a catalogue and its judgments, or neither for a generated shop.")
    collection = read_collection(catalogue, judgments, config, fields) if catalogue and judgments else shop.collection()
    simulation = compare(collection, scenario or Scenario(), config, seed, logs=Path(logs) if logs else None)
    if output:
        write_page(Path(output), simulation)
    return simulation
