"""Render the Painless, SQL and text in templates/."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def sql_text(text: object) -> str:
    """A SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


@cache
def _environment() -> Environment:
    package = Path(__file__).resolve().parent
    environment = Environment(
        # A wheel carries the templates inside the package; a checkout has them beside it.
        loader=FileSystemLoader([package / "_templates", package.parent / "templates"]),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["text"] = sql_text
    environment.filters["n"] = "{:,.0f}".format
    environment.filters["percent"] = lambda share, places=0: "n/a" if share is None else f"{share:.{places}%}"
    return environment
