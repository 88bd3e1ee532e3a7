"""What `init` makes of an index and its engine, and the settings that it suggests."""

import re
from dataclasses import dataclass
from typing import Any

from es_rank.checking.self_test import PAINLESS, self_test
from es_rank.config import Config
from es_rank.engine.index import Index, exact_fields
from es_rank.engine.safety import NoWay, mapping_problems, way_to_write, write_problems
from es_rank.errors import EngineError
from es_rank.rendering import render

_LIKE_CATEGORY = re.compile(r"categor|department|genre|product_type|section", re.I)
_LIKE_ID = re.compile(r"(^|[._])(id|sku|asin|ean|isbn|gtin)($|\.)", re.I)


@dataclass(frozen=True)
class FirstLook:
    self_test: dict[str, bool]
    problems: list[str]
    notes: list[str]
    has_painless: bool


def first_look(client: Any, indices: list[Index]) -> FirstLook:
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
    if not (has_painless := checks.pop(PAINLESS, True)):
        notes.append("This cluster runs no Painless, so w is set to 0. A business signal can be a filter, not a field.")
    problems += [
        f"The self-test failed: '{name}' does not hold here. Do not deploy." for name, ok in checks.items() if not ok
    ]
    return FirstLook(checks, problems, notes, has_painless)


def first_settings(name: str, indices: list[Index], look: FirstLook) -> str:
    """The text of es-rank.toml."""
    fields = [field.removesuffix(".keyword") for field in exact_fields(indices)]
    return render(
        "es-rank.toml.j2",
        index=name,
        defaults=Config() if look.has_painless else Config(w=0),
        category=next(filter(_LIKE_CATEGORY.search, fields), None),
        id_field=next(filter(_LIKE_ID.search, fields), "sku"),
    )
