"""All that the two clients share: what to send, how to read it, and when to try again. It does no I/O."""

import base64
import json
import math
import os
import random
import secrets
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from ._types import APIError, Event, File, Input, Piece, Run, Until

DEFAULT_URL = "http://127.0.0.1:7600"
LONGEST_POLL = 30
"""Seconds for which one request waits for a run."""
STEADY_STREAM = 2
"""Seconds after which a stream's connection counts as having worked."""


def settings(url: str, token: str | None) -> dict[str, Any]:
    token = (os.environ.get("CONVOKE_TOKEN", "") if token is None else token).strip()
    if not token:
        raise ValueError("Convoke needs a token: pass token=, or set CONVOKE_TOKEN")
    timeout = httpx.Timeout(2 * LONGEST_POLL, connect=10, pool=None)
    limits = httpx.Limits(max_connections=None)  # or a hundred waits would hold up the answer that ends them
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {token}"},
        "timeout": timeout,
        "limits": limits,
    }


def path(collection: str, name: str, action: str = "") -> str:
    if not name.strip("."):
        raise ValueError(f"{name!r} is not an id")
    return f"/v1/{collection}/{quote(name, safe='')}{action}"


def present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def start(workflow: str, input: Input, run_id: str | None, budget: float | None) -> dict[str, Any]:
    return present(workflow=workflow, input=plain(input), run_id=named(run_id), budget=budget)


def rerun(step: str | None, run_id: str | None, budget: float | None) -> dict[str, Any]:
    return present(**{"from": step}, run_id=named(run_id), budget=budget)


def named(run_id: str | None) -> str:
    """A run is always named, so that a request which is sent twice starts it once."""
    return run_id or f"r-{secrets.token_hex(8)}"


def plain(value: Any) -> Any:
    """Returns an input as JSON can hold it, with the contents of each file."""
    if isinstance(value, Path):
        value = File(value.name, value.read_bytes())
    if isinstance(value, File):
        return {"name": value.name, "data": base64.b64encode(value.data).decode()}
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def answer(
    option: str, text: str | None, by: str | None, args: Mapping[str, Any] | None, and_earlier: bool
) -> dict[str, Any]:
    changed = None if args is None else dict(args)
    return present(option=option, text=text, by=by, args=changed, and_earlier=and_earlier or None)


def checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    try:
        error = response.json()["error"]
        kind, message = error["kind"], error["message"]
    except (ValueError, KeyError, TypeError):  # a proxy spoke
        kind, message = "http", response.reason_phrase
    raise APIError(response.status_code, kind, message)


def next_page(response: httpx.Response) -> str | None:
    """Only the cursor is taken from the link, so the token goes nowhere else."""
    link = response.links.get("next")
    return str(httpx.URL(link["url"]).params["after"]) if link else None


class Retries:
    """Counts failures in a row."""

    def __init__(self, limit: int, deadline: float | None = None) -> None:
        self.limit, self.failures = limit, 0
        self.deadline = math.inf if deadline is None else deadline

    def pause(self, error: APIError | httpx.TransportError) -> float:
        """Returns the seconds until the next try, or raises if there is to be none."""
        spent = self.failures >= self.limit
        if isinstance(error, APIError):
            if spent or error.status not in (429, 502, 503, 504):
                raise error
        elif spent or isinstance(error, httpx.UnsupportedProtocol):
            raise ConnectionError(f"Convoke cannot be reached: {error}") from error
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"Convoke has not answered: {error}") from error
        self.failures += 1
        return min(min(0.125 * 2.0**self.failures, 8) * random.uniform(0.75, 1.25), left)


class Wait:
    """The requests of one wait for a run."""

    def __init__(self, timeout: float | None, until: Until) -> None:
        self.until = until
        self.deadline = math.inf if timeout is None else time.monotonic() + timeout

    def params(self) -> dict[str, Any]:
        left = min(self.deadline - time.monotonic(), LONGEST_POLL)
        return {"wait": max(math.ceil(left), 0), "until": self.until}

    def ends_with(self, run: Run) -> bool:
        if run.status in ("done", "failed", "cancelled") or (
            self.until == "rest" and run.status != "running"
        ):
            return True
        if time.monotonic() >= self.deadline:
            raise TimeoutError(f"run {run.id} is still {run.status}")
        return False


class Stream:
    """Reads server-sent events, over as many connections as it takes."""

    def __init__(self, after: int, until: Until, retries: int, text: bool) -> None:
        self.after, self.retries = after, Retries(retries)
        self._params = present(until=until, text="true" if text else None)
        self._unfinished: dict[str, str] = {}  # the agent of each reply under way, by key
        self.ended = False
        self._buffer = bytearray()
        self._connected = time.monotonic()

    def connect(self) -> dict[str, Any]:
        self._connected = time.monotonic()
        self._buffer.clear()
        return {"params": self._params, "headers": {"Last-Event-ID": str(self.after)}}

    def pause(self, error: APIError | httpx.TransportError) -> float:
        """A stream that lasted before it was cut has worked, even if its run had nothing to say."""
        was_cut = isinstance(error, (httpx.ReadError, httpx.RemoteProtocolError))
        if was_cut and time.monotonic() - self._connected > STEADY_STREAM:
            self.retries.failures = 0
        return self.retries.pause(error)

    def feed(self, chunk: bytes) -> Iterator[Event | Piece]:
        """Splits bytes, since text would also be split at a U+2028 inside an event."""
        searched = max(len(self._buffer) - 1, 0)
        self._buffer += chunk
        while (end := self._buffer.find(b"\n\n", searched)) >= 0:
            lines = bytes(self._buffer[:end]).split(b"\n")
            del self._buffer[: end + 2]
            searched = 0
            fields = dict(line.partition(b": ")[::2] for line in lines)
            if fields.get(b"event") == b"end":
                self.ended = True
            elif fields.get(b"event") == b"text":
                piece = Piece.parse(json.loads(fields[b"data"]))
                self._unfinished[piece.key] = piece.agent
                if piece.withdrawn:
                    del self._unfinished[piece.key]
                yield piece
            elif b"data" in fields:
                event = Event.parse(json.loads(fields[b"data"]))
                self.after, self.retries.failures = event.seq, 0
                if event.kind == "finished" and event.op == "model" and "error" not in event.data:
                    self._unfinished.pop(event.key, None)
                yield event

    def withdraw(self) -> Iterator[Piece]:
        """After a lost connection, the replies under way come again from their start."""
        while self._unfinished:
            key, agent = self._unfinished.popitem()
            yield Piece(key, agent, withdrawn=True)

    def check_end(self) -> None:
        if not self.ended:
            raise httpx.ReadError("the stream was cut short")
