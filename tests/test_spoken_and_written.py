"""Words that are said in a video, or written on it."""

import io
import subprocess

import av
import numpy as np
import polars as pl
import pytest
from making import encode, headlines
from PIL import Image, ImageDraw

import popnet
from popnet.inputs.collection import Inputs
from popnet.reports.fonts import font
from popnet.settings import compose_settings

PLAIN = np.full((180, 320, 3), (40, 90, 140), np.uint8)


def lettered(text):
    picture = Image.fromarray(PLAIN)
    ImageDraw.Draw(picture).text((20, 70), text, "white", font(30))
    return np.asarray(picture)


def spoken(path, text):
    sound = io.BytesIO(subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", text]))
    with av.open(sound) as voice, av.open(str(path), "w") as container:
        video, audio = container.add_stream("libx264", 1, width=320, height=180), container.add_stream("aac", 22050)
        container.mux([*video.encode(av.VideoFrame.from_ndarray(PLAIN, "rgb24")), *video.encode()])
        for frame in (*voice.decode(audio=0), None):
            container.mux(audio.encode(frame))
    return path


def completed(setting, **files):
    inputs = Inputs.of(compose_settings([setting, "inputs.frames=null", "inputs.thumbnail=null", "features.workers=1"]))
    frame = pl.DataFrame({name: list(map(str, paths)) for name, paths in files.items()})
    empty = {name: pl.lit(None, pl.String) for name in ("id", *(each.name for each in inputs.table_columns))}
    frame = frame.with_columns(**{name: each for name, each in empty.items() if name not in files})
    return inputs.extract(frame.with_columns(published=pl.lit(None, pl.Datetime))).frame


@pytest.mark.espeak
def test_speech_is_heard_once_and_silence_is_absent(tmp_path, empty_cache):
    videos = spoken(tmp_path / "a.mp4", "Welcome to the secret garden"), spoken(tmp_path / "b.mp4", ".")
    videos += (encode(tmp_path / "mute.mp4", [PLAIN]),)
    first, again = (
        completed("inputs.speech.whisper=openai/whisper-tiny", video=videos)["transcript"] for _ in range(2)
    )
    assert "secret" in first[0].lower() and first[1:].null_count() == 2 and first.equals(again)
    assert [entry["files"] for entry in popnet.cache()["entries"]] == [3]


def test_lettering_is_read_from_frames_and_thumbnails(tmp_path):
    Image.fromarray(lettered("BIG SALE")).save(tmp_path / "a.png")
    Image.fromarray(PLAIN).save(tmp_path / "b.png")
    frames = [PLAIN, lettered("secret garden"), lettered("secret garden"), PLAIN, lettered("the end")]
    videos = encode(tmp_path / "a.mp4", frames, rate=1), encode(tmp_path / "b.mp4", [PLAIN])
    read = completed("inputs.screen_text.ocr=true", video=videos, thumbnail=[tmp_path / "a.png", tmp_path / "b.png"])
    assert read.select("thumbnail_text", "screen_text").rows() == [("BIG SALE", "secret garden the end"), (None, None)]


@pytest.mark.parametrize(("column", "name"), [("transcript", "speech"), ("thumbnail_text", "screen_text")])
def test_the_word_that_brings_the_views_has_the_top_effect(tmp_path, quick, column, name):
    table = headlines(500).with_columns(pl.col("headline").alias(column), headline=pl.col("headline").shuffle(0))
    run = popnet.train(table, tmp_path / "run", overrides=[*quick, "terms.fusion=null"])
    result = run.explain(
        out=tmp_path / "why", headline="a day", channel="Channel 1", **{column: "our secret new garden"}
    )
    assert max(result["texts"][column], key=lambda word: word["effect"])["word"] == "secret"
    assert result["shown_to_help"][name] and result["shares"][name] > 0.3


def test_a_picks_lettering_counts_as_it_does_in_predict(tmp_path, quick):
    table, pictures = headlines(300), {}
    for word in ("agenda", "secret"):
        Image.fromarray(lettered(f"our {word}")).save(pictures.setdefault(word, tmp_path / f"{word}.png"))
    table = table.with_columns(thumbnail_text="headline", headline=None, thumbnail=pl.lit(str(pictures["agenda"])))
    run = popnet.train(table, tmp_path / "run", overrides=[*quick, "terms.fusion=null", "inputs.screen_text.ocr=true"])
    best, worst = run.thumbnails(list(pictures.values()), out=tmp_path / "picks", channel="Channel 1")
    assert best["source"] == str(pictures["secret"]) and best["lift"] > worst["lift"] + 1
    assert best["score"] == pytest.approx(run.predict(thumbnail=best["source"], channel="Channel 1")[0]["score"])
