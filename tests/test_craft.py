"""Picks without training. The face is that of matplotlib's sample portrait."""

from pathlib import Path

import numpy as np
import pytest
from making import encode
from matplotlib import cbook
from PIL import Image, ImageDraw, ImageFilter
from sklearn.datasets import load_sample_images

import popnet
from popnet.craft.cropping import around_heat
from popnet.craft.faces import find_faces
from popnet.craft.flaws import judge
from popnet.craft.looks import Look
from popnet.reports.fonts import font

PORTRAIT = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))  # 512 × 600
FACE, EYES_AND_MOUTH = (170, 140, 360, 330), (200, 175, 330, 290)
STREET, FLOWER = (photo[:270, 100:580] for photo in load_sample_images().images)


def changed(change):
    picture = PORTRAIT.copy()
    change(picture)
    return np.asarray(picture)


def smear(picture):
    picture.paste(picture.crop(FACE).filter(ImageFilter.GaussianBlur(3)), FACE)


def subtitle(picture):
    words = "and that is why we went home"
    ImageDraw.Draw(picture).text((256, 520), words, "white", font(22), "ms", stroke_width=2, stroke_fill="black")


def blink(picture):
    for middle in (222, 300):
        lid = (middle - 20, 180, middle + 20, 200)
        ImageDraw.Draw(picture).ellipse(lid, picture.getpixel((middle, 232)))


def flaws_of(frames):
    return [each.flaws for each in judge(list(map(Look.of, frames)), [index / 2 for index in range(len(frames))])]


def test_poor_frames_are_told_from_good_ones():
    blurred = np.asarray(Image.fromarray(STREET).filter(ImageFilter.GaussianBlur(3)))
    card = np.full_like(STREET, 30)
    card[100:170, 200:280] = FLOWER[100:170, 200:280]
    moved = [np.roll(STREET, by, axis=1) for by in (0, 8, 16, 0)]
    found = flaws_of([STREET * 0, STREET * 0 + 128, blurred, *moved, STREET // 2 + FLOWER // 2, FLOWER, card, card])
    first = [flaws[0] if flaws else None for flaws in found]
    assert first[:8] == ["black", "flat", "blurred", None, None, None, None, "mid-transition"]
    assert first[9:] == ["end card"] * 2


@pytest.mark.parametrize(
    ("change", "flaws"),
    [
        (smear, {"blurred"}),
        (subtitle, {"subtitles"}),
        (lambda picture: (smear(picture), subtitle(picture)), {"blurred", "subtitles"}),
        (blink, {"no open eyes"}),
    ],
)
def test_a_faces_flaws_are_named(change, flaws):
    found, original = flaws_of([changed(change), np.asarray(PORTRAIT)])
    assert flaws <= set(found) and not original


def test_a_face_at_the_edge_is_cut_off():
    assert "face cut off" in flaws_of([np.asarray(PORTRAIT)[:, 190:]])[0]


@pytest.mark.parametrize("tilt", [0, 25, -25])
def test_a_tilted_face_is_found(tilt):
    (face,) = find_faces(np.asarray(PORTRAIT.rotate(tilt, center=(265, 225))))
    assert ((face.left + face.right) * 256, (face.top + face.bottom) * 300) == pytest.approx((265, 225), abs=25)


def test_a_sharp_instant_between_the_half_seconds_is_found(tmp_path):
    video = encode(
        tmp_path / "a.mp4", [np.asarray(PORTRAIT) if index == 2 else changed(smear) for index in range(4)], rate=10
    )
    assert [(pick["time"], pick["flaws"]) for pick in popnet.thumbnails(video, out=tmp_path, top=1)] == [(0.2, [])]


def test_a_new_user_gets_a_crop_with_the_face_and_without_bars(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tall = np.pad(np.vstack([PORTRAIT, *[np.asarray(PORTRAIT)[400:]] * 2]), [(60, 60), (0, 0), (0, 0)])
    status, (pick,), _ = cli("thumbnails", encode(tmp_path / "a.mp4", [tall]), "--aspect", "16:9")
    left, top, right, bottom = pick["crop"]
    assert status == 0 and (left, right, bottom - top) == (0, 512, 288) and pick["lift"] is pick["score"] is None
    assert 60 <= top <= 60 + EYES_AND_MOUTH[1] and bottom >= 60 + EYES_AND_MOUTH[3]
    assert np.abs(np.asarray(Image.open(pick["file"])) - tall[top:bottom].astype(int)).mean() < 6
    assert cli("thumbnails", "a.mp4", "--channel", "Kitchen")[0] == 2


def test_picks_are_different_moments(tmp_path):
    frames = [np.roll(STREET, 12 * index, axis=1) for index in range(36)]
    picks = popnet.thumbnails(encode(tmp_path / "a.mp4", frames, rate=2), out=tmp_path)
    assert len(picks) == 3 and np.diff(sorted(pick["time"] for pick in picks)).min() > 2.5


def test_ready_made_pictures_are_known_by_content_and_only_get_flaws(tmp_path):
    Image.fromarray(changed(smear)).save(tmp_path / "smeared.heic", "JPEG")
    PORTRAIT.save(tmp_path / "sharp", "PNG")
    Image.fromarray(np.pad(STREET, [(40, 40), (0, 0), (0, 0)])).save(tmp_path / "barred.jpg")
    (tmp_path / "notes.txt").write_text("no picture")
    picks = {Path(pick["source"]).name: pick for pick in popnet.thumbnails(tmp_path, out=tmp_path / "out")}
    assert {name: pick["flaws"][:1] for name, pick in picks.items()} == {
        "sharp": [],
        "barred.jpg": ["black bars"],
        "smeared.heic": ["blurred"],
    }
    assert Image.open(picks["barred.jpg"]["file"]).size == (480, 270)


def test_a_crop_without_heat_is_centred():
    assert around_heat(90, 160, 1, np.zeros((7, 7), np.float32)) == (slice(0, 90), slice(35, 125))
