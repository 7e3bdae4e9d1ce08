"""The editor's page, in Chromium, on a run that reads videos, thumbnails and headlines."""

import re
import shutil
import signal
import socket
import subprocess
import time
import zipfile
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from making import free_port, picture, with_thumbnails
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import served

import popnet
from popnet.api.drawing import draw_clip
from popnet.data.targets import measure_of
from popnet.reports.figures import as_change, rounded

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)
USUAL, SECRET = "One day: the usual path", "One day: the secret path"
PROXY = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location /popnet/ {{
            proxy_pass http://127.0.0.1:{upstream}/;
            proxy_set_header X-Forwarded-Proto $scheme;
            client_max_body_size 0;
        }}
    }}
}}
"""


@pytest.fixture(scope="module")
def run(clips, quick, tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("everything"), pl.read_csv(clips)
    days = pl.Series([date(2022, 1, 1) + timedelta(9 * row) for row in range(table.height)])
    table = with_thumbnails(table, folder).with_columns(video=f"{clips.parent}/" + pl.col("video"), published=days)
    return popnet.train(table, folder / "run", overrides=[*quick, "features.frames=6", "split.least_test=0"])


@pytest.fixture(scope="module")
def server(run, tmp_path_factory):
    with served(run, tmp_path_factory.mktemp("server")) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server):
    """Fails the test on a script's error, a dialog, or a request to another host."""
    page, faults = browser.new_page(ignore_https_errors=True), []
    page.uploads = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on(
        "request", lambda request: re.match(r"(blob:)?https?://127.0.0.1:", request.url) or faults.append(request.url)
    )
    page.on(
        "request", lambda request: request.method == "POST" and "/uploads/" in request.url and page.uploads.append(1)
    )
    page.goto(str(server.base_url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def covers(tmp_path):
    return [
        Path(picture(tmp_path / f"{name}.png", redness, 1))
        for name, redness in (("blue", 0), ("red", 1), ("mauve", 0.5))
    ]


def drop(page, *files):
    page.locator("#media").set_input_files(list(files))


def settled(page):
    expect(page.locator(".big").first).to_be_visible()
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)


def expect_forecast(page, run, **video):
    views = run.predict(channel="Ridge", **video)[0]["views"]
    expect(page.locator("#explain .big")).to_have_text(f"About {rounded(views)} views")


def saved_by(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def start(page, *headlines):
    page.get_by_label("Channel").select_option("Ridge")
    for number, headline in enumerate(headlines, 1):
        page.get_by_label(f"Headline {number}", exact=True).fill(headline)


def test_every_number_is_the_commands(page, run, balloon, covers, tmp_path):
    drop(page, balloon, *covers)
    start(page, USUAL, SECRET)
    page.get_by_label("Age in days").fill("30")
    expect(page.locator(".picks figure")).to_have_count(6)
    settled(page)
    video, views = {"video": balloon, "channel": "Ridge", "age_days": 30}, measure_of("views")
    picks = run.thumbnails(covers, out=tmp_path / "picks", headline=SECRET, **video)
    ranked = run.headlines([USUAL, SECRET], thumbnail=picks[0]["source"], **video)
    assert page.locator(".picks b").all_inner_texts()[:3] == [as_change(pick["lift"], views) for pick in picks]
    expect(page.locator("#headlines td:nth-child(2):visible").filter(has_text=re.compile(r"\d"))).to_have_text(
        [as_change(row["lift"], views) for row in ranked]
    )
    expect(page.locator("#explain .big")).to_have_text(f"About {rounded(ranked[0]['views'])} views")
    checked = 0
    for card in page.locator(".feed li").all():
        if (cover := tmp_path / card.locator("img").get_attribute("alt")).exists():
            (answer,) = run.predict(headline=card.get_attribute("data-headline"), thumbnail=cover, **video)
            checked += f"about {rounded(answer['views'])} views" in card.inner_text()
    assert checked == 6 and len(page.uploads) == 7
    page.get_by_role("button", name="Try other openings").click()
    (opening,) = run.openings(balloon, headline=SECRET, thumbnail=picks[0]["source"], channel="Ridge", age_days=30)[:1]
    expect(page.locator("#openings tr").nth(1)).to_contain_text("as it is" if not opening["start"] else "at")


def test_a_package_is_chosen_saved_and_forwarded(page, run, covers):
    drop(page, *covers)
    start(page, USUAL, SECRET)
    page.get_by_role("button", name=f"Choose {USUAL} with blue.png").press("Enter")
    expect(page.locator(".picks .chosen")).to_contain_text("blue.png in use")
    expect(page.get_by_role("button", name=f"Choose {USUAL} with blue.png")).to_be_focused()
    expect_forecast(page, run, headline=USUAL, thumbnail=covers[0])
    with zipfile.ZipFile(saved_by(page, page.get_by_role("button", name="Save the package"))) as package:
        assert (package.read("headline.txt"), package.read("thumbnail.png")) == (USUAL.encode(), covers[0].read_bytes())
    forwarded = saved_by(page, page.get_by_role("button", name="Save a page to forward")).read_text(encoding="utf-8")
    assert (
        USUAL in forwarded and page.locator("#explain .big").inner_text() in forwarded and "127.0.0.1" not in forwarded
    )


def test_a_new_cut_takes_the_old_ones_pick_with_it(page, run, balloon, tmp_path):
    draw_clip(other := tmp_path / "other.mp4", balloon=False, seed=7)
    drop(page, balloon)
    start(page, SECRET)
    page.get_by_role("button", name="Use it").first.click()
    pick = saved_by(page, page.get_by_role("link", name="Download").first)
    expect_forecast(page, run, headline=SECRET, video=balloon, thumbnail=pick)
    drop(page, other)
    expect(page.locator("#media-error")).to_contain_text("other.mp4 replaced balloon.mp4")
    expect_forecast(page, run, headline=SECRET, video=other)
    expect(page.locator("#chosen")).to_contain_text("no thumbnail")


def test_work_survives_a_reload_and_coming_back(page, run, covers):
    drop(page, covers[1])
    start(page, USUAL)
    settled(page)
    for leave in (page.reload, lambda: (page.goto(page.url + "health"), page.go_back())):
        leave()
        expect(page.get_by_label("Headline 1", exact=True)).to_have_value(USUAL)
        expect_forecast(page, run, headline=USUAL, thumbnail=covers[1])


def test_pictures_add_up_can_be_removed_and_are_scored_as_given(page, run, covers):
    start(page)
    for cover in covers:
        drop(page, cover)
    expect(page.locator(".picks figure")).to_have_count(3)
    page.get_by_role("button", name="Use it: mauve.png").click()
    expect(page.locator(".picks .chosen")).to_contain_text("mauve.png in use")
    expect_forecast(page, run, thumbnail=covers[2])
    page.get_by_role("button", name="Remove mauve.png").click()
    expect(page.locator(".picks figure")).to_have_count(2)
    expect_forecast(page, run, thumbnail=covers[1])
    assert len(page.uploads) == 3


def test_bad_and_surplus_files_are_explained_and_cost_nothing(page, balloon, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(balloon.read_bytes()[:3000])
    drop(page, balloon, tmp_path / "cut.mp4")
    expect(page.locator("#media-error")).to_contain_text("cut.mp4: The video cannot be used: it is truncated")
    expect(page.locator("#files bdi")).to_have_text(["balloon.mp4"])
    page.route("**/uploads/picture", lambda _: None)  # none is answered, so the refusal comes before any upload
    drop(page, *(picture(tmp_path / f"{number}.png", 0.5, number) for number in range(51)))
    expect(page.locator("#media-error")).to_have_text("1 of these were left out: 50 pictures are the most at once.")


def test_the_page_outlives_expiry_a_hang_and_a_restart(page, run, balloon, tmp_path):
    port = free_port()
    with served(run, tmp_path, "--port", port, "--keep-minutes", 0.05) as client:
        page.goto(str(client.base_url))
        drop(page, balloon)
        start(page, USUAL)
        expect(page.locator(".feed li")).to_have_count(3)
        settled(page)
        while any(client.folder.iterdir()):
            time.sleep(0.2)
        pick = saved_by(page, page.get_by_role("link", name="Download").first)
        with page.expect_popup() as heatmap:
            page.get_by_role("link", name="Heatmap").first.click()
        expect(heatmap.value.locator("img")).to_be_visible()
        page.get_by_role("button", name="Use it").first.click()
        expect_forecast(page, run, headline=USUAL, video=balloon, thumbnail=pick)
        client.process.send_signal(signal.SIGSTOP)
        start(page, "One day")
        expect(page.locator("#server-error")).to_contain_text("not answering")
        expect(page.locator('[aria-busy="true"]')).to_have_count(0)
        client.process.send_signal(signal.SIGCONT)
    with served(run, tmp_path, "--port", port):
        start(page, SECRET)
        expect_forecast(page, run, headline=SECRET, video=balloon, thumbnail=pick)
        expect(page.locator("#server-error")).to_be_hidden()
    assert Image.open(pick).size == (384, 216)


def test_the_timeline_keeps_its_moment_while_a_headline_is_edited(page, run, balloon):
    drop(page, balloon)
    start(page, USUAL)
    settled(page)
    page.locator(".timeline label").nth(3).hover()
    page.locator(".timeline input:checked").press("ArrowRight")
    start(page, SECRET)
    expect_forecast(page, run, headline=SECRET, video=balloon)
    expect(page.locator(".moment:visible")).to_contain_text("4.0 s")


def test_without_a_channel_similar_videos_come_from_any(page):
    page.get_by_label("Headline 1", exact=True).fill(SECRET)
    expect(page.get_by_text("No known channel was given")).to_be_visible()
    assert (
        page.locator("#explain .grid figure").count() == 5
        and "Channel" not in page.locator(".shares").first.inner_text()
    )
    assert "publication. History" in page.locator("#explain .lead").inner_text()


def test_a_headline_stays_text_on_a_phone_and_keeps_its_direction(page):
    page.set_viewport_size({"width": 360, "height": 700})
    headline = '"><script>alert(1)</script><img src=x onerror=alert(2)>'
    start(page, headline, "iPhone الجديد يصل اليوم")
    expect(page.locator("#headlines .words")).to_have_count(2)
    assert headline in page.locator("#headlines").inner_text() and "Unusual" in page.locator("#headlines").inner_text()
    assert page.locator(".results script, .results img[src=x]").count() == 0
    assert page.locator("#headlines .words[dir=rtl], input[dir=rtl]").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_other_tabs_open_by_keyboard_and_agree_with_the_commands(page, run, tmp_path):
    page.get_by_role("link", name="How far to trust it").press("Enter")
    pairs, without = run.metrics["test"]["model"]["pair_accuracy"], run.metrics["pair_accuracy_without"]["thumbnail"]
    line = f"Thumbnails: yes. Of two videos it picks the better {100 * pairs:.0f} times in 100; "
    line += f"without the thumbnail, {100 * without:.0f}."
    expect(page.get_by_text(line)).to_be_visible()
    page.get_by_role("link", name="Was it right?").press("Enter")
    expect(page.locator("#review-panel")).to_contain_text(
        f"{run.review(out=tmp_path)['range_coverage']:.0%} fell in the range"
    )


def test_a_run_without_frames_says_what_a_cut_is_for_and_suggests(page, ngram_run, balloon, tmp_path):
    with served(ngram_run, tmp_path) as client:
        page.goto(str(client.base_url))
        drop(page, balloon)
        expect(page.locator("#files")).to_contain_text("does not count in the forecast")
        page.get_by_label("Headline 1", exact=True).fill("our amazing garden story about the kitchen agenda")
        expect(page.locator(".members td:first-child")).to_have_text(
            ["naive bayes", "linear svm", "logistic regression", "perceptron", "stack"]
        )
        page.get_by_role("button", name="Suggest shorter versions").click()
        page.get_by_role("button", name="Add").first.click()
        expect(page.get_by_label("Headline 2")).to_have_value("our amazing garden story about the kitchen")
        page.get_by_role("link", name="What works").click()
        expect(page.locator(".findings").first).to_contain_text("“amazing” in the headline")


@pytest.mark.nginx
def test_tokens_work_on_two_ports_and_behind_tls(page, ngram_run, covers, tmp_path):
    def sign_in(address, token):
        page.goto(address)
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.get_by_label("Token").press("Enter")

    def works():
        page.get_by_label("Headline 1", exact=True).fill("the secret garden")
        settled(page)

    for name in "ab":
        (tmp_path / name).mkdir()
    with (
        served(ngram_run, tmp_path / "a", "--token", "one") as first,
        served(ngram_run, tmp_path / "b", "--token", "two") as second,
    ):
        port = free_port()
        (tmp_path / "nginx.conf").write_text(PROXY.format(port=port, upstream=second.base_url.port))
        certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
        subprocess.run(certificate.split(), cwd=tmp_path, check=True, capture_output=True)
        with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]) as nginx:
            try:
                sign_in(f"{first.base_url}/?token=TOKEN", "one")
                works()
                with socket.create_connection(("127.0.0.1", port)):
                    sign_in(f"https://127.0.0.1:{port}/popnet/", "one")
                expect(page.get_by_text("not this server's token")).to_be_visible()
                sign_in(f"https://127.0.0.1:{port}/popnet/", "two")
                works()
                drop(page, covers[0])
                expect(page.locator(".picks figure")).to_have_count(1)
                assert page.url.endswith("/popnet/") and sorted(each["secure"] for each in page.context.cookies()) == [
                    False,
                    True,
                ]
                page.goto(str(first.base_url))
                works()
            finally:
                nginx.terminate()
