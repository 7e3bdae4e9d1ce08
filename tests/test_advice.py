import numpy as np
import pytest
from making import encode, headlines, number_on, numbered
from PIL import Image

import popnet
from popnet import PopnetError
from popnet.cli import show
from popnet.encoders import jobs
from popnet.media.video import open_video


def red_share(pixels):
    return ((pixels[..., 0] > 170) & (pixels[..., 1] < 80)).mean()


@pytest.fixture(scope="module")
def scenes(balloon):
    """A frame with the balloon, and one without."""
    frames = sorted(jobs.read_sizes(str(balloon), list(range(6)), [None])[0], key=red_share)
    return frames[-1], frames[0]


def test_headlines_are_ranked_with_lifts_word_effects_and_ties(headline_run, cli):
    texts = ["our agenda story", "our secret amazing story", "our amazing secret story"]
    status, ranked, _ = cli("headlines", headline_run.path, *texts, "--channel", "Channel 2")
    assert status == 0 and ranked[2]["headline"] == texts[0]
    assert [row["tied_with_best"] for row in ranked] == [True, True, False]
    assert ranked[0]["lift"] > 1 and ranked[2]["lift"] < -0.5 and ranked[0]["shown_to_help"]
    assert min(ranked[2]["words"], key=lambda word: word["effect"])["word"] == "agenda"
    assert ranked[2]["score"] == pytest.approx(
        headline_run.predict(headline=texts[0], channel="Channel 2")[0]["score"], abs=1e-4
    )


def test_a_run_that_learned_nothing_calls_every_headline_tied(tmp_path, quick):
    run = popnet.train(headlines(180, channels=1, dated=True, effect=0), tmp_path, overrides=quick)
    assert [(row["tied_with_best"], row["shown_to_help"]) for row in run.headlines(["secret", "agenda"])] == [
        (True, False)
    ] * 2


def test_a_run_that_saw_no_pictures_picks_by_craft_and_prints_no_lift(headline_run, balloon, tmp_path):
    video = {"headline": "our secret", "channel": "Channel 1"}
    picks = headline_run.thumbnails(balloon, out=tmp_path / "a", **video)
    assert [pick["time"] for pick in picks] == [pick["time"] for pick in popnet.thumbnails(balloon, out=tmp_path / "b")]
    assert {(pick["lift"], pick["score"]) for pick in picks} == {(None, headline_run.predict(**video)[0]["score"])}
    assert "saw no pictures" in picks[0]["warnings"][0] and "views " not in next(show.thumbnails(picks))


def test_the_best_opening_holds_the_cause_and_is_scored_as_that_cut(video_run, headline_run, scenes, tmp_path, cli):
    frames = [scenes[0] if second == 11 else np.roll(scenes[1], 9 * second, axis=1) for second in range(16)]
    video = encode(tmp_path / "a.mp4", frames, rate=1, qp="0")
    status, ranked, _ = cli("openings", video_run.path, video, "--channel", "Meadow")
    assert status == 0 and sorted(row["start"] for row in ranked) == list(range(11))
    assert {row["start"] for row in ranked if row["tied_with_best"]} <= {6, 7, 8, 9, 10}
    cut = encode(tmp_path / "cut.mp4", frames[int(ranked[0]["start"]) :], rate=1, qp="0")
    assert ranked[0]["score"] == pytest.approx(video_run.predict(video=cut, channel="Meadow")[0]["score"], abs=1e-3)
    assert [row["start"] for row in video_run.openings(encode(tmp_path / "b.mp4", frames[:2], rate=1))] == [0]
    with pytest.raises(PopnetError, match="saw no videos"):
        headline_run.openings(video)


@pytest.mark.parametrize(("name", "seconds", "at"), [("a.mp4", 20, 13), ("long.mp4", 130, 100), ("a.ts", 10, 7)])
def test_the_first_thumbnail_is_the_planted_one_wherever_it_is(video_run, scenes, tmp_path, name, seconds, at):
    frames = [
        scenes[0] if at <= index / 2 < at + 1 else np.roll(scenes[1], 9 * index, axis=1) for index in range(2 * seconds)
    ]
    picks = video_run.thumbnails(encode(tmp_path / name, frames, rate=2, g="8", sc_threshold="0"), out=tmp_path / "out")
    assert at <= picks[0]["time"] < at + 1
    assert red_share(np.asarray(Image.open(picks[0]["file"]))) == pytest.approx(red_share(scenes[0]), rel=0.3)
    assert Image.open(picks[0]["heatmap"]).size == (384, 216)
    assert picks[0]["shown_to_help"] and "saw no thumbnails" in picks[0]["warnings"][0]


def test_a_window_narrows_the_search_and_a_crop_keeps_the_evidence(video_run, scenes, tmp_path, cli):
    video = encode(tmp_path / "a.mp4", [scenes[0], scenes[1], scenes[1], scenes[1]], rate=1)
    assert cli("thumbnails", video_run.path, video, "--out", tmp_path, "--window", "2-4")[1][0]["time"] >= 2
    crop = np.asarray(
        Image.open(cli("thumbnails", video_run.path, video, "--out", tmp_path, "--aspect", "9:16")[1][0]["file"])
    )
    assert crop.shape == (216, 122, 3) and red_share(crop) * 122 > 0.7 * red_share(scenes[0]) * 384


@pytest.mark.parametrize(
    ("shown", "reason"), [("still", "look alike"), ("fade", "2 black"), ("black", "Every frame looked at has a flaw")]
)
def test_there_is_always_a_thumbnail_and_a_shortfall_is_explained(video_run, scenes, tmp_path, shown, reason):
    frames = {"still": [scenes[0]] * 2, "fade": [scenes[0] * 0, scenes[0]], "black": [scenes[0] * 0] * 2}[shown]
    (pick,) = video_run.thumbnails(encode(tmp_path / "a.mp4", frames, rate=1), out=tmp_path, top=10)
    assert reason in " ".join(pick["warnings"]) and "1 of the 10" in pick["warnings"][-1]
    assert shown != "fade" or pick["time"] >= 1


def test_ready_made_pictures_are_ranked_and_a_bad_one_is_named(video_run, scenes, tmp_path):
    for name, pixels in zip(("z.png", "a.png"), scenes, strict=True):
        Image.fromarray(pixels).save(tmp_path / name)
    (tmp_path / "bad.jpg").write_text("junk")
    picks = video_run.thumbnails(tmp_path, out=tmp_path / "out")
    assert [(pick["source"], pick["time"]) for pick in picks] == [
        (str(tmp_path / name), None) for name in ("z.png", "a.png")
    ]
    assert "bad.jpg" in picks[0]["warnings"][-1]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx265"), ("a.mkv", "libx264"), ("a.webm", "libvpx-vp9")])
def test_seeking_finds_the_right_frame_also_backwards(tmp_path, name, codec):
    with open_video(encode(tmp_path / name, numbered(161), rate=10, codec=codec, g="20")) as video:
        timeline = video.timeline()
        assert timeline.seconds == pytest.approx(16.1, abs=0.01)
        for number in (159, 35, 79):
            assert [number_on(video.pixels(frame)) for _, frame in video.frames_at([number / 10])] == [number]
        keys = [number_on(video.pixels(frame)) for _, frame in video.key_frames_at(timeline.key_times[1::2])]
    assert len(keys) > 2 and keys == [round(10 * time) for time in timeline.key_times[1::2]]
