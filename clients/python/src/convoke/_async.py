"""The client for asyncio. _sync.py says the same without await."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from typing import Any, Self
from urllib.parse import quote

import httpx

from . import _wire as wire
from ._types import APIError, Event, Input, Piece, Request, RerunStep, Run, Status, Summary, Until


class AsyncClient:
    """Talks to `convoke serve`. The token defaults to CONVOKE_TOKEN."""

    def __init__(
        self,
        url: str = wire.DEFAULT_URL,
        token: str | None = None,
        *,
        retries: int = 6,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._http = httpx.AsyncClient(**wire.settings(url, token), verify=verify)
        self._retries = retries

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes the connections. Runs go on."""
        await self._http.aclose()

    async def start(
        self, workflow: str, input: Input = None, *, run_id: str | None = None, budget: float | None = None
    ) -> Run:
        """Queues a run. budget is in dollars, and can only lower the server's."""
        return await self._run("POST", "/v1/runs", json=wire.start(workflow, input, run_id, budget))

    async def run(
        self, workflow: str, input: Input = None, *, run_id: str | None = None, budget: float | None = None
    ) -> Run:
        """Starts a run, and waits until it is not running."""
        started = await self.start(workflow, input, run_id=run_id, budget=budget)
        return await self.wait(started.id)

    async def get(self, run: str) -> Run:
        """Returns where a run stands."""
        return await self._run("GET", wire.path("runs", run))

    async def wait(self, run: str, *, timeout: float | None = None, until: Until = "rest") -> Run:
        """Waits for a run. timeout counts in whole seconds, and raises TimeoutError."""
        wait = wire.Wait(timeout, until)
        path = wire.path("runs", run)
        while True:
            found = await self._run("GET", path, params=wait.params(), deadline=wait.deadline)
            if wait.ends_with(found):
                return found

    async def stream(self, run: str, *, after: int = 0, until: Until = "rest") -> AsyncIterator[Event]:
        """Yields each event whose seq is above after, once, and reconnects if it has to."""
        async for item in self._follow(run, wire.Stream(after, until, self._retries, text=False)):
            if isinstance(item, Event):
                yield item

    async def stream_text(self, run: str, *, until: Until = "rest") -> AsyncIterator[Piece]:
        """Yields the text of the agents' replies as it is written."""
        async for item in self._follow(run, wire.Stream(0, until, self._retries, text=True)):
            if isinstance(item, Piece):
                yield item

    async def _follow(self, run: str, stream: wire.Stream) -> AsyncIterator[Event | Piece]:
        path = wire.path("runs", run, "/events")
        while not stream.ended:
            try:
                async with self._http.stream("GET", path, **stream.connect()) as response:
                    if not response.is_success:
                        await response.aread()
                    async for chunk in wire.checked(response).aiter_bytes():
                        for event in stream.feed(chunk):
                            yield event
                stream.check_end()
            except (APIError, httpx.TransportError) as error:
                for piece in stream.withdraw():
                    yield piece
                await asyncio.sleep(stream.pause(error))

    async def answer(
        self,
        request: str,
        option: str,
        text: str | None = None,
        *,
        by: str | None = None,
        args: Mapping[str, Any] | None = None,
        and_earlier: bool = False,
    ) -> Run:
        """Answers a request, and returns its run, which goes on.

        args replace those of the call that is approved. and_earlier also answers the
        open approvals of the same run, tool and rule that were raised before this one.
        """
        body = wire.answer(option, text, by, args, and_earlier)
        return await self._run("POST", wire.path("requests", request), json=body)

    async def file(self, run: str, file_id: str) -> bytes:
        """Returns the contents of one of a run's pictures or PDFs."""
        response = await self._send("GET", wire.path("runs", run, "/files/" + quote(file_id, safe="")))
        return response.content

    async def resume(self, run: str) -> Run:
        """Queues a stopped or failed run."""
        return await self._run("POST", wire.path("runs", run, "/resume"), once=True)

    async def rerun(
        self, run: str, *, step: str | None = None, run_id: str | None = None, budget: float | None = None
    ) -> Run:
        """Queues a new run that reuses what is unchanged. step, and all after it, runs again regardless."""
        return await self._run(
            "POST", wire.path("runs", run, "/rerun"), json=wire.rerun(step, run_id, budget)
        )

    async def plan_rerun(self, run: str, *, step: str | None = None) -> list[RerunStep]:
        """Says which steps a rerun would run again."""
        query = wire.present(**{"from": step})
        response = await self._send("GET", wire.path("runs", run, "/rerun"), params=query)
        return [RerunStep.parse(item) for item in response.json()]

    async def cancel(self, run: str) -> Run:
        """Ends a run for good."""
        return await self._run("POST", wire.path("runs", run, "/cancel"))

    async def runs(
        self, *, workflow: str | None = None, status: Status | None = None
    ) -> AsyncIterator[Summary]:
        """Yields the runs, newest first."""
        async for item in self._items("/v1/runs", workflow=workflow, status=status):
            yield Summary.parse(item)

    async def requests(
        self, *, workflow: str | None = None, run: str | None = None, tool: str | None = None
    ) -> AsyncIterator[Request]:
        """Yields the open requests."""
        async for item in self._items("/v1/requests", workflow=workflow, run=run, tool=tool):
            yield Request.parse(item)

    async def _items(self, path: str, **filters: str | None) -> AsyncIterator[Any]:
        after = None
        while True:
            response = await self._send("GET", path, params=wire.present(**filters, after=after))
            for item in response.json():
                yield item
            if not (after := wire.next_page(response)):
                return

    async def _run(self, method: str, path: str, **options: Any) -> Run:
        response = await self._send(method, path, **options)
        return Run.parse(response.json())

    async def _send(
        self, method: str, path: str, *, once: bool = False, deadline: float | None = None, **options: Any
    ) -> httpx.Response:
        retries = wire.Retries(0 if once else self._retries, deadline)
        while True:
            try:
                return wire.checked(await self._http.request(method, path, **options))
            except (APIError, httpx.TransportError) as error:
                await asyncio.sleep(retries.pause(error))
