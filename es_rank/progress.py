"""Progress for long work. It shows when the `es_rank` logger is at INFO, as the command line sets it."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from es_rank.log import log


def bar(label: str, total: int | None, unit: str, items: Iterable[Any] | None = None) -> tqdm[Any]:
    return tqdm(
        items,
        desc=label,
        total=total,
        unit=f" {unit}",
        unit_scale=total is None or total > 10_000,
        leave=False,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        disable=not log.isEnabledFor(logging.INFO),
    )
