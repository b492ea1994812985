import asyncio
import inspect
import json
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from conftest import RUNNER, TOKEN, Site

from convoke import APIError, AsyncClient, Client, File, Piece, _wire


def test_a_run_gives_its_output_and_cost(client: Client) -> None:
    run = client.run("poem", "roses", budget=0.5)
    assert (run.status, run.output, run.budget) == ("done", {"text": "Roses are red."}, 0.5)
    assert (run.usage.calls, run.usage.input_tokens, run.usage.usd) == (1, 300, 0.000305)


def test_a_service_that_starts_a_run_cannot_approve_it(site: Site, client: Client) -> None:
    with Client(site.url, RUNNER) as service:
        run = service.run("guarded")
        (request,) = service.requests()
        assert (request.kind, request.context["tool"], request.run) == ("approval", "glob", run.id)
        with pytest.raises(APIError, match="lacks the scope answer") as refusal:
            service.answer(request.id, "approve")
        assert (refusal.value.status, refusal.value.kind) == (403, "forbidden")
        with pytest.raises(TimeoutError):
            service.wait(run.id, until="outcome", timeout=0)
        client.answer(request.id, "approve", by="alice")
        assert service.wait(run.id).status == "done"
    assert [e.data["by"] for e in client.stream(run.id) if e.kind == "answered"] == ["alice (token admin)"]


def test_approvals_are_changed_and_answered_together(client: Client) -> None:
    run = client.run("batch")
    first, _, last = client.requests(run=run.id, tool="glob")
    assert first.deadline
    assert first.deadline.tzinfo
    client.answer(first.id, "approve", args={"pattern": "z"})
    client.answer(last.id, "approve", and_earlier=True)
    assert client.wait(run.id, until="outcome").status == "done"
    calls = [e.data["args"] for e in client.stream(run.id) if (e.kind, e.op) == ("started", "tool")]
    assert len(calls) == 3
    assert {"pattern": "z"} in calls


def test_a_failed_run_is_a_result(client: Client) -> None:
    run = client.run("divide", {"n": 0})
    assert run.error
    assert (run.status, run.error.kind) == ("failed", "expression")
    assert client.wait(client.resume(run.id).id).status == "failed"
    assert client.cancel(run.id).status == "cancelled"


def test_a_rerun_reuses_what_is_unchanged(client: Client) -> None:
    first = client.run("poem", "roses")
    (step,) = client.plan_rerun(first.id)
    again = client.wait(client.rerun(first.id).id)
    assert (step.action, again.output, again.usage.calls) == ("reuse", first.output, 0)
    assert client.wait(client.rerun(first.id, step=step.step).id).usage.calls == 1


def test_files_go_up_from_disk_or_memory_and_come_back(client: Client) -> None:
    scan = Path(__file__).parents[3] / "examples/invoices/inbox/north-paper.png"
    for last in (scan, File(scan.name, scan.read_bytes())):
        run = client.run("last", {"scans": [scan, last]})
        assert (run.output["name"], run.output["media_type"]) == ("north-paper.png", "image/png")
        assert client.file(run.id, run.output["file_id"]) == scan.read_bytes()
    with pytest.raises(APIError, match=r"notes\.txt is not a PNG"):
        client.run("last", {"scans": [File("notes.txt", b"Notes.")]})
    with pytest.raises(APIError, match="404"):
        client.file(run.id, "0")


def test_lists_go_past_one_page(client: Client) -> None:
    started = [client.start("echo", str(n)).id for n in range(55)]
    assert [run.id for run in client.runs(workflow="echo")] == started[::-1]


def test_an_event_keeps_its_text_whole(client: Client) -> None:
    text = "one\n\nevent: end\u2028two\u0085 한글 " * 5000
    events = list(client.stream(client.start("echo", text).id))
    assert events[-1].data["output"] == {"said": text}


def test_a_stream_and_its_run_outlive_a_killed_server(site: Site, client: Client) -> None:
    site.model.open.clear()
    run = client.start("poem", "roses")
    stream = client.stream(run.id)
    events = [next(stream)]
    assert site.model.asked.wait(60)
    site.stop(signal.SIGKILL)
    site.model.open.set()
    site.serve()
    events += stream
    assert [e.seq for e in events] == list(range(1, len(events) + 1))
    assert (events[-1].data["status"], client.get(run.id).usage.calls) == ("done", 2)


def test_text_comes_as_it_is_written_and_a_killed_server_withdraws_it(site: Site, client: Client) -> None:
    site.model.open.clear()
    site.model.opening = "Once upon a time. " * 20
    pieces = client.stream_text(client.start("poem", "roses").id)
    first = next(pieces)
    assert (first.agent, first.text[:17]) == ("poet", "Once upon a time.")
    site.stop(signal.SIGKILL)
    assert next(pieces) == Piece(first.key, "poet", withdrawn=True)
    site.serve()
    again = next(pieces).text
    site.model.open.set()
    assert again + "".join(piece.text for piece in pieces) == site.model.opening + "Roses are red."


@pytest.mark.anyio
async def test_the_async_client_streams_text(site: Site) -> None:
    site.model.open.clear()
    site.model.opening = "Once upon a time. " * 20
    text = ""
    async with AsyncClient(site.url, TOKEN) as client:
        async for piece in client.stream_text((await client.start("poem", "roses")).id):
            site.model.open.set()
            text += piece.text
    assert text == site.model.opening + "Roses are red."


def test_sigterm_lets_a_run_finish(site: Site, client: Client) -> None:
    site.model.open.clear()
    run = client.start("poem", "roses")
    assert site.model.asked.wait(60)
    site.process.terminate()
    with Client(site.url, TOKEN, retries=0) as impatient, pytest.raises((APIError, ConnectionError)):
        impatient.wait(run.id)
    site.model.open.set()
    assert site.process.wait(60) == 0
    assert json.loads(site.command("show", run.id, "--json"))["status"] == "done"


def test_without_a_token_the_server_makes_one_and_never_logs_it(site: Site) -> None:
    site.stop()
    del site.env["CONVOKE_TOKEN"]
    link = site.serve()
    token = link.partition("?token=")[2]
    with httpx.Client(follow_redirects=True) as browser, Client(site.url, token) as client:
        assert browser.get(link).status_code == 200
        assert client.run("echo", "hi").status == "done"
    log = (site.root / "log").read_text()
    assert token not in log
    assert "request" in [json.loads(line)["msg"] for line in log.splitlines()]


def test_tls(site: Site) -> None:
    site.stop()
    cert, key = str(site.root / "cert"), str(site.root / "key")
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    subprocess.run(
        [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key], check=True
    )
    assert site.serve("--tls-cert", cert, "--tls-key", key).startswith("https://")
    with Client(site.url, TOKEN, verify=ssl.create_default_context(cafile=cert)) as client:
        assert client.run("echo", "hi").output == {"said": "hi"}


@pytest.mark.anyio
async def test_the_async_client_follows_a_run_through_its_question(site: Site) -> None:
    async with AsyncClient(site.url, TOKEN) as client:
        run = await client.run("colour")
        outcome = asyncio.create_task(client.wait(run.id, until="outcome"))
        async for event in client.stream(run.id, until="outcome"):
            if event.kind == "asked":
                assert [r.id async for r in client.requests()] == [event.data["id"]]
                await client.answer(event.data["id"], "blue")
        assert (await outcome).output["option"] == "blue"
        assert [r.status async for r in client.runs()] == ["done"]
        with pytest.raises(APIError, match="not found"):
            await anext(client.stream("no/such run"))


def test_both_clients_take_the_same_arguments() -> None:
    def methods(cls: type) -> dict[str, object]:
        public = {name: f for name, f in vars(cls).items() if name[0] != "_" and "close" not in name}
        return {name: inspect.signature(f).parameters for name, f in public.items()}

    assert methods(Client) == methods(AsyncClient)


def test_a_quiet_stream_counts_only_failures_in_a_row(monkeypatch: pytest.MonkeyPatch) -> None:
    cut = httpx.ReadError("the server restarted")
    stream = _wire.Stream(0, "outcome", retries=1, text=False)
    stream.pause(cut)
    with pytest.raises(ConnectionError):
        stream.pause(cut)
    monkeypatch.setattr(_wire, "STEADY_STREAM", -1)
    assert stream.pause(cut) > 0


def test_a_wait_keeps_its_timeout_while_the_server_is_down() -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with Client(url, TOKEN) as client, pytest.raises(TimeoutError):
            client.wait("r", timeout=0)
