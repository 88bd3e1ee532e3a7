"""Results as text for people, or as JSON for programs."""

import re
from typing import Any

import orjson

from es_rank.rendering import render

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from logs and documents must not drive the terminal."""
    return _CONTROL.sub(" ", text)


def as_json(result: Any) -> str:
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(result, default=lambda row: row._asdict(), option=options).decode()


def as_text(template: str, result: Any) -> str:
    return printable(render(f"text/{template}.txt.j2", r=result).rstrip())
