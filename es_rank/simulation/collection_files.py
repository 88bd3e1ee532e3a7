"""A collection from the user's own catalogue and judgments."""

from collections.abc import Sequence
from typing import Any

from es_rank.config import Config
from es_rank.dsl import listed
from es_rank.errors import LogError
from es_rank.logs.sources import File
from es_rank.offline.datasets import Records, read_grades, read_records
from es_rank.simulation.collection import Collection, Product
from es_rank.tables.database import scratch_database

ID_COLUMNS = ("_id", "doc_id", "id")
TEXT_COLUMNS = ("title", "name", "brand", "description", "bullet_points", "text")


def read_collection(catalogue: File, judgments: File, config: Config, fields: Sequence[str] = ()) -> Collection:
    """The queries are those of the judgments. `fields` are the columns to search."""
    with scratch_database() as database:
        records, grades = read_records(database, catalogue), read_grades(database, judgments)
    collection = Collection.ranked_by_bm25(_products(records, config, fields), grades)
    ids = {each.id for each in collection.products}
    if all(ids.isdisjoint(grades[query]) for query in collection.matches):
        raise LogError(f"No query in {judgments} both matches and judges a product in {catalogue}. Check id_field.")
    return collection


def _products(records: Records, config: Config, fields: Sequence[str]) -> list[Product]:
    id_column = records.column(config.id_field) if config.id_field else records.column(*ID_COLUMNS)
    text_columns = [records.column(name) for name in fields] or _usual_text_columns(records)
    category_column = records.column(config.category_field) if config.category_field else None

    def product(row: dict[str, Any]) -> Product:
        text = " ".join(str(value) for name in text_columns for value in listed(row[name]))
        categories = listed(row[category_column]) if category_column else []
        return Product(str(row[id_column]).strip(), text, min(map(str, categories), default=None))

    return [product(row) for row in records.rows]


def _usual_text_columns(records: Records) -> list[str]:
    return [name for name in records.columns if name.lower() in TEXT_COLUMNS] or [records.column(*TEXT_COLUMNS)]
