"""The logger for progress and warnings."""

import logging

log = logging.getLogger("es_rank")
