"""Progress for long work. It shows when the `es_rank` logger is at INFO, as the command line sets it."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("es_rank")


def bar(label: str, total: int | None, unit: str) -> "tqdm[Any]":
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        leave=False,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        disable=not log.isEnabledFor(logging.INFO),
    )
