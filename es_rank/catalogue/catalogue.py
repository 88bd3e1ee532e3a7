"""The products that signals are fitted for."""

from dataclasses import dataclass

import pyarrow as pa

from es_rank.stored.people import interest_name
from es_rank.tables.database import Database, Table


@dataclass(frozen=True)
class Catalogue:
    # A row for each logged id: doc_id, category, interests, and copies, which is how many documents share the id.
    products: Table
    size: int  # of the whole index, in documents

    @classmethod
    def listed(
        cls, database: Database, ids: list[str], categories: list[str | None], *, category_priors: bool
    ) -> Catalogue:
        """With no engine. A category is always an interest, and has a prior of its own only if asked."""
        interests = [[interest_name("category", each)] if each else [] for each in categories]
        products = {
            "doc_id": pa.array(ids, pa.string()),
            "category": pa.array(categories, pa.string()) if category_priors else pa.nulls(len(ids), pa.string()),
            "interests": pa.array(interests, pa.list_(pa.string())),
            "copies": pa.repeat(1, len(ids)),
        }
        return cls(database.put("products", products), len(ids))
