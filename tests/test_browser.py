"""The editor's page, in Chromium."""

import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import served

from popnet.data.targets import measure_of
from popnet.reports.figures import as_change, rounded

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server):
    """Fails the test on a script's error, a dialog, or a request to another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    page.goto(str(server.base_url))
    yield page
    page.close()
    assert not faults


def test_upload_edit_scrub_and_download(page, balloon, video_run):
    uploads = []
    page.on("request", lambda request: "/uploads/" in request.url and uploads.append(request))
    page.locator("#media").set_input_files(balloon)
    expect(page.locator(".timeline label")).to_have_count(6)
    page.get_by_label("Channel").select_option("Ridge")
    page.get_by_label("Headline 1").fill("One day: the usual path")
    page.get_by_label("Headline 2").press_sequentially("One day: the secret path")
    expect(page.locator("[data-headline]").first).to_have_attribute("data-headline", "One day: the secret path")
    views = video_run.predict(video=balloon, headline="One day: the secret path", channel="Ridge")[0]["views"]
    expect(page.locator(".big")).to_have_text(f"About {float(f'{views:.2g}'):,.0f} views")
    assert len(uploads) == 1

    page.locator(".timeline label").nth(3).hover()
    expect(page.locator(".moment:visible")).to_contain_text("3.0 s")
    page.locator(".timeline input:checked").press("ArrowRight")
    expect(page.locator(".moment:visible")).to_contain_text("4.0 s")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()
    assert Image.open(download.value.path()).size == (384, 216)


def test_a_bad_file_is_explained_beside_its_field_and_a_good_one_then_works(page, balloon, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(balloon.read_bytes()[:3000])
    page.locator("#media").set_input_files(tmp_path / "cut.mp4")
    expect(page.locator("#media-error")).to_contain_text("cut.mp4: The video cannot be used: it is truncated")
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 36), colour).save(tmp_path / f"{colour}.png")
    page.locator("#media").set_input_files([tmp_path / "red.png", tmp_path / "blue.png"])
    expect(page.locator(".picks figure")).to_have_count(2)
    expect(page.locator("#media-error")).to_be_hidden()


def test_a_headline_stays_text_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    headline = '"><script>alert(1)</script><img src=x onerror=alert(2)>'
    page.get_by_label("Headline 1").fill(headline)
    expect(page.locator("#explain .words")).to_have_text(headline)
    assert page.locator(".results script, .results img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_second_tab_opens_by_keyboard_and_the_form_is_kept(page, video_run):
    page.get_by_label("Headline 1").fill("kept")
    page.get_by_role("link", name="How far to trust it").press("Enter")
    expect(page.get_by_text(video_run.metrics["verdict"])).to_be_visible()
    expect(page.get_by_role("cell", name="followers", exact=True)).to_be_visible()
    page.get_by_role("link", name="Try a video").press("Enter")
    expect(page.get_by_label("Headline 1")).to_have_value("kept")


def test_an_ngram_run_shows_its_five_models(page, ngram_run, tmp_path):
    with served(ngram_run, tmp_path) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Headline 1").fill("the amazing secret")
        expect(page.locator(".members td:first-child")).to_have_text(
            ["naive bayes", "linear svm", "logistic regression", "perceptron", "stack"]
        )


def test_dropped_pictures_show_the_effects_that_the_forecast_has(page, thumbnail_run, pictured, tmp_path):
    pictures, video = pictured["thumbnail"][:3].to_list(), {"headline": "the secret", "channel": "Channel 2"}
    picks = thumbnail_run.thumbnails(pictures, out=tmp_path / "picks", **video)
    with served(thumbnail_run, tmp_path) as client:
        page.goto(str(client.base_url))
        page.locator("#media").set_input_files(pictures)
        expect(page.locator(".picks figure")).to_have_count(3)
        page.get_by_label("Channel").select_option(video["channel"])
        page.get_by_label("Headline 1").fill(video["headline"])
        expect(page.locator(".picks b")).to_have_text([as_change(pick["lift"], measure_of("views")) for pick in picks])
        expect(page.locator(".big")).to_have_text(f"About {rounded(picks[0]['views'])} views")
        page.get_by_role("button", name="Use it").last.click()
        expect(page.locator(".big")).to_have_text(f"About {rounded(picks[2]['views'])} views")
