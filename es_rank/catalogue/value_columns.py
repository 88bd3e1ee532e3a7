"""A document's values as the columns of a table."""

import pyarrow as pa

from es_rank.stored.values import FIELD_TYPES

_ARROW_TYPES = {"float": pa.float32(), "boolean": pa.bool_(), "integer": pa.int64()}
VALUE_TYPES = {name: _ARROW_TYPES[kind] for name, kind in FIELD_TYPES.items()}
VALUE_COLUMNS = ", ".join(VALUE_TYPES)
# For handing them to Python. Through text, a lift of 1.2 does not become 1.2000000477.
PLAIN_VALUE_COLUMNS = ", ".join(
    f"{name}::VARCHAR::DOUBLE" if kind == "float" else name for name, kind in FIELD_TYPES.items()
)
VALUES_BY_ID = pa.schema({"doc_id": pa.string()} | VALUE_TYPES)
