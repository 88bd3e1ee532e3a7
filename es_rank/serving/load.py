"""Under load, the kit sheds its own work first.

A ranked page costs the engine several searches. Once the engine rejects one, every search goes as it came for a few
seconds. Ranking then returns with each page's searches sent one at a time, so that it takes no more of the engine's
queue than a plain search does.
"""

import math
import time

from es_rank.log import log

SHED_SECONDS = 5.0
CAREFUL_SECONDS = 60.0
# One slow query says little about the engine.
TIMEOUTS_IN_A_ROW = 3
# How long after a ranked page was begun its searches may still be in the engine's queue.
QUEUED_SECONDS = 2.0
RETRY_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.4)


class Load:
    def __init__(self, index: str) -> None:
        self._index, self._timeouts = index, 0
        self._overloaded_at = self._ranked_at = -math.inf

    @property
    def is_shedding(self) -> bool:
        return time.monotonic() - self._overloaded_at < SHED_SECONDS

    @property
    def is_careful(self) -> bool:
        return time.monotonic() - self._overloaded_at < CAREFUL_SECONDS

    def retry_pauses(self) -> tuple[float, ...]:
        """For a plain search that is rejected. It is retried only if our own searches may have taken its place."""
        return RETRY_PAUSES if time.monotonic() - self._ranked_at < QUEUED_SECONDS else ()

    def note_ranking(self) -> None:
        self._ranked_at = time.monotonic()

    def note_success(self) -> None:
        self._timeouts = 0

    def note_timeout(self) -> None:
        self._timeouts += 1
        if self._timeouts >= TIMEOUTS_IN_A_ROW:
            self.note_overload()

    def note_overload(self) -> None:
        if not self.is_shedding:
            log.warning("The engine is overloaded, so searches of '%s' go unranked until it recovers.", self._index)
        self._overloaded_at = time.monotonic()
