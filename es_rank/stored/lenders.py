"""What is stored about a query that lends its evidence to those like it."""

from typing import NamedTuple

import orjson

MAX_TEXT_LENGTH = 100


class Loan(NamedTuple):
    """The most chosen results of the query `source`, with their evidence over all scopes."""

    source: str  # the lender's own text, or in a chain the query that people tried next
    weight: float  # beside other lenders that are as alike
    total_clicks: float
    ids: list[str]
    clicks: list[float]
    examinations: list[float]
    people: list[float]

    @classmethod
    def from_json(cls, stored: str) -> Loan:
        return cls(*orjson.loads(stored)[: len(cls._fields)])


class LenderPart(NamedTuple):
    """Each lender's normalised text, and its loan as JSON, which is parsed only if it is used."""

    texts: list[str]
    loans: list[str]
