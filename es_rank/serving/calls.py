"""Calls on the user's client, described as data so that one piece of logic serves sync and async."""

import asyncio
import threading
import time
from collections.abc import Callable, Generator, Hashable
from concurrent import futures
from contextlib import closing
from operator import attrgetter
from typing import Any, NamedTuple

from es_rank.dsl import Json
from es_rank.engine.client import body_of, is_elasticsearch


class Call(NamedTuple):
    method: str
    arguments: Json
    timeout: float | None = None  # None leaves the client's own

    def on(self, client: Any) -> Any:
        return body_of(self._send(client))

    async def on_async(self, client: Any) -> Any:
        return body_of(await self._send(client))

    def _send(self, client: Any) -> Any:
        if self.timeout is None:
            return attrgetter(self.method)(client)(**self.arguments)
        if is_elasticsearch(client):
            client = client.options(request_timeout=self.timeout, retry_on_status=(), retry_on_timeout=False)
            return attrgetter(self.method)(client)(**self.arguments)
        return attrgetter(self.method)(client)(**self.arguments, request_timeout=self.timeout)


class Pause(NamedTuple):
    seconds: float

    def on(self, client: Any) -> None:
        time.sleep(self.seconds)

    async def on_async(self, client: Any) -> None:
        await asyncio.sleep(self.seconds)


class Wait(NamedTuple):
    """Until another thread or task has a result, or for so long."""

    future: futures.Future[Any]
    seconds: float

    def on(self, client: Any) -> None:
        futures.wait([self.future], self.seconds)

    async def on_async(self, client: Any) -> None:
        await asyncio.wait([asyncio.wrap_future(self.future)], timeout=self.seconds)


type Calls[T] = Generator[Call | Pause | Wait, Any, T]


def run[T](calls: Calls[T], client: Any) -> T:
    with closing(calls):
        try:
            call = next(calls)
            while True:
                try:
                    reply = call.on(client)
                except Exception as error:
                    call = calls.throw(error)
                else:
                    call = calls.send(reply)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]


async def run_async[T](calls: Calls[T], client: Any) -> T:
    with closing(calls):
        try:
            call = next(calls)
            while True:
                try:
                    reply = await call.on_async(client)
                except Exception as error:
                    call = calls.throw(error)
                else:
                    call = calls.send(reply)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]


class SingleFlight[T]:
    """Callers that want the same thing at once share one read of it."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        # Each holds a list of the one result, which is empty if its reader was cancelled.
        self._in_flight: dict[Hashable, futures.Future[list[T | None]]] = {}

    def read(self, key: Hashable, calls: Callable[[], Calls[T | None]]) -> Calls[T | None]:
        """None if the read that this one waited for took too long."""
        mine: futures.Future[list[T | None]] = futures.Future()
        with self._lock:
            first = self._in_flight.setdefault(key, mine)
        if first is not mine:
            yield Wait(first, self._seconds)
            if not first.done():
                return None
            return first.result()[0] if first.result() else (yield from self.read(key, calls))
        results = []
        try:
            results.append((yield from calls()))
            return results[0]
        finally:
            with self._lock:
                del self._in_flight[key]
            mine.set_result(results)
