"""`init`: look at an index, try the engine, and write a first es-rank.toml."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_rank.checking.first_look import first_look, first_settings
from es_rank.engine import scan
from es_rank.engine.client import Engine
from es_rank.engine.index import describe
from es_rank.errors import ConfigError


@dataclass(frozen=True)
class InitResult:
    output: str
    documents: int
    self_test: dict[str, bool]
    problems: list[str]
    notes: list[str]


def init(client: Any, index: str, output: str | os.PathLike[str] = "es-rank.toml") -> InitResult:
    """Never overwrites `output`, and never changes `index`."""
    engine = Engine(client)
    indices = describe(engine, index)
    if Path(output).exists():
        raise ConfigError(f"{output} already exists. Move it, or choose another file with --output.")
    look = first_look(client, indices)
    Path(output).write_text(first_settings(index, indices, look) + "\n", encoding="utf-8")
    return InitResult(str(output), scan.count(engine, index), look.self_test, look.problems, look.notes)
