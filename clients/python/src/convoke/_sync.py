"""The blocking client. _async.py says the same with await."""

import ssl
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import quote

import httpx

from . import _wire as wire
from ._types import APIError, Event, Input, Piece, Request, RerunStep, Run, Status, Summary, Until


class Client:
    """Talks to `convoke serve`. The token defaults to CONVOKE_TOKEN."""

    def __init__(
        self,
        url: str = wire.DEFAULT_URL,
        token: str | None = None,
        *,
        retries: int = 6,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._http = httpx.Client(**wire.settings(url, token), verify=verify)
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. Runs go on."""
        self._http.close()

    def start(
        self, workflow: str, input: Input = None, *, run_id: str | None = None, budget: float | None = None
    ) -> Run:
        """Queues a run. budget is in dollars, and can only lower the server's."""
        return self._run("POST", "/v1/runs", json=wire.start(workflow, input, run_id, budget))

    def run(
        self, workflow: str, input: Input = None, *, run_id: str | None = None, budget: float | None = None
    ) -> Run:
        """Starts a run, and waits until it is not running."""
        started = self.start(workflow, input, run_id=run_id, budget=budget)
        return self.wait(started.id)

    def get(self, run: str) -> Run:
        """Returns where a run stands."""
        return self._run("GET", wire.path("runs", run))

    def wait(self, run: str, *, timeout: float | None = None, until: Until = "rest") -> Run:
        """Waits for a run. timeout counts in whole seconds, and raises TimeoutError."""
        wait = wire.Wait(timeout, until)
        path = wire.path("runs", run)
        while True:
            found = self._run("GET", path, params=wait.params(), deadline=wait.deadline)
            if wait.ends_with(found):
                return found

    def stream(self, run: str, *, after: int = 0, until: Until = "rest") -> Iterator[Event]:
        """Yields each event whose seq is above after, once, and reconnects if it has to."""
        for item in self._follow(run, wire.Stream(after, until, self._retries, text=False)):
            if isinstance(item, Event):
                yield item

    def stream_text(self, run: str, *, until: Until = "rest") -> Iterator[Piece]:
        """Yields the text of the agents' replies as it is written."""
        for item in self._follow(run, wire.Stream(0, until, self._retries, text=True)):
            if isinstance(item, Piece):
                yield item

    def _follow(self, run: str, stream: wire.Stream) -> Iterator[Event | Piece]:
        path = wire.path("runs", run, "/events")
        while not stream.ended:
            try:
                with self._http.stream("GET", path, **stream.connect()) as response:
                    if not response.is_success:
                        response.read()
                    for chunk in wire.checked(response).iter_bytes():
                        yield from stream.feed(chunk)
                stream.check_end()
            except (APIError, httpx.TransportError) as error:
                yield from stream.withdraw()
                time.sleep(stream.pause(error))

    def answer(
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
        return self._run("POST", wire.path("requests", request), json=body)

    def file(self, run: str, file_id: str) -> bytes:
        """Returns the contents of one of a run's pictures or PDFs."""
        response = self._send("GET", wire.path("runs", run, "/files/" + quote(file_id, safe="")))
        return response.content

    def resume(self, run: str) -> Run:
        """Queues a stopped or failed run."""
        return self._run("POST", wire.path("runs", run, "/resume"), once=True)

    def rerun(
        self, run: str, *, step: str | None = None, run_id: str | None = None, budget: float | None = None
    ) -> Run:
        """Queues a new run that reuses what is unchanged. step, and all after it, runs again regardless."""
        return self._run("POST", wire.path("runs", run, "/rerun"), json=wire.rerun(step, run_id, budget))

    def plan_rerun(self, run: str, *, step: str | None = None) -> list[RerunStep]:
        """Says which steps a rerun would run again."""
        query = wire.present(**{"from": step})
        response = self._send("GET", wire.path("runs", run, "/rerun"), params=query)
        return [RerunStep.parse(item) for item in response.json()]

    def cancel(self, run: str) -> Run:
        """Ends a run for good."""
        return self._run("POST", wire.path("runs", run, "/cancel"))

    def runs(self, *, workflow: str | None = None, status: Status | None = None) -> Iterator[Summary]:
        """Yields the runs, newest first."""
        for item in self._items("/v1/runs", workflow=workflow, status=status):
            yield Summary.parse(item)

    def requests(
        self, *, workflow: str | None = None, run: str | None = None, tool: str | None = None
    ) -> Iterator[Request]:
        """Yields the open requests."""
        for item in self._items("/v1/requests", workflow=workflow, run=run, tool=tool):
            yield Request.parse(item)

    def _items(self, path: str, **filters: str | None) -> Iterator[Any]:
        after = None
        while True:
            response = self._send("GET", path, params=wire.present(**filters, after=after))
            yield from response.json()
            if not (after := wire.next_page(response)):
                return

    def _run(self, method: str, path: str, **options: Any) -> Run:
        response = self._send(method, path, **options)
        return Run.parse(response.json())

    def _send(
        self, method: str, path: str, *, once: bool = False, deadline: float | None = None, **options: Any
    ) -> httpx.Response:
        retries = wire.Retries(0 if once else self._retries, deadline)
        while True:
            try:
                return wire.checked(self._http.request(method, path, **options))
            except (APIError, httpx.TransportError) as error:
                time.sleep(retries.pause(error))
