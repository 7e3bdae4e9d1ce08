"""The JSON API and its guards."""

import base64
import io
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from making import headlines
from PIL import Image
from serving import served, upload

import popnet

VIDEO = {"headline": "A morning: the secret path", "channel": "Ridge"}


def options(values):
    return [word for name, value in values.items() for word in (f"--{name}", value)]


def test_predictions_and_rankings_equal_the_command_lines(server, video_run, balloon, cli):
    video = upload(server, balloon)
    expected = cli("predict", video_run.path, "--video", balloon, *options(VIDEO))[1]
    assert server.post("/api/predict", json=VIDEO | {"video": video}).json() == expected
    candidates = ["our path", "the secret path"]
    expected = cli("headlines", video_run.path, *candidates, "--video", balloon)[1]
    assert server.post("/api/headlines", json={"headlines": candidates, "video": video}).json() == expected


def test_an_explanation_equals_the_command_lines_and_names_no_path(server, video_run, balloon, cli, tmp_path):
    expected = cli("explain", video_run.path, "--video", balloon, *options(VIDEO), "--out", tmp_path)[1]
    response = server.post("/api/explain", json=VIDEO | {"video": upload(server, balloon)})
    found = response.json()
    assert found.keys() == expected.keys() - {"files"}
    assert all(found[key] == expected[key] for key in found.keys() - {"frames", "similar"})
    assert [frame | {"heatmap": None} for frame in found["frames"]] == [
        frame | {"heatmap": None} for frame in expected["frames"]
    ]
    assert Image.open(io.BytesIO(base64.b64decode(found["frames"][0]["heatmap"].partition(",")[2]))).size == (384, 216)
    assert found["similar"] and ".mp4" not in response.text


def test_thumbnails_equal_the_command_lines(server, video_run, balloon, cli, tmp_path):
    expected = cli("thumbnails", video_run.path, balloon, "--out", tmp_path, "--top", 2)[1]
    response = server.post("/api/thumbnails", json={"video": upload(server, balloon), "top": 2})
    picks = response.json()
    assert [(pick["time"], pick["score"]) for pick in picks] == [(pick["time"], pick["score"]) for pick in expected]
    assert server.get(picks[0]["file"]).content == (tmp_path / "pick_1.jpg").read_bytes()
    assert str(server.folder) not in response.text
    assert server.get(picks[0]["file"].replace("pick_1.jpg", "thumbnails.json")).status_code == 404


def test_pictures_are_ranked_with_the_rest_of_the_video(thumbnail_run, pictured, tmp_path):
    video, pictures = {"headline": "the secret", "channel": "Channel 2"}, list(map(Path, pictured["thumbnail"][:3]))
    with served(thumbnail_run, tmp_path) as client:
        ids = [upload(client, picture, "picture") for picture in pictures]
        picks = client.post("/api/thumbnails", json=video | {"pictures": ids}).json()
        scores = {
            each: client.post("/api/predict", json=video | {"thumbnail": each}).json()[0]["score"] for each in ids
        }
    assert [pick["source"] for pick in picks] == sorted(ids, key=scores.get, reverse=True)
    assert {pick["source"]: pick["score"] for pick in picks} == pytest.approx(scores, abs=1e-4)


def test_scoring_again_needs_no_file(server, balloon):
    video = upload(server, balloon)
    (server.folder / video / "video").unlink()
    assert server.post("/api/predict", json={"video": video}).json()[0]["inputs_used"] == ["frames"]


def test_the_api_describes_itself(server, video_run):
    assert server.get("/openapi.json").json()["paths"].keys() >= {"/api/predict", "/api/uploads/{kind}", "/health"}
    assert server.get("/api/evaluate").json() == video_run.metrics


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({"video": "clips/a.mp4"}, 422, "video"),
        ({"video": "http://localhost/a.mp4"}, 422, "video"),
        ({"video": "0" * 32}, 404, "video"),
        ({"headline": "a", "followers": -1}, 422, "followers"),
        ({"title": "a"}, 422, "title"),
        ({}, 422, None),
    ],
)
def test_a_bad_request_names_its_field(server, body, status, field):
    response = server.post("/api/predict", json=body)
    assert (response.status_code, response.json()["field"]) == (status, field)


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {}\n"],
)
def test_a_playlist_is_no_video_and_leaves_nothing_behind(server, balloon, playlist):
    before = set(server.folder.iterdir())
    response = server.post("/api/uploads/video", content=playlist.format(balloon))
    assert response.status_code == 422 and response.json()["error"].startswith("The video cannot be used: it is")
    assert set(server.folder.iterdir()) == before


def test_large_bodies_are_refused_whether_or_not_they_say_their_size(server):
    assert server.post("/api/uploads/video", content=bytes(2_100_000)).status_code == 413
    assert server.post("/api/uploads/video", content=iter([bytes(700_000)] * 3)).status_code == 413
    assert server.post("/api/predict", json={"headline": "a" * 1_100_000}).status_code == 413


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}]
)
def test_other_hosts_and_origins_are_refused(server, headers):
    assert server.post("/api/predict", json=VIDEO, headers=headers).status_code == 403
    assert server.post("/api/predict", json=VIDEO, headers={"Origin": str(server.base_url)}).status_code == 200


def test_another_address_needs_a_token(headline_run, cli):
    status, _, said = cli("serve", headline_run.path, "--host", "0.0.0.0")
    assert status == 2 and "needs a token" in said


def test_an_empty_token_is_refused(headline_run, cli):
    status, _, said = cli("serve", headline_run.path, "--token", "")
    assert status == 2 and "token is empty" in said


def test_every_refusal_has_one_form_and_names_no_option(server, balloon):
    responses = [
        server.get("/nowhere"),
        server.get("/api/predict"),
        server.post("/api/predict", content=b"{", headers={"Content-Type": "application/json"}),
        server.post("/api/predict", json={"headline": "a" * 1_100_000}),
        server.post("/api/predict", json={}),
        server.post("/api/predict", json={"headline": "a", "duration": "long"}),
        server.post("/api/thumbnails", json={"video": upload(server, balloon), "window": [5, 1]}),
    ]
    assert [each.json()["field"] for each in responses] == [None] * 5 + ["duration", "window"]
    assert all(each.json().keys() == {"error", "field"} and "--" not in each.text for each in responses)


def test_a_token_is_checked_and_uploads_expire(headline_run, balloon, tmp_path):
    with served(headline_run, tmp_path, "--token", "s3cret", "--keep-minutes", 0.01) as client:
        assert client.get("/").status_code == client.get("/?token=wrong").status_code == 401
        assert client.get("/", headers={"Authorization": "Bearer s3cret", "Host": "news.example"}).status_code == 200
        assert client.get("/?token=s3cret", follow_redirects=True).status_code == 200
        video = upload(client, balloon)
        assert (client.folder / video).exists()
        time.sleep(1.5)
        assert not list(client.folder.iterdir())
    assert not client.folder.exists()


def test_overload_is_refused_at_once_and_a_stuck_decoder_fails_only_its_requests(server, balloon):
    workers = psutil.Process(server.process.pid).children()
    for worker in workers:
        worker.suspend()
    with ThreadPoolExecutor(4 * len(workers) + 2) as threads:
        sent = [
            threads.submit(server.post, "/api/uploads/video", content=balloon.read_bytes())
            for _ in range(4 * len(workers) + 2)
        ]
        deadline = time.monotonic() + 20
        while sum(each.done() for each in sent) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        refused = [each.result().status_code for each in sent if each.done()]
        still_scores = server.post("/api/predict", json=VIDEO).status_code
        for worker in workers:
            worker.kill()  # as the time limit does
        statuses = [each.result().status_code for each in sent]
    assert (refused, still_scores) == ([503, 503], 200)
    assert (statuses.count(422), statuses.count(200)) == (len(workers), 3 * len(workers))


def test_a_stalled_request_does_not_hold_up_ctrl_c(ngram_run, tmp_path):
    with (
        served(ngram_run, tmp_path) as client,
        socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled,
    ):
        stalled.sendall(b"POST /api/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        client.get("/health")
        client.process.send_signal(signal.SIGINT)
        assert client.process.wait(15) == 130
    assert not client.folder.exists()


def test_a_served_run_stays_one_run_when_its_folder_is_retrained(ngram_run, tmp_path):
    run = popnet.load(shutil.copytree(ngram_run.path, tmp_path / "run"))

    def answers(client):
        return [client.get(path).content for path in ("/api/evaluate", "/report", "/")]

    with served(run, tmp_path) as client:
        before = answers(client)
        retrained = popnet.train(headlines(300, seed=2), run.path, overrides=["experiment=ngrams"], overwrite=True)
        assert answers(client) == before
    assert run.metrics == ngram_run.metrics != retrained.metrics
    assert run.predict(headline="secret") == ngram_run.predict(headline="secret")
