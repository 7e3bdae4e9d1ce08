"""--suggest, against a writer on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kitchen import DRAFT, STRONG
from making import free_port
from serving import served

from popnet import PopnetError
from popnet.advice.rewrites import deletions, titles_in

FAITHFUL = ["How to make crispy tart with fresh lemon", "How to make easy tart with fresh lemon"]


def chat(text):
    return json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]}).encode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.asked.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        if server.status is None:
            server.over.wait(10)
            return
        self.send_response(server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(server.body)
        while server.drips and not server.over.wait(0.05):
            self.wfile.write(b" ")

    def log_message(self, *_):
        pass


@pytest.fixture
def writer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked, server.over = f"http://127.0.0.1:{server.server_port}", [], threading.Event()
        server.status, server.body, server.drips = 200, chat("\n".join(FAITHFUL)), False
        server.handle_error = lambda *_: None  # the client hangs up on purpose
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def test_only_faithful_and_ordinary_rewrites_are_ranked_with_the_draft(kitchen_run, writer, cli, monkeypatch):
    monkeypatch.setenv("POPNET_WRITER_KEY", "sesame")
    lines = [
        "Sure! Here are some titles:",
        f'1. "{FAITHFUL[0]}"',
        f"- **{FAITHFUL[1]}**",
        f"{DRAFT.upper()}!",
        "How to make crispy soup with garlic",
        "Never make boring tart with fresh lemon",
        "How to make tart with fresh lemon in 5 steps",
        f"{DRAFT} from Baker",
        "How To Make Tart With Fresh Lemon Like Gordon",
        f"{DRAFT} lemon lemon lemon",
    ]
    writer.body = chat("\n".join(lines))
    options = "--suggest", 5, "--writer", writer.url, "--writer-model", "small"
    status, ranked, _ = cli("headlines", kitchen_run.path, DRAFT, *options)
    assert status == 0 and {row["headline"] for row in ranked if row["suggested"]} == set(FAITHFUL)
    assert ranked[-1]["headline"] == DRAFT and ranked[0]["gain"] > 1
    assert "2 for another meaning, 3 for new numbers or names, 1 for being unusual" in ranked[0]["warnings"][0]
    ((path, headers, body),) = writer.asked
    assert (path, headers["Authorization"], body["model"]) == ("/v1/chat/completions", "Bearer sesame", "small")
    request = body["messages"][-1]["content"]
    assert DRAFT in request and all(past["headline"] in request for past in ranked[-1]["examples"])
    assert len(kitchen_run.headlines([DRAFT], suggest=1, writer=f"{writer.url}/v1/")) == 2
    assert writer.asked[-1][0] == path


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"status": 401, "body": b'{"error": {"message": "sesame is\\u001b wrong"}}'}, "status 401 (*** is wrong)"),
        ({"status": 500, "body": b"<html>"}, "status 500"),
        ({"status": 307}, "status 307"),
        ({"status": None}, "did not answer in 0.3 s"),
        ({"drips": True}, "did not answer in 0.3 s"),
        ({"body": b"\xff\x00"}, "other than a chat reply"),
        ({"body": b'{"choices": [{"message": {"content": null}}]}'}, "other than a chat reply"),
        ({"body": chat("Well, " * 500 + "\n\x1b[2J boom\n\ud800 x")}, "no new headline"),
        ({"body": chat("x" * 2_000_000)}, "more than 1 MB"),
        ({"url": f"http://127.0.0.1:{free_port()}"}, "could not be reached"),
    ],
)
def test_a_failing_writer_is_named_and_the_ranking_still_comes(kitchen_run, writer, monkeypatch, behaviour, message):
    monkeypatch.setenv("POPNET_WRITER_KEY", "sesame")
    vars(writer).update(behaviour)
    plain, started = kitchen_run.headlines([DRAFT]), time.monotonic()
    (row,) = kitchen_run.headlines([DRAFT], suggest=2, writer=writer.url, writer_timeout=0.3 if "0.3" in message else 5)
    assert message in row["warnings"][0] and row | {"warnings": []} == plain[0]
    assert len(writer.asked) <= 1 and time.monotonic() - started < 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"suggest": 21}, "from 0 to 20"),
        ({"writer": "http://localhost"}, "needs --suggest"),
        ({"suggest": 1, "writer_model": "small"}, "need --writer"),
        ({"suggest": 1, "writer": "localhost:11434"}, "web address"),
        ({"suggest": 1, "writer": "http://me:sesame@localhost"}, "must not hold a password"),
    ],
)
def test_mistakes_in_naming_a_writer_are_refused(kitchen_run, options, message):
    with pytest.raises(PopnetError, match=message):
        kitchen_run.headlines([DRAFT], **options)


def test_a_server_asks_only_its_own_writer_and_shows_the_reply_as_text(kitchen_run, writer, tmp_path):
    writer.body = chat(f"<a>{FAITHFUL[0]}")
    with served(kitchen_run, tmp_path, "--writer", writer.url) as client:
        assert len(client.post("/api/headlines", json={"headlines": [DRAFT]}).json()) == 1 and not writer.asked
        asked = {"headlines": [DRAFT, f"My soup {' '.join(STRONG)}"], "suggest": 2}
        assert client.post("/api/headlines", json=asked | {"writer": writer.url}).status_code == 422
        page = client.post("/page/headlines", json=asked).json()["html"]
    assert "&lt;a&gt;How" in page and "<a>How" not in page and "Unusual: stuffed with keywords" in page


def test_a_replys_lines_lose_their_numbering_and_keep_their_numbers():
    reply = '<think>Hm\nno</think>Titles:\n1) 10 tips\n\n2. “3.5 stars”,\nTitle 3: Don\'t "go"\n```'
    assert list(titles_in(reply, "a draft")) == ["10 tips", "3.5 stars", 'Don\'t "go"']


def test_deletions_leave_no_broken_bracket_or_mark():
    assert set(deletions("News: my very good soup (Part two) | Kitchen")) == {
        "my very good soup (Part two) | Kitchen",
        "News: my very good soup | Kitchen",
        "News: my very good soup (Part two)",
        "News: my good soup (Part two) | Kitchen",
        "News: my very soup (Part two) | Kitchen",
        "News: my very good (Part two) | Kitchen",
    }
