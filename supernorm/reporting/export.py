"""All records as one CSV."""

import json
from collections.abc import Iterator
from typing import Any

from supernorm.reporting.tables import csv_text
from supernorm.runs.store import Store


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, json.dumps(value) if isinstance(value, list) else value


def records_csv(store: Store) -> str:
    """One row per record, with nested fields under dotted names. Curves and tracebacks stay in the records."""
    rows = [
        dict(_flat({"kind": "run"} | record.model_dump(mode="json", exclude={"curves", "traceback"})))
        for record in [*store.runs, *store.measurements]
    ]
    columns = list(dict.fromkeys(["kind", "identity", *(name for row in rows for name in row)]))
    return csv_text([columns, *([row.get(name) for name in columns] for row in rows)])
