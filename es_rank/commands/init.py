"""`init`: look at an index, try the engine, and write a first es-rank.toml."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_rank.checking.self_test import PAINLESS, self_test
from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.client import Engine
from es_rank.engine.index import describe, exact_fields
from es_rank.engine.safety import NoWay, mapping_problems, way_to_write, write_problems
from es_rank.errors import ConfigError, EngineError
from es_rank.rendering import render

_LIKE_CATEGORY = re.compile(r"categor|department|genre|product_type|section", re.I)
_LIKE_ID = re.compile(r"(^|[._])(id|sku|asin|ean|isbn|gtin)($|\.)", re.I)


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
    problems = [
        f"'{each.name}': {problem}." for each in indices for problem in (*mapping_problems(each), *write_problems(each))
    ]
    ways = [way_to_write(each, Config()) for each in indices]
    checks, notes = {}, [way.note for way in ways if isinstance(way, NoWay)]
    try:
        checks = self_test(client)
    except EngineError as error:
        if error.status == 403:
            notes.append("The self-test was not run: it needs to create and delete an index named es_rank-self-test-*.")
        else:
            problems.append(f"The self-test failed. {error}")
    defaults = Config()
    if not checks.pop(PAINLESS, True):
        defaults = Config(w=0)
        notes.append("This cluster runs no Painless, so w is set to 0. A business signal can be a filter, not a field.")
    problems += [
        f"The self-test failed: '{name}' does not hold here. Do not deploy." for name, ok in checks.items() if not ok
    ]

    fields = [name.removesuffix(".keyword") for name in exact_fields(indices)]
    text = render(
        "es-rank.toml.j2",
        index=index,
        defaults=defaults,
        category=next(filter(_LIKE_CATEGORY.search, fields), None),
        id_field=next(filter(_LIKE_ID.search, fields), "sku"),
    )
    Path(output).write_text(text + "\n", encoding="utf-8")
    return InitResult(str(output), scan.count(engine, index), checks, problems, notes)
