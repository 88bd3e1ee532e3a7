"""Ranker and AsyncRanker, which differ only by `await`."""

from collections.abc import Iterable
from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.page.merchandising import Merchandising
from es_rank.page.result import Page, Visit
from es_rank.serving import people
from es_rank.serving.calls import run, run_async
from es_rank.serving.people import Recent
from es_rank.serving.searches import USUAL_TIMEOUT_SECONDS
from es_rank.serving.searching import Searching


class _Base:
    def __init__(self, client: Any, index: str, config: Config | None = None) -> None:
        self.client, self.index = client, index
        self._searching = Searching(client, index, config)


class Ranker(_Base):
    """Ranks searches of one index or alias, through your own client. Make one, and share it between threads.

    With no `config`, it has the settings that `update` published.

    ranker = Ranker(client, "products")
    page = ranker.search({"query": {"match": {"title": "red shoes"}}}, query="red shoes", session_id="s1")
    """

    def search(
        self,
        body: Any,
        *,
        query: str | None = None,
        session_id: str | None = None,
        user_id: str | None = None,
        scope: str | None = None,
        offset: int | None = None,
        recent: Recent = (),
        pin: Iterable[str | int] = (),
        bury: Iterable[str | int] = (),
        enabled: bool = True,
        **params: Any,
    ) -> Page:
        """Search with popularity, the tail floor and exploration. `params` go to the client's `search`.

        `scope` is a region, tenant or surface, which learns its own order.
        `offset` is how many hits came before a `search_after` page.
        `recent` is what the person just looked at: document ids, or attributes such as {"category": "shoes"}.
        `pin` and `bury` are logged ids, to put before and after every other match.
        """
        visit, wanted = Visit(query, session_id, user_id, scope), Merchandising.of(pin, bury)
        return run(self._searching.search(body, visit, recent, offset, enabled, wanted, params), self.client)

    def rerank(
        self,
        hits: Iterable[Any],
        *,
        query: str | None = None,
        session_id: str | None = None,
        user_id: str | None = None,
        scope: str | None = None,
        size: int = 10,
        offset: int = 0,
        recent: Recent = (),
    ) -> Page:
        """A page from hits that you fetched or fused: dicts with `_id` and `_score`, the best first.

        For a later page, give the same hits and an `offset`.
        """
        calls = self._searching.rerank(hits, Visit(query, session_id, user_id, scope), recent, offset, size)
        return run(calls, self.client)

    def rewrite(self, body: Any, *, query: str | None = None, scope: str | None = None) -> Json:
        """The body with the multipliers as one function_score, to send yourself."""
        return run(self._searching.rewrite(body, query, scope), self.client)

    def refresh(self) -> None:
        """Reload the published model now, not at the next interval."""
        run(self._searching.published.reload(USUAL_TIMEOUT_SECONDS), self.client)

    def interests(self, user_id: str) -> dict[str, float]:
        """A person's stored interests, each with an affinity from 0 to 1."""
        return run(people.shown(self._searching.published, user_id), self.client)

    def dismiss(self, user_id: str, interest: str) -> None:
        """Stop an interest, such as "category=shoes", from moving this person's hits."""
        run(people.dismiss(self._searching.published, user_id, interest), self.client)

    def forget(self, user_id: str) -> None:
        """Delete a person's profile. Their clicks until now never build another."""
        run(people.forget(self._searching.published, user_id), self.client)


class AsyncRanker(_Base):
    """Ranker, for an async client."""

    async def search(
        self,
        body: Any,
        *,
        query: str | None = None,
        session_id: str | None = None,
        user_id: str | None = None,
        scope: str | None = None,
        offset: int | None = None,
        recent: Recent = (),
        pin: Iterable[str | int] = (),
        bury: Iterable[str | int] = (),
        enabled: bool = True,
        **params: Any,
    ) -> Page:
        visit, wanted = Visit(query, session_id, user_id, scope), Merchandising.of(pin, bury)
        calls = self._searching.search(body, visit, recent, offset, enabled, wanted, params)
        return await run_async(calls, self.client)

    async def rerank(
        self,
        hits: Iterable[Any],
        *,
        query: str | None = None,
        session_id: str | None = None,
        user_id: str | None = None,
        scope: str | None = None,
        size: int = 10,
        offset: int = 0,
        recent: Recent = (),
    ) -> Page:
        calls = self._searching.rerank(hits, Visit(query, session_id, user_id, scope), recent, offset, size)
        return await run_async(calls, self.client)

    async def rewrite(self, body: Any, *, query: str | None = None, scope: str | None = None) -> Json:
        return await run_async(self._searching.rewrite(body, query, scope), self.client)

    async def refresh(self) -> None:
        await run_async(self._searching.published.reload(USUAL_TIMEOUT_SECONDS), self.client)

    async def interests(self, user_id: str) -> dict[str, float]:
        return await run_async(people.shown(self._searching.published, user_id), self.client)

    async def dismiss(self, user_id: str, interest: str) -> None:
        await run_async(people.dismiss(self._searching.published, user_id, interest), self.client)

    async def forget(self, user_id: str) -> None:
        await run_async(people.forget(self._searching.published, user_id), self.client)
