"""Requests from several threads, which Ctrl-C stops at once even if a node has frozen."""

import threading
import time
from collections.abc import Callable

# How long a stop waits for the requests in flight.
GRACE_SECONDS = 1.0


def in_parallel(work: Callable[[], None], threads: int, stop: threading.Event) -> None:
    """Run `work` on each thread, and raise its first error. It must return soon after `stop` is set.

    A thread pool would not do, because the process cannot exit while one of its threads waits on a socket.
    """
    errors: list[BaseException] = []

    def run() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
            stop.set()

    workers = [threading.Thread(target=run, daemon=True) for _ in range(threads)]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    finally:
        stop.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join(max(deadline - time.monotonic(), 0))
    if errors:
        raise errors[0]
